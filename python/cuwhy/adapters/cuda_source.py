"""Describes an image that a framework compiled from a string of CUDA C."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence

from cuwhy import core, ptx_cache, sources, staleness
from cuwhy.adapters.support import summarize
from cuwhy.silence import silenced

COMPILED_NAME = "kernel.cu"
_NOWHERE = sources.Origin(os.path.join(os.path.dirname(__file__), COMPILED_NAME), [])


def describe_image(
    data: bytes,
    framework: core.Framework,
    source: str,
    options: Sequence[str],
    compile_ptx: Callable[[], bytes],
    *,
    generated: bool,
    cache: staleness.Cache | None,
) -> None:
    """`compile_ptx` compiles the source again, as COMPILED_NAME, with line information.

    `generated` says that the framework put the source together, perhaps around some of the user's.
    `cache` is where the image may have come from, if that can be stale.
    """
    origin = sources.find_origin(source, is_all_users=not generated)
    is_frameworks = generated and origin is None
    headers = {} if is_frameworks else staleness.users_headers(source, options)

    def fill(image: core.Image) -> None:
        image.add_source(source)
        try:
            with silenced():
                ptx = _find_ptx(data, (source, options), headers, compile_ptx, cache)
        except Exception as error:
            image.lacks_ptx(f"its source did not compile to PTX: {summarize(error)}")
            return
        if ptx is None:
            image.lacks_ptx("it comes from a stale cache entry, whose source is gone")
            return
        place = origin or (_NOWHERE if generated else _copy_of(source))
        copy = (
            _copy_of(source).file
            if origin and not generated and _has_gaps(source, origin)
            else None
        )
        image.add_ptx(sources.point_at(ptx, COMPILED_NAME, place, copy))

    made_from = repr((source, origin, headers))
    core.describe_image(data, framework, fill, made_from, framework_code=is_frameworks)


def _has_gaps(source: str, origin: sources.Origin) -> bool:
    pairs = zip(source.split("\n"), origin.lines, strict=False)
    return any(";" in text and not line for text, line in pairs)


def _copy_of(source: str) -> sources.Origin:
    copy = ptx_cache.keep_source(source)
    return sources.Origin(str(copy), list(range(1, source.count("\n") + 2))) if copy else _NOWHERE


def _find_ptx(
    data: bytes,
    recipe: object,
    headers: dict[str, str],
    compile_ptx: Callable[[], bytes],
    cache: staleness.Cache | None,
) -> bytes | None:
    """The PTX to check an image with, or None if the image must run as it is."""
    if not headers:
        return ptx_cache.fetch(data, recipe, compile_ptx)
    if ptx := ptx_cache.load(data, (recipe, headers)):
        return ptx
    if not cache or not (entries := staleness.find_stale_entries(cache, data)):
        ptx = ptx_cache.fetch(data, (recipe, headers), compile_ptx)
        ptx_cache.save(data, recipe, ptx)  # For when the headers have changed.
        return ptx
    ptx = ptx_cache.load(data, recipe)
    runs_new_code = ptx is None and os.environ.get("CUWHY_DEVICE") != "gpu"
    newest = max(headers, key=os.path.getctime)
    core.stale_cache(
        f"{cache.framework}'s cache holds a kernel that was compiled from older headers",
        f"its key leaves out headers such as {newest}, so "
        + (
            "a card runs the old code; the virtual GPU cannot, and runs the new"
            if runs_new_code
            else "the old code runs"
        ),
        shlex.join(["rm", *entries]),
    )
    return compile_ptx() if runs_new_code else ptx

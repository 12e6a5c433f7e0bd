"""Gives the core the PTX of what PyCUDA compiles."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from pycuda import driver

from cuwhy import core, staleness
from cuwhy.adapters import cuda_source
from cuwhy.adapters.support import guarded, wrap
from cuwhy.imports import when_imported


def install() -> None:
    when_imported("pycuda.compiler", _watch_compiler)
    _watch_loads()


def _watch_compiler(compiler: Any) -> None:
    with guarded("pycuda"):

        @wrap(compiler, "compile_plain")
        def compile_plain(
            original: Callable[..., bytes],
            source: str,
            options: list[str],
            keep: bool,
            nvcc: str,
            cache_dir: object,
            target: str = "cubin",
        ) -> bytes:
            image = original(source, options, keep, nvcc, cache_dir, target)
            with guarded("pycuda"):
                cache = staleness.Cache(
                    "PyCUDA",
                    str(cache_dir),
                    lambda: original(source, options, False, nvcc, False, target),
                )
                # PyCUDA's key covers the headers only if the source has these very characters.
                may_be_stale = cache_dir and "#include" not in source and target != "fatbin"
                cuda_source.describe_image(
                    image,
                    core.Framework.PYCUDA,
                    str(source),
                    options,
                    lambda: original(source, _ptx_options(options), False, nvcc, False, "ptx"),
                    generated=_is_called_by_pycuda(),
                    cache=cache if may_be_stale else None,
                )
            return image


def _ptx_options(options: list[str]) -> list[str]:
    """nvcc writes PTX for one target only, so keep the `-arch` that PyCUDA itself puts last."""
    kept, words = [], iter(options)
    for option in words:
        name, equals, _ = option.partition("=")
        if name not in ("-gencode", "--generate-code", "-code", "--gpu-code"):
            kept.append(option)
        elif not equals:
            next(words, None)
    return [*kept, "-lineinfo"]


def _is_called_by_pycuda() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("cuwhy.", "pycuda.compiler")
    ):
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__", "").startswith("pycuda."))


def _watch_loads() -> None:
    @wrap(driver, "module_from_buffer")
    def module_from_buffer(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        # Even of an image from elsewhere, this tells the core how to spell a fix.
        if args and isinstance(args[0], bytes | bytearray):
            core.note_framework(bytes(args[0]), core.Framework.PYCUDA)
        return original(*args, **keywords)

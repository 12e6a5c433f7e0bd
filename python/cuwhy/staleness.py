"""Whether a framework's cache gave code that was compiled before the user's headers changed."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cuwhy import sources

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_FOLDER_OPTION = re.compile(r"(?:^|\0)(?:-I|--include-path|-isystem)[=\0 ]?([^\0]+)")
_HEADER_OPTION = re.compile(r"(?:^|\0)(?:-include|--pre-include)[=\0 ]([^\0]+)")
_CODE_AND_DATA = (b".text.", b".nv.constant", b".nv.global.init")


class Cache(NamedTuple):
    """A framework's cache whose keys leave out the headers."""

    framework: str
    folder: str
    compile_image: Callable[[], bytes]  # As the framework does, but with no cache.


def users_headers(source: str, options: Sequence[str]) -> dict[str, str]:
    """The digest of each header of the user's that the source includes, directly or not."""
    joined = "\0".join(options)
    folders = [folder for folder in _FOLDER_OPTION.findall(joined) if _is_users_folder(folder)]
    names = [*_HEADER_OPTION.findall(joined), *_includes(source.encode(errors="replace"))]
    pending = [(name, ".") for name in names]
    digests: dict[str, str] = {}
    while pending:
        name, beside = pending.pop()
        candidates = (os.path.join(folder, name) for folder in (beside, *folders))
        for path in map(os.path.realpath, filter(os.path.isfile, candidates)):
            if path not in digests:
                with contextlib.suppress(OSError):
                    content = Path(path).read_bytes()
                    digests[path] = hashlib.sha256(content).hexdigest()
                    pending += [(each, os.path.dirname(path)) for each in _includes(content)]
    return digests


def find_stale_entries(cache: Cache, image: bytes) -> list[str]:
    """The files that hold `image`, if the source now compiles to something else."""
    entries = _find_entries(cache.folder, image)
    if not entries:
        return []
    differing = set(_parts(cache.compile_image())) - set(_parts(image))
    # A part that holds the time, or a temporary file's name, differs in every compile.
    return entries if differing and differing & set(_parts(cache.compile_image())) else []


def _includes(text: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _INCLUDE.findall(text)]


def _is_users_folder(folder: str) -> bool:
    is_toolkit = any(Path(folder, up, "cuda_fp16.h").exists() for up in (".", ".."))
    return not is_toolkit and sources.is_users(os.path.abspath(folder) + os.sep)


def _find_entries(folder: str, image: bytes) -> list[str]:
    most_heading_bytes = 1 << 16
    found = []
    with contextlib.suppress(OSError):
        for entry in os.scandir(folder):
            with contextlib.suppress(OSError):
                is_near = 0 <= entry.stat().st_size - len(image) < most_heading_bytes
                if is_near and Path(entry).read_bytes().endswith(image):
                    found.append(entry.path)
    return sorted(found)


def _parts(image: bytes) -> Iterator[bytes]:
    """What decides how an image runs, without its names, paths and line numbers."""
    if not image.startswith(b"\x7fELF"):
        yield re.sub(rb"(?m)^\s*(?://|\.loc|\.file).*\n", b"", image.partition(b".section")[0])
        return
    table, size, count, names_index = struct.unpack_from("<Q10xHHH", image, 0x28)
    sections = [struct.unpack_from("<I20xQQ", image, table + i * size) for i in range(count)]
    names = sections[names_index][1]
    for name, offset, length in sections:
        if image.startswith(_CODE_AND_DATA, names + name):
            yield image[offset : offset + length]

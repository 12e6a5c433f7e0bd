"""Keeps the PTX of slow compilers between runs, apart from the frameworks' own caches.

It is only ever a shortcut: an entry that is missing, damaged or cannot be written is compiled.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

_MOST_ENTRIES = 4096


def folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "cuwhy", "ptx")


def load(image: bytes, recipe: object) -> bytes | None:
    """The PTX for `image`, whose source, options and headers are in `recipe`."""
    with contextlib.suppress(OSError, zlib.error):
        return zlib.decompress(_entry(image, recipe).read_bytes())
    return None


def save(image: bytes, recipe: object, ptx: bytes) -> None:
    with contextlib.suppress(OSError):
        _store(_entry(image, recipe), zlib.compress(ptx, 1))


def fetch(image: bytes, recipe: object, compile_ptx: Callable[[], bytes]) -> bytes:
    if (ptx := load(image, recipe)) is None:
        save(image, recipe, ptx := compile_ptx())
    return ptx


def keep_source(source: str) -> Path | None:
    """Put source that is in no file of the user's where a report can quote it from."""
    data = source.encode(errors="replace")
    entry = folder() / f"kernel-{hashlib.sha256(data).hexdigest()[:12]}.cu"
    with contextlib.suppress(OSError):
        _store(entry, data)
        return entry
    return None


def _entry(image: bytes, recipe: object) -> Path:
    return folder() / hashlib.sha256(image + ascii(recipe).encode()).hexdigest()


def _store(entry: Path, data: bytes) -> None:
    for directory in (entry.parent.parent, entry.parent):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=entry.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(draft, entry)
    finally:
        Path(draft).unlink(missing_ok=True)
    if len(os.listdir(entry.parent)) > _MOST_ENTRIES:
        for old in sorted(entry.parent.iterdir(), key=os.path.getmtime)[: _MOST_ENTRIES // 4]:
            old.unlink()

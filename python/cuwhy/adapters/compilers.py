"""Tells the core where in the user's Python a source that NVRTC compiles was written."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_uint32, c_void_p
from typing import Any

from cuwhy import core
from cuwhy.adapters.support import guarded


def _find(source: bytes, lines: Any, line_count: int, path: int, path_size: int) -> bool:
    with guarded("compilers"):
        from cuwhy import sources

        origin = sources.find_origin(source.decode(errors="replace"))
        if origin and len(file := os.fsencode(origin.file)) < path_size:
            for index, line in enumerate(origin.lines[:line_count]):
                lines[index] = line
            ctypes.memmove(path, file, len(file))
            return True
    return False


_finder = ctypes.CFUNCTYPE(c_uint32, c_char_p, POINTER(c_uint32), c_uint32, c_void_p, c_uint32)(
    _find
)


def install() -> None:
    core.declare("cuwhy_set_source_finder", None, c_void_p)(_finder)

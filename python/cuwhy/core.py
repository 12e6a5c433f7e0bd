"""The C core's interface for adapters; src/ledger/adapter.h states its contract.

Importing this module raises ImportError unless the process's libcuda is cuwhy's.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import hashlib
import os
import struct
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

_VERSION = 4
_NAME = "libcuda.so.1"

try:
    library = ctypes.CDLL(_NAME)
    _found_version = library.cuwhy_adapter_version()
except (OSError, AttributeError) as error:
    raise ImportError(f"{_NAME} is not cuwhy's") from error
if _found_version != _VERSION:
    raise ImportError(f"{_NAME} belongs to another release of cuwhy")


class Framework(enum.IntEnum):
    CUDA_C = 0
    NUMBA = 1
    PYCUDA = 2
    CUPY = 3
    TRITON = 4
    PYTORCH = 5
    JAX = 6


class ParameterKind(enum.IntEnum):
    SCALAR = 0
    POINTER = 1
    NUMBA_ARRAY = 2
    MEMREF = 3


class Parameter(NamedTuple):
    name: str
    kind: ParameterKind
    type: int
    first: int
    rank: int = 0
    layout: str = "A"


class Array(NamedTuple):
    name: str | None
    type: int
    rank: int
    shape: tuple[int, ...] | None = None


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((field, c_uint32) for field in ("kind", "type", "first", "rank", "layout")),
    )


class Holder(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("line", c_uint32), ("count", c_uint32), ("bytes", c_uint64))


# The kinds of argument, and a launch's flag. They are plain numbers because every launch uses them.
OTHER, SCALAR, ARRAY, BUFFER = range(4)
RANK_SHIFT, TYPE_SHIFT = 8, 16
GRID_BY_FORALL = 1


def declare(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def declare_with_gil(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


_steps_aside = declare("cuwhy_adapter_steps_aside", None, c_char_p, c_char_p, c_char_p)
_stale_cache = declare("cuwhy_stale_cache", None, c_char_p, c_char_p, c_char_p)
_type = declare("cuwhy_type", c_uint32, c_char_p, c_uint32, c_uint32)
_create_image = declare("cuwhy_image_create", c_void_p, c_uint32, c_uint32)
_publish_image = declare("cuwhy_image_publish", None, c_void_p, c_char_p, c_size_t, c_uint32)
_add_ptx = declare("cuwhy_image_add_ptx", None, c_void_p, c_char_p, c_size_t)
_lacks_ptx = declare("cuwhy_image_lacks_ptx", None, c_void_p, c_char_p)
_add_source = declare("cuwhy_image_add_source", None, c_void_p, c_char_p)
_add_kernel = declare(
    "cuwhy_image_add_kernel", None, c_void_p, c_char_p, c_char_p, c_uint32, c_void_p, c_uint32
)
_add_constant = declare("cuwhy_image_add_constant", None, c_void_p, c_char_p, c_int64)
_add_variable = declare(
    "cuwhy_image_add_variable",
    None,
    c_void_p,
    c_char_p,
    c_uint32,
    c_char_p,
    c_uint32,
    c_void_p,
    c_uint32,
)
is_virtual = declare("cuwhy_is_virtual", c_uint32)
fetched_as = declare("cuwhy_fetched_as", None, c_uint64, c_uint64, c_uint32)
pool_exhausted = declare(
    "cuwhy_pool_exhausted", None, c_uint32, ctypes.c_int32, c_uint64, c_uint64, c_void_p, c_uint32
)
refused_context = declare("cuwhy_refused_context", None)
refused_free = declare("cuwhy_refused_free", None, c_uint64)
refused_exit = declare("cuwhy_refused_exit", None, c_void_p)
site = declare("cuwhy_site", c_void_p)
refused_empty_launch = declare("cuwhy_refused_empty_launch", None, c_char_p, c_int64 * 6)
refused_cooperative_grid = declare(
    "cuwhy_refused_cooperative_grid", None, c_char_p, c_uint64, c_uint64
)
kernel_raised = declare("cuwhy_kernel_raised", None, *[c_char_p] * 4, c_uint32, c_uint32 * 6)
is_asked = "CUWHY_WHY" in os.environ
ask = declare("cuwhy_ask", c_uint32, c_uint32, c_char_p)
settle = declare("cuwhy_settle", None)
context_has_failed = declare("cuwhy_context_has_failed", c_uint32)
_hold_buffers = declare("cuwhy_hold_buffers", None, c_char_p, c_uint32)
# Keeping the GIL, and giving ctypes no argument types to convert through, halves this call's cost.
_next_launch = ctypes.PyDLL(_NAME).cuwhy_next_launch
_next_launch.restype = None


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


@functools.cache
def step_aside(framework: str, reason: str, fix: str | None = None) -> None:
    _steps_aside(_encode(framework), _encode(reason), _encode(fix))


def stale_cache(title: str, note: str, fix: str) -> None:
    _stale_cache(_encode(title), _encode(note), _encode(fix))


@functools.cache
def type_number(name: str, kind: str, size: int) -> int:
    return int(_type(_encode(name), ord(kind if kind in "biufc" else "V"), size))


@functools.cache
def dtype_number(dtype: Any) -> int:
    """The number that stands for a NumPy dtype."""
    name = f"record({', '.join(dtype.names)})" if dtype.names else str(dtype)
    return type_number(name, dtype.kind, dtype.itemsize)


@functools.cache
def _packer(word_count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{word_count}q").pack


def next_launch(words: Sequence[int], flags: int = 0) -> None:
    count = len(words)
    _next_launch(_packer(count)(*words), count, flags)


def cancel_launch() -> None:
    _next_launch(None, 0, 0)


def hold_buffers(words: Sequence[int]) -> None:
    _hold_buffers(_packer(len(words))(*words), len(words))


@functools.cache
def _empty_notes(framework: Framework) -> int:
    return int(_create_image(framework, 0))


def note_framework(image: bytes, framework: Framework) -> None:
    """Tell the core how to spell a fix for this image."""
    _publish_image(_empty_notes(framework), image, len(image), False)


# Finished notes, by the digest of an image's bytes and the hash of what it was made from.
_described: dict[tuple[bytes, int], int] = {}


def describe_image(
    data: bytes,
    framework: Framework,
    fill: Callable[[Image], None],
    made_from: str = "",
    *,
    framework_code: bool = False,
) -> None:
    """Give the next load of these bytes the notes that `fill` writes, or has written before.

    Different sources can compile to the same bytes, as when only a type's name differs. Threads
    that come together each fill their own notes: one that waited for another could be holding a
    lock of the framework's that the other needs.
    """
    key = (hashlib.blake2b(data).digest(), hash(made_from))
    finished = _described.get(key)
    handle = finished or _create_image(framework, framework_code)
    try:
        if not finished:
            fill(Image(handle))
            _described[key] = handle
    finally:
        _publish_image(handle, data, len(data), True)


class Image:
    """The core's notes on a cubin, a fatbin or PTX."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def add_ptx(self, ptx: bytes) -> None:
        _add_ptx(self._handle, ptx, len(ptx))

    def lacks_ptx(self, reason: str) -> None:
        _lacks_ptx(self._handle, _encode(reason))

    def add_source(self, source: str) -> None:
        _add_source(self._handle, _encode(source))

    def add_kernel(
        self, symbol: str, name: str, parameters: Sequence[Parameter], *, is_ufunc: bool = False
    ) -> None:
        rows = [
            (_encode(p.name), p.kind, p.type, p.first, p.rank, ord(p.layout)) for p in parameters
        ]
        table = (_Parameter * len(rows))(*(_Parameter(*row) for row in rows))
        _add_kernel(self._handle, _encode(symbol), _encode(name), is_ufunc, table, len(rows))

    def add_constant(self, name: str, value: int) -> None:
        _add_constant(self._handle, _encode(name), value)

    def add_array(self, array: Array, *, symbol: str | None = None, number: int = 0) -> None:
        extents = (c_int64 * array.rank)(*array.shape) if array.shape else None
        name = _encode(array.name)
        _add_variable(self._handle, _encode(symbol), number, name, array.type, extents, array.rank)

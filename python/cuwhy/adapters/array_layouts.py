"""Finds where a framework's arrays keep their fields, so that the core can read them directly.

That is private, so each offset is found in a sample whose values are known and all differ. A layout
is 0 if that fails. The arrays are then described in Python, which is only slower.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from cuwhy import core

_WORD = ctypes.sizeof(c_uint64)
_TENSOR_BYTES, _STORAGE_BYTES = 208, 64  # How much of a TensorImpl and a StorageImpl is searched.
_DOUBLE = 7  # In c10::ScalarType.


class _TensorOffsets(ctypes.Structure):
    _fields_ = (("virtual_table", c_uint64), ("rest", c_uint32 * 10))


_peek = core.declare("cuwhy_peek", c_size_t, c_void_p, c_void_p, c_size_t)
_cupy_layout = core.declare("cuwhy_cupy_layout", c_void_p, c_uint32 * 5)
_tensor_layout = core.declare("cuwhy_tensor_layout", c_void_p, ctypes.POINTER(_TensorOffsets))
_pycuda_layout = core.declare_with_gil("cuwhy_pycuda_layout", c_void_p)


def _words_at(address: int, size: int) -> list[int]:
    """As many as can be read."""
    words = (c_uint64 * (size // _WORD))()
    return list(words[: _peek(words, address, ctypes.sizeof(words)) // _WORD])


def _words_of(value: object) -> list[int]:
    return _words_at(id(value), type(value).__basicsize__)


def _offset_of(run: Sequence[int], words: list[int]) -> int:
    """Raises ValueError unless it is there exactly once."""
    (index,) = (i for i in range(len(words)) if words[i : i + len(run)] == list(run))
    return index * _WORD


def _offset_of_vector(items: Sequence[int], words: list[int]) -> int:
    """A std::vector begins with the addresses of its start and its end."""
    size = len(items) * _WORD
    (index,) = (
        i
        for i, start in enumerate(words[:-1])
        if words[i + 1] - start == size and _words_at(start, size) == list(items)
    )
    return index * _WORD


def _probe(find: Callable[[Any], int]) -> Callable[[Any], int]:
    @functools.cache
    @functools.wraps(find)
    def find_once(framework: Any) -> int:
        try:
            return find(framework)
        except Exception:
            return 0

    return find_once


@_probe
def of_cupy(cupy: Any) -> int:
    """The sample's memory does not exist, so this makes no CUDA call."""
    address, shape, strides = 0x7654_3210_0000, (3, 5), (88, 16)
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 4096, None, 0), 256)
    sample = cupy.ndarray(shape, "float64", memory, strides)
    words = _words_of(sample)
    offsets = (
        _offset_of([id(sample.dtype)], words),
        _offset_of_vector(shape, words),
        _offset_of_vector(strides, words),
        _offset_of([id(sample.data)], words),
        _offset_of([sample.data.ptr], _words_of(sample.data)),
    )
    return int(_cupy_layout((c_uint32 * len(offsets))(*offsets)))


@_probe
def of_tensors(torch: Any) -> int:
    """Call it first as PyTorch is imported, when no mode or tracer can see the sample."""
    shape, strides, offset = (3, 5, 7), (211, 37, 2), 13
    sample = torch.frombuffer(bytearray(8072), dtype=torch.float64)
    sample = sample.as_strided(shape, strides, offset)
    storage = sample.untyped_storage()
    words = _words_at(sample._cdata, _TENSOR_BYTES)
    storage_words = _words_at(storage._cdata, _STORAGE_BYTES)
    rank_at = _offset_of((len(shape), *shape), words)
    offset_at = _offset_of((offset, sample.numel()), words)
    type_at = offset_at + 2 * _WORD
    if words[type_at // _WORD] & 0xFFFF != _DOUBLE:
        return 0
    offsets = (
        _offset_of([sample._cdata], _words_of(sample)),
        _offset_of([storage._cdata], words),
        rank_at,
        rank_at + _WORD,
        _offset_of(strides, words),
        offset_at,
        type_at,
        _offset_of([storage.data_ptr()], storage_words),
        _offset_of([storage.nbytes()], storage_words),
        core.is_asked,
    )
    return int(_tensor_layout(_TensorOffsets(words[0], offsets)))


def of_pycuda() -> int:
    return int(_pycuda_layout() or 0)

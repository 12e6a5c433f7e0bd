"""Describes a launch's arguments in the words that the core reads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuwhy import core
from cuwhy.adapters.launchers import UNKNOWN as UNKNOWN
from cuwhy.adapters.launchers import Describer, Readable
from cuwhy.adapters.launchers import Words as Words


@functools.cache
def array_head(dtype: Any, rank: int) -> int:
    return core.ARRAY | rank << core.RANK_SHIFT | core.dtype_number(dtype) << core.TYPE_SHIFT


def array(value: Any, address: int) -> Words:
    """Any array that has NumPy's attributes."""
    shape = value.shape
    return (array_head(value.dtype, len(shape)), address, *shape, *value.strides)


def scalar(name: str, kind: str, size: int) -> Words:
    return (core.SCALAR | core.type_number(name, kind, size) << core.TYPE_SHIFT,)


@functools.cache
def dtype_scalar(dtype: Any) -> Words:
    return (core.SCALAR | core.dtype_number(dtype) << core.TYPE_SHIFT,)


def numpy_value(value: Any) -> Words:
    """A NumPy scalar, record or small array that is passed by value."""
    if value.size == 1:
        return dtype_scalar(value.dtype)
    return scalar(f"{value.dtype}[{value.size}]", "V", value.nbytes)


def contiguous_strides(shape: Sequence[int], itemsize: int) -> list[int]:
    strides = [itemsize] * len(shape)
    for axis in reversed(range(1, len(shape))):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def any_array(value: Any) -> Words:
    """Any framework's device array, by the CUDA Array Interface."""
    interface = getattr(value, "__cuda_array_interface__", None)
    if not interface:
        return UNKNOWN
    dtype, shape = np.dtype(interface["typestr"]), interface["shape"]
    strides = interface.get("strides") or contiguous_strides(shape, dtype.itemsize)
    return (array_head(dtype, len(shape)), interface["data"][0], *shape, *strides)


def chooser(describers: dict[Any, Describer], fallback: Describer) -> Callable[[type], Describer]:
    """The first class that fits gives a type's describer, except for NumPy's numbers."""

    def choose(type_: type) -> Describer:
        if issubclass(type_, np.number) and np.dtype(type_).kind in "iufc":
            return dtype_scalar(np.dtype(type_))
        rows = describers.copy().items()  # An import in another thread may add one.
        base, how = next((row for row in rows if issubclass(type_, row[0])), (None, fallback))
        # A subclass may give the attributes another meaning.
        return how.describe if isinstance(how, Readable) and type_ is not base else how

    return choose

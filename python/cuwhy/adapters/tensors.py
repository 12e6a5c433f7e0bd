"""The bounds of a PyTorch tensor: its own storage, not the allocator's segment around it."""

from __future__ import annotations

import functools
from typing import Any

from cuwhy import core


@functools.cache
def type_number(dtype: Any) -> int:
    name = str(dtype).removeprefix("torch.")
    kind = "f" if dtype.is_floating_point else name[0]
    return core.type_number(name, kind, dtype.itemsize)


@functools.cache
def _head(dtype: Any) -> int:
    return core.BUFFER | type_number(dtype) << core.TYPE_SHIFT


def describe(tensor: Any) -> tuple[int, ...]:
    storage = tensor.untyped_storage()
    return (_head(tensor.dtype), tensor.data_ptr(), storage.data_ptr(), storage.nbytes())

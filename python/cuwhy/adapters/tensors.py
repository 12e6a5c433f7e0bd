"""A PyTorch tensor's layout, and its bounds: those of its own storage."""

from __future__ import annotations

import functools
import sys
from typing import Any

from cuwhy import core
from cuwhy.adapters import array_layouts, launchers


@functools.cache
def type_number(dtype: Any) -> int:
    name = str(dtype).removeprefix("torch.")
    kind = "f" if dtype.is_floating_point else name[0]
    return core.type_number(name, kind, dtype.itemsize)


@functools.cache
def _head(dtype: Any, rank: int) -> int:
    return core.BUFFER | rank << core.RANK_SHIFT | type_number(dtype) << core.TYPE_SHIFT


def describe(tensor: Any) -> tuple[int, ...]:
    """A contiguous tensor counts as one row, unless --why may index it."""
    storage, dtype = tensor.untyped_storage(), tensor.dtype
    place = (tensor.data_ptr(), storage.data_ptr(), storage.nbytes())
    if tensor.is_contiguous() and not core.is_asked:
        return (_head(dtype, 1), *place, tensor.numel(), dtype.itemsize)
    strides = (stride * dtype.itemsize for stride in tensor.stride())
    return (_head(dtype, tensor.dim()), *place, *tensor.shape, *strides)


def _describe_reinterpreted(wrapper: Any) -> tuple[int, ...]:
    """Its type is not its tensor's, and on purpose."""
    if not hasattr(wrapper.base, "untyped_storage"):
        return launchers.UNKNOWN
    storage = wrapper.base.untyped_storage()
    return (core.BUFFER, wrapper.data_ptr(), storage.data_ptr(), storage.nbytes())


def choose_describer(type_: type) -> launchers.Describer:
    torch = sys.modules.get("torch")
    if torch and type_ in (torch.Tensor, torch.nn.Parameter):
        return launchers.Readable(describe, array_layouts.of_tensors(torch))
    if type_ is getattr(sys.modules.get("triton"), "TensorWrapper", None):
        return _describe_reinterpreted
    return describe if hasattr(type_, "untyped_storage") else launchers.UNKNOWN

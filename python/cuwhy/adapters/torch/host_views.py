"""CPU tensors over the host memory that stands for the virtual GPU's."""

from __future__ import annotations

from typing import Any

import torch

_START, _END = 4096, 1 << 56


class _Memories(dict[Any, Any]):
    """For each dtype, a tensor whose storage is all of the address space."""

    def __missing__(self, dtype: Any) -> Any:
        with torch.inference_mode(False):
            storage = torch._C._construct_storage_from_data_pointer(
                _START, torch.device("cpu"), _END - _START
            )
            whole = torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, (0,), (1,))
        return self.setdefault(dtype, whole)


_memories = _Memories()

# A tensor's dtype, shape and strides, and whether it is conjugated or negated as it is read.
Layout = tuple[Any, Any, tuple[int, ...], bool, bool]


def layout_of(tensor: Any) -> Layout:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


def view(address: int, layout: Layout) -> Any:
    """It must never be resized: its storage has room for anything, and belongs to others."""
    dtype, shape, strides, is_conjugated, is_negated = layout
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    tensor = _memories[dtype].as_strided(shape, strides, (address - _START) // dtype.itemsize)
    if is_conjugated:
        tensor = tensor.conj()
    return torch._neg_view(tensor) if is_negated else tensor

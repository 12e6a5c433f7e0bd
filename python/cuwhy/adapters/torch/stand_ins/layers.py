"""Dropout, softmax between dtypes, and other layers that a card has in its own forms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

_aten = torch.ops.aten


def _keep(tensor: Any, chance: float, generator: Any) -> tuple[Any, Any]:
    kept = torch.rand_like(tensor, dtype=torch.float32, generator=generator) < chance
    return tensor * kept * (1 / chance if chance else 0), kept


def _dropout(input: Any, p: float, train: bool | None, generator: Any) -> Any:
    return _keep(input, 1 if train is False else 1 - p, generator)


def _softmax(kernel: Any, self: Any, dim: int, half_to_float: bool) -> Any:
    return kernel(self.float() if half_to_float else self, dim, False)


def _softmax_backward(kernel: Any, grad_output: Any, output: Any, dim: int, **_: Any) -> Any:
    return kernel(grad_output, output.to(grad_output.dtype), dim, grad_output.dtype)


def _product(kernel: Any, out_dtype: Any, **given: Any) -> Any:
    return kernel(**given)


def _embedding_bag(kernel: Any, **given: Any) -> Any:
    """A card always lays out which bag each index is in, and how many each bag has."""
    output, _, _, largest = kernel(**given)
    indices, offsets = given["indices"], given["offsets"]
    positions = torch.arange(len(indices), dtype=offsets.dtype, device="cpu")
    bags = torch.searchsorted(offsets[: len(output)], positions, right=True) - 1
    sizes = torch.bincount(bags[indices != given["padding_idx"]].clamp(0), minlength=len(offsets))
    return output, bags, sizes, largest if given["mode"] == 2 else None


def _histc(self: Any, **given: Any) -> Any:
    return _aten.histc.default(self if self.is_floating_point() else self.double(), **given)


KERNELS: dict[str, Callable[..., Any]] = {
    "native_dropout": _dropout,
    "_fused_dropout": lambda self, p, generator: _keep(self, p, generator),
    "_masked_scale": lambda self, mask, scale: self * mask * scale,
    **{
        name: functools.partial(_softmax, getattr(_aten, name).default)
        for name in ("_softmax", "_log_softmax")
    },
    **{
        name: functools.partial(_softmax_backward, getattr(_aten, name).default)
        for name in ("_softmax_backward_data", "_log_softmax_backward_data")
    },
    **{
        f"{name}.dtype": functools.partial(_product, getattr(_aten, name).default)
        for name in ("mm", "bmm", "addmm", "baddbmm")
    },
    **{
        name: functools.partial(_embedding_bag, getattr(_aten, name).default)
        for name in ("_embedding_bag", "_embedding_bag_forward_only")
    },
    "log_sigmoid_backward": lambda grad_output, self, buffer: grad_output * (-self).sigmoid(),
    "cudnn_grid_sampler": lambda self, grid: _aten.grid_sampler_2d.default(self, grid, 0, 0, True),
    "cudnn_grid_sampler_backward": lambda self, grid, grad_output: (
        _aten.grid_sampler_2d_backward.default(grad_output, self, grid, 0, 0, True, [True, True])
    ),
    "histc": _histc,
    "abs.out": lambda self, out: self if self.dtype == torch.bool else self.abs(),
    "trace": lambda self: self.diagonal().sum(),
}

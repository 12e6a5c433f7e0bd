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


def _embedding_bag_backward(**given: Any) -> Any:
    """On a card the forward pass lays out which bag each index is in, and on the CPU it may not."""
    indices, offsets = given["indices"], given["offsets"]
    positions = torch.arange(len(indices), dtype=offsets.dtype, device="cpu")
    bags = torch.searchsorted(offsets[: len(given["grad"])], positions, right=True) - 1
    sizes = torch.bincount(bags[indices != given["padding_idx"]], minlength=len(offsets))
    given |= {"offset2bag": bags.to(indices.dtype), "bag_size": sizes.to(indices.dtype)}
    return _aten._embedding_bag_backward.default(**given)


def _embedding_bag(kernel: Any, **given: Any) -> Any:
    output, _, _, largest = kernel(**given)
    return output, None, None, largest if given["mode"] == 2 else None


def _per_sample_weights_backward(offset2bag: Any, **given: Any) -> Any:
    return _aten._embedding_bag_per_sample_weights_backward.default(
        offset2bag=offset2bag[:0], **given
    )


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
    "_embedding_bag_backward": _embedding_bag_backward,
    "_embedding_bag_per_sample_weights_backward": _per_sample_weights_backward,
    "log_sigmoid_backward": lambda grad_output, self, buffer: grad_output * (-self).sigmoid(),
    "cudnn_grid_sampler": lambda self, grid: _aten.grid_sampler_2d.default(self, grid, 0, 0, True),
    "cudnn_grid_sampler_backward": lambda self, grid, grad_output: (
        _aten.grid_sampler_2d_backward.default(grad_output, self, grid, 0, 0, True, [True, True])
    ),
    "histc": _histc,
}

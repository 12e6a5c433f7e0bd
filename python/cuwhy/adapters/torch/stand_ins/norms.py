"""Batch norm as a card returns it, and RMS norm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

_aten = torch.ops.aten


def _batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    training: bool,
    momentum: float,
    eps: float,
    running_mean: Any = None,
    running_var: Any = None,
) -> tuple[Any, ...]:
    """In evaluation a card saves the running statistics, and the CPU nothing."""
    output, mean, scale = _aten.native_batch_norm.default(
        input, weight, bias, running_mean, running_var, training, momentum, eps
    )
    if not training:
        mean, scale = running_mean, (running_var + eps).rsqrt()
    return output, mean, scale


def _cudnn_batch_norm(exponential_average_factor: float, epsilon: float, **given: Any) -> Any:
    results = _aten.native_batch_norm.default(
        momentum=exponential_average_factor, eps=epsilon, **given
    )
    return *results, torch.empty(0, dtype=torch.uint8, device="cpu")


def _cudnn_batch_norm_backward(
    grad_output: Any, save_var: Any, epsilon: float, **given: Any
) -> Any:
    del given["reserveSpace"]
    return _aten.native_batch_norm_backward.default(
        grad_output, save_invstd=save_var, train=True, eps=epsilon, output_mask=[True] * 3, **given
    )


def _last_axes(shape: list[int]) -> tuple[int, ...]:
    return tuple(range(-len(shape), 0))


def _rms_norm(input: Any, normalized_shape: list[int], weight: Any, eps: float | None) -> Any:
    eps = torch.finfo(input.dtype).eps if eps is None else eps
    scale = (input.square().mean(_last_axes(normalized_shape), keepdim=True) + eps).rsqrt()
    return input * scale if weight is None else input * scale * weight, scale


def _rms_norm_backward(
    grad_out: Any, input: Any, normalized_shape: list[int], rstd: Any, weight: Any, **_: Any
) -> Any:
    outer = input.shape[: input.dim() - len(normalized_shape)]
    scale = rstd.reshape(*outer, *[1] * len(normalized_shape))
    normalized, of_normalized = input * scale, grad_out if weight is None else grad_out * weight
    along = (of_normalized * normalized).mean(_last_axes(normalized_shape), keepdim=True)
    of_weight = (grad_out * normalized).reshape(outer.numel(), *normalized_shape).sum(0)
    return (of_normalized - normalized * along) * scale, of_weight


KERNELS: dict[str, Callable[..., Any]] = {
    "native_batch_norm": _batch_norm,
    "_native_batch_norm_legit": _batch_norm,
    "cudnn_batch_norm": _cudnn_batch_norm,
    "cudnn_batch_norm_backward": _cudnn_batch_norm_backward,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
}

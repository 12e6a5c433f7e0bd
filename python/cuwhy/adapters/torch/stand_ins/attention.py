"""Flash, memory-efficient and cuDNN attention. Tensors are (batch, heads, length, features)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

_aten = torch.ops.aten
_LOGSUMEXP_ROUNDING = 32  # Of the memory-efficient kernel.


class _Problem(NamedTuple):
    query: Any
    key: Any
    value: Any
    bias: Any
    is_causal: bool
    scale: float
    dropout: float
    seed: int

    def is_plain(self) -> bool:
        """Whether the CPU's own flash attention takes it, which needs no matrix of scores."""
        tensors = (self.query, self.key, self.value)
        has_one_shape = len({(each.size(1), each.size(3)) for each in tensors}) == 1
        has_both_masks = self.is_causal and self.bias is not None
        return has_one_shape and not (self.dropout or has_both_masks) and self.key.numel() > 0

    def for_each_head(self, tensor: Any) -> Any:
        return tensor.repeat_interleave(self.query.size(1) // tensor.size(1), 1)

    def weights(self) -> tuple[Any, Any, Any]:
        """After the softmax; the factors of the dropout; and the logarithm of each row's sum."""
        scores = self.query @ self.for_each_head(self.key).mT * self.scale
        if self.bias is not None:
            scores += self.bias
        if self.is_causal:
            scores += _causal_bias(self.query, self.key, 0)
        sums = scores.logsumexp(-1, keepdim=True)
        sums = sums.masked_fill(sums == -math.inf, 0)
        factors: Any = 1
        if self.dropout:
            generator = torch.Generator("cpu").manual_seed(self.seed)
            factors = torch.empty_like(scores).bernoulli_(1 - self.dropout, generator=generator)
            factors /= 1 - self.dropout or 1
        return (scores - sums).exp(), factors, sums.squeeze(-1)


def _causal_bias(query: Any, key: Any, shift: int) -> Any:
    return query.new_full((query.size(2), key.size(2)), -math.inf).triu(1 + shift)


def _problem(given: dict[str, Any], seed: int, is_flash: bool) -> _Problem:
    query, key, bias = given["query"], given["key"], given.get("attn_bias")
    is_causal = given["is_causal"]
    # Flash attention puts the diagonal through the last row, and the others through the first.
    if is_flash and is_causal and query.size(2) != key.size(2):
        bias, is_causal = _causal_bias(query, key, key.size(2) - query.size(2)), False
    scale = query.size(3) ** -0.5 if given["scale"] is None else given["scale"]
    return _Problem(query, key, given["value"], bias, is_causal, scale, given["dropout_p"], seed)


def _forward(given: dict[str, Any], is_flash: bool = False) -> tuple[Any, Any, Any]:
    """Gives the output, the logarithms of the sums, and the seed that the backward pass gets."""
    problem = _problem(given, given["generator"].initial_seed(), is_flash)
    if problem.is_plain():
        output, sums = _aten._scaled_dot_product_flash_attention_for_cpu.default(
            *problem[:3], 0.0, problem.is_causal, attn_mask=problem.bias, scale=problem.scale
        )
    else:
        weights, factors, sums = problem.weights()
        output = weights * factors @ problem.for_each_head(problem.value)
    return output, sums, torch.tensor(problem.seed, device="cpu")


def _backward(given: dict[str, Any], grad: Any, is_flash: bool = False) -> tuple[Any, ...]:
    """The gradients of the query, the key, the value and, if it is wanted, the bias."""
    seed = int(given["philox_seed"].flatten()[0]) if given["dropout_p"] else 0
    problem = _problem(given, seed, is_flash)
    query, key, value = problem[:3]
    wants_bias = given.get("grad_input_mask", [False])[-1] and problem.bias is not None
    if problem.is_plain() and not wants_bias:
        sums = given["logsumexp"].flatten(2)[..., : query.size(2)]
        gradients = _aten._scaled_dot_product_flash_attention_for_cpu_backward.default(
            *(grad, query, key, value, given["out"], sums, 0.0, problem.is_causal),
            attn_mask=problem.bias,
            scale=problem.scale,
        )
        return *gradients, None
    weights, factors, _ = problem.weights()
    of_weights = grad @ problem.for_each_head(value).mT * factors
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True))
    of_query = of_scores @ problem.for_each_head(key) * problem.scale
    of_key, of_value = of_scores.mT @ query * problem.scale, (weights * factors).mT @ grad
    of_key, of_value = (each.unflatten(1, (key.size(1), -1)).sum(2) for each in (of_key, of_value))
    return of_query, of_key, of_value, of_scores if wants_bias else None


def _flash(**given: Any) -> tuple[Any, ...]:
    output, sums, seed = _forward(given, is_flash=True)
    return output, sums, None, None, None, None, seed.expand(2), None, None


def _efficient(**given: Any) -> tuple[Any, ...]:
    output, sums, seed = _forward(given)
    padded = torch.nn.functional.pad(sums, (0, -sums.size(2) % _LOGSUMEXP_ROUNDING))
    return output, padded, seed, torch.zeros_like(seed)


def _cudnn(**given: Any) -> tuple[Any, ...]:
    output, sums, seed = _forward(given)
    return output, sums, None, None, None, None, seed, torch.zeros_like(seed), None


FORWARD: dict[str, Callable[..., Any]] = {
    "_scaled_dot_product_flash_attention": _flash,
    "_scaled_dot_product_efficient_attention": _efficient,
    "_scaled_dot_product_cudnn_attention": _cudnn,
}
KERNELS: dict[str, Callable[..., Any]] = FORWARD | {
    "_scaled_dot_product_flash_attention_backward": (
        lambda **given: _backward(given, given["grad_out"], is_flash=True)[:3]
    ),
    "_scaled_dot_product_efficient_attention_backward": (
        lambda **given: _backward(given, given["grad_out_"])
    ),
    "_scaled_dot_product_cudnn_attention_backward": (
        lambda **given: _backward(given, given["grad_out"])[:3]
    ),
}

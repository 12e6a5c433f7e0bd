"""The values that PyTorch's kernels assert on: for each operator, which, and their limits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from cuwhy.adapters.torch import interface
from cuwhy.adapters.torch.interface import GuardKind

Arguments = dict[str, Any]


class Guard(NamedTuple):
    kind: GuardKind
    values: Any
    target: Any = None
    axis: int = -1
    limit: int = 0
    extra: int = 0


Guards = Iterator[Guard]


def _along(kind: GuardKind, values: Any, target: Any, axis: int) -> Guards:
    if not target.dim():
        yield Guard(kind, values, target, -1, 1)
    elif target.numel() or not target.size(axis):  # Otherwise no kernel runs.
        yield Guard(kind, values, target, axis % target.dim(), target.size(axis))


def _by_dim(kind: GuardKind, given: Arguments) -> Guards:
    return _along(kind, given["index"], given["self"], given["dim"])


def _flat(given: Arguments) -> Guards:
    yield Guard(GuardKind.WRAPPED_INDEX, given["index"], given["self"], -1, given["self"].numel())


def _subscripts(given: Arguments) -> Guards:
    target, axis = given["self"], 0
    # Indices that broadcast to nothing are not looked at.
    if any(each is not None and not each.numel() for each in given["indices"]):
        return
    for each in given["indices"]:
        is_mask = each is not None and each.dtype in (torch.bool, torch.uint8)
        if each is not None and not is_mask and axis < target.dim():
            yield from _along(GuardKind.WRAPPED_INDEX, each, target, axis)
        axis += each.dim() if is_mask else 1


def _rows(given: Arguments) -> Guards:
    return _along(GuardKind.ROW, given["indices"], given["weight"], 0)


def _renormed_rows(given: Arguments) -> Guards:
    return _along(GuardKind.WRAPPED_INDEX, given["indices"], given["self"], 0)


def _classes(given: Arguments) -> Guards:
    scores = given["self"]
    limit = scores.size(min(1, scores.dim() - 1)) if scores.dim() else 1
    yield Guard(GuardKind.CLASS, given["target"], limit=limit, extra=given.get("ignore_index", 0))


def _cross_entropy(given: Arguments) -> Guards:
    yield Guard(GuardKind.PREDICTION, given["self"])
    yield Guard(GuardKind.PROBABILITY, given["target"])


def _bernoulli(given: Arguments) -> Guards:
    yield Guard(GuardKind.PROBABILITY, given.get("p", given["self"]))


def _multinomial(given: Arguments) -> Guards:
    yield Guard(GuardKind.WEIGHT, given["self"])
    yield Guard(GuardKind.SOME_WEIGHT, given["self"])


def _poisson(given: Arguments) -> Guards:
    yield Guard(GuardKind.COUNT, given["self"])


def _repeats(given: Arguments) -> Guards:
    if given["output_size"] is not None:  # Otherwise the host waits, and checks them itself.
        yield Guard(GuardKind.COUNT, given["repeats"])


def _unpool(given: Arguments) -> Guards:
    yield Guard(GuardKind.INDEX, given["indices"], limit=math.prod(given["output_size"]))


def _assertion(given: Arguments) -> Guards:
    message = given.get("assert_msg")
    yield Guard(
        GuardKind.TRUE, given["self"], extra=(message and interface.name_number(message)) or 0
    )


def move_indices(given: Arguments) -> None:
    """A card gets a copy of subscripts that are on the host, and asserts on that."""
    if type(given.get("indices")) is list and given["self"].is_cuda:
        given["indices"] = [
            each.to(given["self"].device)
            if each is not None and each.is_cpu and each.dtype in (torch.int64, torch.int32)
            else each
            for each in given["indices"]
        ]


_BY_DIM = ("gather", "index_add", "index_copy", "index_reduce", "index_select")
_SCATTERS = ("scatter", "scatter_add", "scatter_reduce")

# By schemas.stem().
RULES: dict[str, Callable[[Arguments], Guards]] = {
    **dict.fromkeys(_BY_DIM + _SCATTERS, functools.partial(_by_dim, GuardKind.INDEX)),
    "index_fill": functools.partial(_by_dim, GuardKind.WRAPPED_INDEX),
    **dict.fromkeys(("take", "put"), _flat),
    **dict.fromkeys(("index", "_index_put_impl"), _subscripts),
    **dict.fromkeys(("embedding", "_embedding_bag", "_embedding_bag_forward_only"), _rows),
    "embedding_renorm": _renormed_rows,
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward", "multi_margin_loss"), _classes),
    "binary_cross_entropy": _cross_entropy,
    "bernoulli": _bernoulli,
    "multinomial": _multinomial,
    "poisson": _poisson,
    "repeat_interleave": _repeats,
    **dict.fromkeys(("max_unpool2d", "max_unpool3d"), _unpool),
    "_assert_async": _assertion,
}
# No guard describes what these assert on, and their CPU kernels raise for just that.
ASSERT_WHERE_THE_CPU_RAISES = (
    "masked_scatter",
    "repeat_interleave",
    "multilabel_margin_loss_forward",
)

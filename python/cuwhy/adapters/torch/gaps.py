"""Follows unwritten elements through the operators that only copy them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from cuwhy.adapters.torch import interface
from cuwhy.adapters.torch.calls import Signature
from cuwhy.adapters.torch.host_views import Layout

_MOST_ELEMENTS = 1 << 24  # Past this, an operator's results count as written.


def _extent(layout: Layout) -> int:
    _, shape, strides, *_ = layout
    steps = zip(shape, strides, strict=True)
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in steps)


def _written(address: int, layout: Layout) -> Any:
    """A flag for each element of the storage that the tensor spans."""
    flags = torch.empty(_extent(layout), dtype=torch.uint8, device="cpu")
    interface.written_elements(address, len(flags), layout[0].itemsize, flags.data_ptr(), False)
    return flags


def read(address: int, layout: Layout) -> Any:
    """A tensor of the same shape, which is 1 for each unwritten element."""
    return (1 - _written(address, layout)).as_strided(*layout[1:3])


def write(address: int, layout: Layout, unwritten: Any) -> None:
    """With None for `unwritten`, all that the tensor spans becomes written."""
    size = layout[0].itemsize
    if unwritten is None:
        interface.written_elements(address, _extent(layout), size, None, True)
        return
    flags = _written(address, layout)
    flags.as_strided(*layout[1:3]).copy_(unwritten == 0)
    interface.written_elements(address, len(flags), size, flags.data_ptr(), True)


def are_small(layouts: Sequence[Layout]) -> bool:
    return all(_extent(each) <= _MOST_ELEMENTS for each in layouts)


def move(signature: Signature, arguments: dict[str, Any], copied: Any, flags: list[Any]) -> Any:
    """Runs the operator. Whatever else it would copy, such as a number to fill with, is written."""
    for name in (*copied, "value", *signature.outs):
        if name in arguments:
            arguments[name] = _as_flags(arguments[name], flags)
    results = signature.overload._op(**arguments)
    return [arguments[name] for name in signature.outs] if signature.outs else results


def _as_flags(value: Any, flags: list[Any]) -> Any:
    if type(value) is list:
        return [_as_flags(each, flags) for each in value]
    if not isinstance(value, torch.Tensor):
        return 0
    is_flags = any(value is each for each in flags)
    return value if is_flags else torch.zeros_like(value, dtype=torch.uint8)

"""What the numbers check cannot see in an operator's tensors on the device."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from cuwhy.adapters.support import wrap
from cuwhy.adapters.torch import interface

_GIVEN_NAN, _GIVEN_INFINITY, _GIVES_SCRATCH = 1, 2, 4
# After their first result these have padding, workspace, or parts that they leave unwritten.
_SCRATCH = re.compile(r"(?!\w*backward)\w*(attention|ctc|rnn|lstm|gru|norm|linalg|embedding)\w*")

is_on = bool(interface.checks() & interface.CHECK_NUMBERS)


def install() -> None:
    """Between these two calls, an overflow is the scaler's way to find its scale."""
    scaler = torch.amp.GradScaler

    @wrap(scaler, "scale")
    def scale(original: Callable[..., Any], self: Any, *args: Any, **keywords: Any) -> Any:
        interface.scale_loss(self.is_enabled())
        return original(self, *args, **keywords)

    @wrap(scaler, "update")
    def update(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        interface.scale_loss(False)
        return original(*args, **keywords)


def flags_of(stem: str) -> int:
    return _GIVES_SCRATCH if _SCRATCH.fullmatch(stem) else 0


def _judge(value: Any) -> int:
    kind = type(value)
    if kind is float:
        return 0 if math.isfinite(value) else _GIVEN_NAN if math.isnan(value) else _GIVEN_INFINITY
    if kind is list:
        found = 0
        for each in value:
            found |= _judge(each)
        return found
    if not isinstance(value, torch.Tensor):
        return _GIVEN_NAN if kind is complex else 0
    # What cannot be looked at may hold one.
    dtype = value.dtype
    if not dtype.is_floating_point:
        return _GIVEN_NAN if dtype.is_complex else 0
    if value.is_cuda:
        return _GIVEN_NAN if dtype.itemsize == 1 else 0
    return _judge(value.item()) if value.is_cpu and not value.dim() else _GIVEN_NAN


def note_done(flags: int, given: dict[str, Any]) -> None:
    """The operator that was last submitted has its results."""
    for value in given.values():
        flags |= _judge(value)
    interface.operator_done(flags)

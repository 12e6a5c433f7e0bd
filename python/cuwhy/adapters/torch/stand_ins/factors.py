"""LU factors without pivoting, which only a card has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

_aten = torch.ops.aten


def _factor(A: Any, pivot: bool, check_errors: bool = False) -> tuple[Any, Any, Any]:
    if pivot:
        factors, pivots, info = _aten.linalg_lu_factor_ex.default(A, check_errors=check_errors)
        return factors, pivots, info
    factors, steps = A.mT.clone(memory_format=torch.contiguous_format).mT, min(A.shape[-2:])
    for k in range(steps):
        below = factors[..., k + 1 :, k : k + 1].div_(factors[..., k : k + 1, k : k + 1])
        factors[..., k + 1 :, k + 1 :] -= below * factors[..., k : k + 1, k + 1 :]
    rows = torch.arange(1, steps + 1, dtype=torch.int32, device="cpu")
    # The first zero on the diagonal, from 1; or 0.
    is_zero = factors.diagonal(0, -2, -1) == 0
    info = (is_zero * (is_zero.cumsum(-1) == 1) * rows).sum(-1, dtype=torch.int32)
    if check_errors:
        _aten._linalg_check_errors(info, "torch.linalg.lu_factor_ex", is_matrix=A.dim() == 2)
    return factors, rows.expand(*A.shape[:-2], steps), info


def _split(A: Any, pivot: bool) -> Any:
    if pivot:
        return _aten.linalg_lu.default(A)
    return _aten.lu_unpack.default(*_factor(A, False)[:2], True, False)


KERNELS: dict[str, Callable[..., Any]] = {"linalg_lu_factor_ex": _factor, "linalg_lu": _split}

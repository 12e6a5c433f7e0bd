"""CPU kernels for operators that have none, or whose CPU kernel gives other results than a card's.

Each takes its schema's arguments by name, as CPU tensors, and may give None for a result that only
another stand-in would read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cuwhy.adapters.torch.calls import Signature
from cuwhy.adapters.torch.stand_ins import attention, cells, factors, layers, norms

# These also get a `generator`.
RANDOM = (*attention.FORWARD, "native_dropout", "_fused_dropout")
# PyTorch's kernels for shapes know how cuDNN lays out their results.
LAID_OUT_BY_SHAPE_KERNELS = tuple(name for name in attention.KERNELS if "cudnn" in name)

# By the overload's name, or else by the operator's.
_KERNELS = attention.KERNELS | cells.KERNELS | factors.KERNELS | layers.KERNELS | norms.KERNELS


def find(signature: Signature) -> Callable[..., Any] | None:
    name = signature.overload.name().removeprefix("aten::")
    kernel = _KERNELS.get(name) or (not signature.outs and _KERNELS.get(signature.stem))
    if not kernel:
        return None
    return lambda **arguments: kernel(**signature.defaults | arguments)

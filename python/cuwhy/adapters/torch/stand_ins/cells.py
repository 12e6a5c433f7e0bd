"""One step of an LSTM and of a GRU, with the workspaces that their backward passes read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm(input_gates: Any, hidden_gates: Any, cx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    summed = _biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)
    entry, forget, candidate, out = summed.chunk(4, 1)
    entry, forget, candidate, out = (
        entry.sigmoid(),
        forget.sigmoid(),
        candidate.tanh(),
        out.sigmoid(),
    )
    cy = forget * cx + entry * candidate
    return out * cy.tanh(), cy, torch.cat((entry, forget, candidate, out), 1)


def _lstm_backward(
    grad_hy: Any, grad_cy: Any, cx: Any, cy: Any, workspace: Any, has_bias: bool
) -> Any:
    entry, forget, candidate, out = workspace.chunk(4, 1)
    squashed = cy.tanh()
    of_hy = torch.zeros_like(cy) if grad_hy is None else grad_hy
    of_cy = _biased(of_hy * out * (1 - squashed * squashed), grad_cy)
    of_gates = torch.cat(
        (
            of_cy * candidate * entry * (1 - entry),
            of_cy * cx * forget * (1 - forget),
            of_cy * entry * (1 - candidate * candidate),
            of_hy * squashed * out * (1 - out),
        ),
        1,
    )
    return of_gates, of_cy * forget, of_gates.sum(0) if has_bias else None


def _gru(input_gates: Any, hidden_gates: Any, hx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    from_input = _biased(input_gates, input_bias).chunk(3, 1)
    from_hidden = _biased(hidden_gates, hidden_bias).chunk(3, 1)
    reset, keep = ((from_input[i] + from_hidden[i]).sigmoid() for i in range(2))
    new = (from_input[2] + reset * from_hidden[2]).tanh()
    return new + keep * (hx - new), torch.cat((reset, keep, new, hx, from_hidden[2]), 1)


def _gru_backward(grad_hy: Any, workspace: Any, has_bias: bool) -> Any:
    reset, keep, new, hx, from_hidden = workspace.chunk(5, 1)
    of_keep = grad_hy * (hx - new) * keep * (1 - keep)
    of_new = grad_hy * (1 - keep) * (1 - new * new)
    of_reset = of_new * from_hidden * reset * (1 - reset)
    of_input = torch.cat((of_reset, of_keep, of_new), 1)
    of_hidden = torch.cat((of_reset, of_keep, of_new * reset), 1)
    of_biases = (of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None)
    return of_input, of_hidden, grad_hy * keep, *of_biases


KERNELS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": _lstm,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}

"""PyTorch: its allocator's blocks, its operators, and the user's lines behind them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch

from cuwhy import core
from cuwhy.adapters import array_layouts
from cuwhy.adapters.support import guarded, knows_version, wrap
from cuwhy.adapters.torch import allocator, compiled, extensions, interface, numbers


def install() -> None:
    if torch.version.cuda and knows_version("torch", str(torch.__version__), "2.3", "3.0"):
        array_layouts.of_tensors(torch)
        extensions.install()
        compiled.install()
        _watch_backward()
        os.register_at_fork(after_in_child=_watch_refusals)
        torch.cuda._lazy_call(_start)


def _start() -> None:
    """Runs as PyTorch starts CUDA, so a program that stays on the CPU pays nothing."""
    with guarded("torch"):
        allocator.install()
    if numbers.is_on:
        with guarded("torch"):
            numbers.install()
    with guarded("torch"):
        if core.is_virtual():
            from cuwhy.adapters.torch import virtual

            virtual.install()
        else:
            from cuwhy.adapters.torch import card

            card.install()


def _watch_backward() -> None:
    @wrap(torch.autograd, "_engine_run_backward")
    def run_backward(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        interface.backward_begins()
        try:
            return original(*args, **keywords)
        finally:
            interface.backward_ends()


def _watch_refusals() -> None:
    with guarded("torch"):

        @wrap(torch.cuda, "_lazy_init")
        def initialise(original: Callable[..., None]) -> None:
            try:
                original()
            except RuntimeError:
                core.refused_context()
                raise

"""Numba: PTX with Python's lines and a check on each axis, and what its kernels' parameters mean.

The program's own compile is only watched (`lowering`). Its IR is then printed a second time with
the lines and checks added (`checked_ir`), and compiled to PTX (`images`). So the cubin, its
registers and the disk cache are what they would be without cuwhy.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from cuwhy import core
from cuwhy.adapters.support import knows_version, wrap


def install() -> None:
    if "numba.cuda.simulator_init" in sys.modules:
        return  # Numba's simulator makes no CUDA call.
    if getattr(sys.modules["numba.cuda"], "implementation", None) != "NVIDIA":
        _ask_built_in_target_for_lines()
        core.step_aside(
            "Numba's built-in CUDA target",
            "only numba-cuda gives arguments' names and checks on each axis",
            "pip install numba-cuda, which needs no change to the program",
        )
    elif knows_version("numba", importlib.import_module("numba_cuda").__version__, "0.22", "1.0"):
        from cuwhy.adapters.numba import images, launches, lowering, memory, raises

        lowering.install()
        images.install()
        launches.install()
        memory.install()
        raises.install()


def _ask_built_in_target_for_lines() -> None:
    """It hands the driver PTX, so lineinfo is all that lines need; but not in its disk cache."""
    dispatcher = importlib.import_module("numba.cuda.dispatcher").CUDADispatcher

    @wrap(dispatcher, "__init__")
    def create(original: Callable[..., None], owner: Any, *args: Any, **keywords: Any) -> None:
        original(owner, *args, **keywords)
        owner._cuwhy_own_options = options = owner.targetoptions
        if not options.get("debug"):
            owner.targetoptions = {**options, "lineinfo": True}

    @wrap(dispatcher, "enable_caching")
    def enable_caching(original: Callable[..., None], owner: Any) -> None:
        owner.targetoptions = owner._cuwhy_own_options
        original(owner)

"""Tells the core what Numba keeps from the driver: the frees it puts off, and a refused fork."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from numba.cuda.cudadrv import driver

from cuwhy import core
from cuwhy.adapters import pools
from cuwhy.adapters.support import before_leak_check, guarded, wrap


def install() -> None:
    @wrap(driver, "_alloc_finalizer")
    def make_finalizer(
        original: Callable[..., Any], manager: Any, pointer: Any, key: Any, size: int
    ) -> Any:
        finalize = original(manager, pointer, key, size)
        with guarded("numba"):
            address = int(pointer)
            pools.allocate(address, size)

            def release() -> None:
                pools.free(address)
                finalize()

            return release
        return finalize

    os.register_at_fork(after_in_child=_watch_refusals)
    before_leak_check("numba", _free_pending)


def _watch_refusals() -> None:
    with guarded("numba"):

        @wrap(driver.Driver, "_detect_fork")
        def detect_fork(original: Callable[..., None], owner: Any) -> None:
            try:
                original(owner)
            except Exception:
                core.refused_context()
                raise


def _free_pending() -> None:
    for device in driver.driver.devices.values():
        if context := device.primary_context:
            context.push()
            context.memory_manager.deallocations.clear()
            context.deallocations.clear()
            context.pop()

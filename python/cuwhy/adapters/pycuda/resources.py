"""Tells the core of PyCUDA's pool, and of the mistakes that PyCUDA catches by itself."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from pycuda import driver

from cuwhy import core
from cuwhy.adapters import pools
from cuwhy.adapters.support import guarded, wrap


def install() -> None:
    _watch_pool()
    _watch_refusals()
    _watch_context_stack()


def _watch_pool() -> None:
    @wrap(driver.DeviceMemoryPool, "allocate")
    def allocate(original: Callable[..., Any], pool: Any, size: int) -> Any:
        block = original(pool, size)
        with guarded("pycuda"):
            block._cuwhy_address = address = int(block)
            pools.allocate(address, int(size))
            block._cuwhy_release = functools.partial(pools.free, address)
        return block

    def release(block: Any) -> None:
        if tell := block.__dict__.pop("_cuwhy_release", None):
            tell()

    # Unlike a weak reference's callback, this runs before another thread can be given the block.
    driver.PooledDeviceAllocation.__del__ = release

    @wrap(driver.PooledDeviceAllocation, "free")
    def free(original: Callable[..., None], block: Any) -> None:
        release(block)
        original(block)


def _watch_refusals() -> None:
    """PyCUDA raises these without calling the driver."""

    def create(original: Callable[..., None], *args: Any, **keywords: Any) -> None:
        try:
            original(*args, **keywords)
        except driver.LogicError as error:
            if "explicit_context_dependent" in str(error):
                core.refused_context()
            raise

    for type_ in (driver.Stream, driver.Event, driver.DeviceMemoryPool):
        wrap(type_, "__init__")(create)

    @wrap(driver.DeviceAllocation, "free")
    def free(original: Callable[..., None], allocation: Any) -> None:
        try:
            original(allocation)
        except driver.LogicError:
            core.refused_free(int(allocation))
            raise


class _Push(NamedTuple):
    handle: int
    site: int
    code: CodeType


class _Pushes(threading.local):
    def __init__(self) -> None:
        # Each push in this thread that the program has not undone.
        self.stack: list[_Push] = []

    def undo(self, code: CodeType) -> None:
        """Of pushes of one context in a row, a pop undoes that of its own function first."""
        index = len(self.stack) - 1
        for earlier in reversed(range(len(self.stack))):
            if self.stack[earlier].handle != self.stack[-1].handle:
                break
            if self.stack[earlier].code is code:
                index = earlier
                break
        del self.stack[index : index + 1]


def _watch_context_stack() -> None:
    pushes, owner = _Pushes(), os.getpid()

    def push(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        made = original(*args, **keywords)
        with guarded("pycuda"):
            caller = sys._getframe(2).f_code  # The frame between is wrap()'s.
            pushes.stack.append(_Push((made or args[0]).handle, core.site(), caller))
        return made

    wrap(driver.Device, "make_context")(push)
    wrap(driver.Context, "push")(push)

    plain_pop = driver.Context.pop

    def pop() -> None:
        plain_pop()
        # At exit pycuda.autoinit pops whatever is on top, which may be the program's context.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("pycuda.auto"):
            pushes.undo(sys._getframe(1).f_code)

    driver.Context.pop = staticmethod(pop)

    @wrap(driver.Context, "detach")
    def detach(original: Callable[..., None], context: Any) -> None:
        original(context)
        pushes.stack[:] = [each for each in pushes.stack if each.handle != context.handle]

    # Handlers run in reverse, so this comes after pycuda.autoinit's and the program's own.
    @atexit.register
    def check_stack() -> None:
        with guarded("pycuda"):
            if pushes.stack and os.getpid() == owner and driver.Context.get_current():
                core.refused_exit(pushes.stack[-1].site)

    @wrap(threading.Thread, "_bootstrap_inner")
    def run_thread(original: Callable[..., None], thread: threading.Thread) -> None:
        run = thread.run

        # Check before anyone who joins the thread goes on.
        def run_and_check() -> None:
            try:
                run()
            finally:
                check_stack()

        vars(thread)["run"] = run_and_check
        try:
            original(thread)
        finally:
            vars(thread).pop("run", None)

"""Reports the exception of a kernel built with debug=True, on the line that raised it.

A kernel hands back only a number, and each function numbers its exceptions from 1. Numba looks that
up in the kernel's own table, which has no line for a division and nothing of a device function's.
"""

from __future__ import annotations

import ctypes
import os
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.cuda.core import callconv

from cuwhy import core
from cuwhy.adapters.numba.lowering import Line, notes_on
from cuwhy.adapters.support import guarded, wrap

_KERNEL_RAISED = re.compile(
    r"(In function .*?, file (?P<file>.*?), line (?P<line>\d+), )?"
    r"tid=\[(?P<thread>.*?)\] ctaid=\[(?P<block>.*?)\](: (?P<message>.*))?",
    re.DOTALL,
)


class _Raise(NamedTuple):
    type: str
    message: str
    line: Line | None  # None in Numba's own code.


class _LastLookup(threading.local):
    table: Any = None
    number = 0


_last = _LastLookup()


def install() -> None:
    @wrap(callconv.MinimalCallConv, "return_user_exc")
    def return_exception(
        original: Callable[..., None], convention: Any, builder: Any, *args: Any, **keywords: Any
    ) -> None:
        original(convention, builder, *args, **keywords)
        with guarded("numba"):
            _note_raise(builder, convention._get_call_helper(builder).exceptions)

    @wrap(callconv._MinimalCallHelper, "get_exception")
    def look_up(original: Callable[..., Any], table: Any, number: int) -> Any:
        _last.table, _last.number = table, number
        return original(table, number)


def _note_raise(builder: Any, exceptions: dict[int, Any]) -> None:
    number, (type_, arguments, _) = next(reversed(exceptions.items()))
    notes = notes_on(builder.function)
    line = notes.lines.get(id(builder.block.terminator)) if notes and notes.is_users else None
    raised = _Raise(getattr(type_, "__name__", ""), str(arguments[0]) if arguments else "", line)
    vars(builder.function).setdefault("_cuwhy_raises", {})[number] = raised


def _only_raise(dispatcher: Any) -> _Raise | None:
    """The one place that the last failed launch can have raised from, if there is only one."""
    candidates = {
        raised
        for kernel in dispatcher.overloads.values()
        if kernel.call_helper is _last.table
        for module in filter(None, kernel.library.modules)  # One from the disk cache has none.
        for function in module.functions
        if (raised := getattr(function, "_cuwhy_raises", {}).get(_last.number))
    }
    return candidates.pop() if len(candidates) == 1 else None


def report(dispatcher: Any, error: Exception) -> None:
    """Does nothing unless the error is one that the dispatcher's kernel raised."""
    found = _KERNEL_RAISED.fullmatch(str(error.args[0]) if error.args else "")
    if not found:
        return
    raised = _only_raise(dispatcher)
    if not (raised and raised.type and raised.line):
        line = Line(found["file"], int(found["line"])) if found["file"] else None
        raised = _Raise(type(error).__name__, found["message"] or "", line)
    # Numba lists z first.
    where = [int(n) for name in ("thread", "block") for n in reversed(found[name].split(","))]
    core.kernel_raised(
        *(word.encode() for word in (dispatcher.py_func.__name__, raised.type, raised.message)),
        raised.line and os.fsencode(raised.line.file),
        raised.line.number if raised.line else 0,
        (ctypes.c_uint32 * len(where))(*where),
    )

"""Stand-ins for a framework's launch functions, which describe the kernel's arguments on the way.

They run in C, and come back to Python only for a kind of argument that C cannot read.
src/ledger/adapter_python.h states the contract.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_int32, c_uint32, c_void_p, py_object
from types import TracebackType
from typing import Any, NamedTuple

from cuwhy import core
from cuwhy.adapters.support import guarded

# The core's words for one argument.
Words = tuple[int, ...]
UNKNOWN: Words = (core.OTHER,)


class Readable(NamedTuple):
    """For a class of arrays that C can read by a layout from `array_layouts`, unless that is 0."""

    describe: Callable[[Any], Words]
    layout: int


# A single word is the description of every value of a class.
Describer = Callable[[Any], Words] | Words | Readable
# Given a call's positional arguments and any keywords, this gives the kernel's arguments.
Picker = Callable[..., tuple[Any, ...] | None]


class Places(NamedTuple):
    """Where the kernel's arguments are among a call's positional ones."""

    holder: int | None = None  # The tuple that has them, if they are not the call's own.
    first: int = 0
    indices: Sequence[int] = ()  # With none, they are all those from `first` on.


class _Places(ctypes.Structure):
    _fields_ = (
        ("holder", c_int32),
        ("count", c_uint32),
        ("first", c_uint32),
        ("indices", ctypes.POINTER(c_int32)),
    )


_NO_HOLDER = -(1 << 31)
_LAUNCHER = (py_object, c_void_p, ctypes.POINTER(_Places), py_object, py_object)
_create_reader = core.declare_with_gil("cuwhy_reader_create", c_void_p, py_object, py_object)
_create_launcher = core.declare_with_gil("cuwhy_launcher", *_LAUNCHER)
_create_class = core.declare_with_gil("cuwhy_launcher_class", *_LAUNCHER)
_as_method = ctypes.PYFUNCTYPE(py_object, py_object)(("PyInstanceMethod_New", ctypes.pythonapi))


def _pack(places: Places | None) -> _Places | None:
    if places is None:
        return None
    holder, count = _NO_HOLDER if places.holder is None else places.holder, len(places.indices)
    return _Places(holder, count, places.first, (c_int32 * count)(*places.indices))


class _Describers(dict[type, tuple[Any, int]]):
    def __init__(self, choose: Callable[[type], Describer]) -> None:
        self._choose = choose

    def __missing__(self, type_: type) -> tuple[Any, int]:
        how = self._choose(type_)
        if isinstance(how, Readable):
            return self.setdefault(type_, how)
        return self.setdefault(type_, (how if callable(how) else how[0], 0))


class Reader:
    """Describes arguments, having chosen once for each class how to."""

    def __init__(self, adapter: str, choose: Callable[[type], Describer]) -> None:
        def report(error: Exception, traceback: TracebackType | None = None) -> None:
            with guarded(adapter):
                raise error.with_traceback(traceback)

        self._reader = _create_reader(_Describers(choose), report)
        if not self._reader:
            raise RuntimeError("this Python lacks a function of the stable ABI")

    def function(
        self, launch: Callable[..., Any], places: Places | None, pick: Picker | None = None
    ) -> Callable[..., Any]:
        """`pick` is for the calls that `places` does not fit."""
        made: Callable[..., Any] = _create_launcher(self._reader, _pack(places), pick, launch)
        return made

    def method(
        self, launch: Callable[..., Any], places: Places | None, pick: Picker | None = None
    ) -> Any:
        """The same for a class's attribute. The instance is the call's first argument."""
        return _as_method(self.function(launch, places, pick))

    def subclass(self, base: type, places: Places, pick: Picker) -> Any:
        """The same for calls of a compiled class's instances, which are not among the arguments."""
        return _create_class(self._reader, _pack(places), pick, base)

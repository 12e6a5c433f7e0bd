"""Tells the core of a launch's arguments, having chosen once for each type how to describe it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from cuwhy import core

Key = TypeVar("Key")
Value = TypeVar("Value")
# The core's words for one argument; or an array's dtype, address, shape and strides.
Description = tuple[Any, ...]
# The description itself, where it is the same for every value of a type.
Describer = Callable[[Any], Description] | Description

UNKNOWN: Description = (core.OTHER,)


class _Table(dict[Key, Value]):
    def __init__(self, work_out: Callable[[Key], Value]) -> None:
        self._work_out = work_out

    def __missing__(self, key: Key) -> Value:
        return self.setdefault(key, self._work_out(key))


_heads = _Table[Any, int](lambda dtype: core.ARRAY | core.dtype_number(dtype) << core.TYPE_SHIFT)


def create(choose: Callable[[type], Describer]) -> Callable[[tuple[Any, ...]], object]:
    """A function to call with the arguments just before a launch. It raises what describers do."""
    return core.argument_sender(_Table(choose), _heads)

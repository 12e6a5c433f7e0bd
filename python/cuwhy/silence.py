"""Keeps cuwhy's own compiles and parses from repeating the warnings of the program's."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any


class _ThreadPattern(threading.local):
    """A filter's pattern. It runs no Python, which would let the list change during a search."""

    match: Callable[[str], object] = frozenset[str]().__contains__


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Ignore this thread's warnings.

    catch_warnings() swaps the filters of every thread, and two threads that overlap in it leave
    them changed for good.
    """
    if getattr(sys.flags, "context_aware_warnings", False):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
        return
    pattern = _ThreadPattern()
    pattern.match = id
    rule = ("ignore", pattern, Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, rule)
    try:
        yield
    finally:
        del pattern.match  # Another thread may have copied the list.
        with contextlib.suppress(ValueError):
            filters.remove(rule)

"""Tells the core what it cannot read from a Numba launch's own parameters."""

from __future__ import annotations

import ctypes
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numba.cuda import dispatcher, types
from numba.cuda.args import ArgHint

from cuwhy import core
from cuwhy.adapters import arguments, cuda_core
from cuwhy.adapters.numba import raises, signatures
from cuwhy.adapters.support import guarded, report_failure, wrap

_GRID_TOO_LARGE = re.compile(
    r"The specified grid size \((\d+) \* (\d+) \* (\d+)\) exceeds the limit \((\d+)\)"
)


def install() -> None:
    call = dispatcher.CUDADispatcher.call

    # This runs at every launch, so it does without wrap()'s second call, and unpacks no arguments
    # unless it is an older release that passes more.
    @functools.wraps(call)
    def checked_call(owner: Any, args: Sequence[Any], first: Any, *rest: Any) -> Any:
        # With one explicit signature, Numba itself checks neither types nor count.
        is_sent = owner._specialized and not _fits(owner, args) and _send_if_mismatched(owner, args)
        try:
            return call(owner, args, first, *rest) if rest else call(owner, args, first)
        except Exception as error:
            with guarded("numba"):
                _explain(owner, _extents(first, *rest), error)
            raise
        finally:
            if is_sent:
                core.cancel_launch()

    dispatcher.CUDADispatcher.call = checked_call
    if hasattr(dispatcher, "launch"):
        dispatcher.launch = cuda_core.unwatched(dispatcher.launch)

    @wrap(dispatcher.ForAll, "__call__")
    def forall(original: Callable[..., Any], launch: Any, *args: Any) -> Any:
        core.next_launch((), core.GRID_BY_FORALL)
        try:
            return original(launch, *args)
        finally:
            core.cancel_launch()


def _extents(first: Any, *rest: Any) -> tuple[int, ...]:
    """Of the grid and the block. Older releases pass these themselves, and newer ones an object."""
    return (*first, *rest[0]) if rest else (*first.griddim, *first.blockdim)


def _explain(owner: Any, extents: tuple[int, ...], error: Exception) -> None:
    """Report the kinds of failed launch that never show in a driver call."""
    kernel = owner.py_func.__name__
    text = str(error.args[0]) if error.args else ""
    if isinstance(error, ValueError) and min(extents) < 1:
        core.refused_empty_launch(kernel.encode(), (ctypes.c_int64 * len(extents))(*extents))
    elif found := _GRID_TOO_LARGE.fullmatch(text):
        *grid, limit = map(int, found.groups())
        core.refused_cooperative_grid(kernel.encode(), math.prod(grid), limit)
    else:
        raises.report(owner, error)


def _fits(owner: Any, args: Sequence[Any]) -> bool:
    """Whether it is plain that the arguments are what the signature declares."""
    try:
        count, arrays = owner._cuwhy_declared
        for index, dtype, rank in arrays:
            array = args[index]
            if array.ndim != rank or (array.dtype is not dtype and array.dtype != dtype):
                return False
    except Exception:
        return False  # The first launch, too few arguments, a tuple, or another library's array.
    return len(args) == count  # type: ignore[no-any-return]


def _declared_arrays(declared: Sequence[Any]) -> list[tuple[int, Any, int | None]]:
    """The index, dtype and rank of each parameter that has arrays. Nothing fits a tuple's."""
    return [
        (index, signatures.dtype_of(type_.dtype), type_.ndim)
        if isinstance(type_, types.Array)
        else (index, None, None)
        for index, type_ in enumerate(declared)
        if isinstance(type_, types.Array | types.BaseTuple)
    ]


def _send_if_mismatched(owner: Any, args: Sequence[Any]) -> bool:
    try:
        for kernel in owner.overloads.values():
            declared = kernel.signature.args
            if not hasattr(owner, "_cuwhy_declared"):
                owner._cuwhy_declared = (len(declared), _declared_arrays(declared))
            if kernel.extensions or _fits(owner, args):
                return False
            core.next_launch([word for each in _describe_all(declared, args) for word in each])
            return True
    except Exception as error:
        report_failure("numba", error)
    return False


def _describe_all(declared: Sequence[Any], values: Sequence[Any]) -> Iterator[arguments.Words]:
    for index, value in enumerate(values):
        type_ = declared[index] if index < len(declared) else None
        if isinstance(type_, types.BaseTuple) and isinstance(value, tuple):
            yield from _describe_all(type_.types, value)
        elif isinstance(type_, types.Array):
            yield _describe_array(value.value if isinstance(value, ArgHint) else value)
        else:
            yield arguments.UNKNOWN  # Numba converts a scalar to the declared type.


def _describe_array(array: Any) -> arguments.Words:
    if isinstance(getattr(array, "dtype", None), np.dtype) and hasattr(array, "strides"):
        # The core takes the address from the launch: a host array has none until it is copied.
        return arguments.array(array, 0)
    return arguments.any_array(array)

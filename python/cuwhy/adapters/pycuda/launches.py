"""Describes the arguments of PyCUDA's launches."""

from __future__ import annotations

import functools
import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pycuda import driver

from cuwhy import core
from cuwhy.adapters import arguments, array_layouts, launchers
from cuwhy.adapters.support import guarded, wrap
from cuwhy.imports import when_imported

# Zeros mean the same in every type. This many elements are looked at to rule that out.
_SAMPLE_SIZE = 1024


class _ThreadState(threading.local):
    # The arrays of the ElementwiseKernel or ReductionKernel call in progress, by their addresses.
    arrays: dict[int, arguments.Words] | None = None


_thread = _ThreadState()


def install() -> None:
    _watch_calls()
    _watch_uploads()
    _watch_downloads()
    when_imported(
        "pycuda.elementwise", lambda module: _watch_generated(module, "ElementwiseKernel")
    )
    when_imported("pycuda.reduction", lambda module: _watch_generated(module, "ReductionKernel"))


def _describe_copied(handler: Any) -> arguments.Words:
    """In, Out or InOut."""
    host = handler.array
    try:
        address = int(handler.get_device_alloc())
    except (driver.Error, TypeError):
        return arguments.UNKNOWN  # PyCUDA is about to meet the same error, and raise it.
    if not isinstance(host, np.ndarray) or not host.flags.forc:
        return arguments.UNKNOWN
    return arguments.array(host, address)


def _describe_numpy_array(array: Any) -> arguments.Words:
    if isinstance(array.base, driver.ManagedAllocationOrStub):
        return arguments.array(array, int(array.base))
    return arguments.numpy_value(array)


def _describe_gpu_array(array: Any) -> arguments.Words:
    """An allocation's address never changes, and the core reads an attribute far more quickly than
    PyCUDA gives a number."""
    memory = array.gpudata
    address = int(memory or 0)
    if type(memory) in (driver.DeviceAllocation, driver.PooledDeviceAllocation):
        memory._cuwhy_address = address
    return arguments.array(array, address)


def _describe_allocation(allocation: Any) -> arguments.Words:
    """Raw memory has the type of the array just copied into it, until a kernel may have written."""
    words: arguments.Words = vars(allocation).pop("_cuwhy_contents", arguments.UNKNOWN)
    return words


@functools.cache
def _parse_format(format_: str) -> tuple[list[arguments.Words], list[int]]:
    """A prepared call's arguments, from a format like the struct module's, and the indices of its
    pointers, counted from the end."""
    found: list[arguments.Words | None] = []
    for digits, code in re.findall(r"(\d*)([A-Za-z?])", format_):
        count = int(digits or 1)
        if code in "bBhHiIlLqQefdFD?":
            found += [arguments.dtype_scalar(np.dtype(code))] * count
        elif code == "s":
            found.append(arguments.scalar(f"{count}-byte record", "V", count))
        elif code != "x":
            found += [None if code == "P" else arguments.UNKNOWN] * count
    pointers = [index - len(found) for index, words in enumerate(found) if words is None]
    return [words or arguments.UNKNOWN for words in found], pointers


def _describe_prepared(
    args: Sequence[Any], _keywords: object = None
) -> tuple[arguments.Words, ...] | None:
    """The kernel's arguments come last, after the function, the grid, the block and any stream."""
    declared, pointers = _parse_format(vars(args[0]).get("arg_format", ""))
    if not 0 < len(declared) < len(args) - 1:
        return None
    described, arrays = declared.copy(), _thread.arrays
    try:
        for index in pointers:
            value = args[index]
            if arrays is not None and value is not None:
                described[index] = arrays.get(int(value), arguments.UNKNOWN)
            elif type(value) is driver.DeviceAllocation:
                described[index] = _describe_allocation(value)
    except (TypeError, ValueError):
        return None  # A pointer that is no number, which PyCUDA is about to refuse.
    return tuple(described)


def _watch_calls() -> None:
    describers: dict[Any, launchers.Describer] = {
        np.generic: arguments.numpy_value,
        np.ndarray: _describe_numpy_array,
        driver.DeviceAllocation: _describe_allocation,
        driver.ArgumentHandler: _describe_copied,
    }
    gpu_array = launchers.Readable(_describe_gpu_array, array_layouts.of_pycuda())
    when_imported("pycuda.gpuarray", lambda module: describers.update({module.GPUArray: gpu_array}))
    reader = launchers.Reader("pycuda", arguments.chooser(describers, arguments.any_array))
    driver.Function.__call__ = reader.method(driver.Function.__call__, launchers.Places(first=1))

    # What it is given here are descriptions already.
    reader = launchers.Reader("pycuda", lambda _: tuple)
    for name in ("prepared_call", "prepared_timed_call", "prepared_async_call"):
        prepared = reader.method(getattr(driver.Function, name), None, _describe_prepared)
        setattr(driver.Function, name, prepared)


def _note_contents(allocation: Any, host: Any) -> None:
    if not isinstance(allocation, driver.DeviceAllocation):
        return
    notes = vars(allocation)
    notes.pop("_cuwhy_contents", None)
    is_numbers = isinstance(host, np.ndarray) and host.dtype.kind in "iufc" and host.itemsize > 1
    if is_numbers and host.nbytes == notes.get("_cuwhy_size") and host.flat[:_SAMPLE_SIZE].any():
        head = arguments.array_head(host.dtype, 1)
        notes["_cuwhy_contents"] = (head, int(allocation), host.size, host.itemsize)


def _watch_uploads() -> None:
    @wrap(driver, "mem_alloc")
    def mem_alloc(original: Callable[..., Any], size: int) -> Any:
        allocation = original(size)
        allocation._cuwhy_size, allocation._cuwhy_address = size, int(allocation)
        return allocation

    def upload(waits: bool, original: Callable[..., None], *args: Any, **keywords: Any) -> None:
        original(*args, **keywords)
        with guarded("pycuda"):
            # A GPUArray's memory may be viewed as another type. The frame between is wrap()'s.
            is_users = not sys._getframe(2).f_globals.get("__name__", "").startswith("pycuda.")
            if len(args) > 1:
                # Earlier work may still be writing memory that NumPy does not own.
                is_settled = waits or getattr(args[1], "base", None) is None
                _note_contents(args[0], args[1] if is_users and is_settled else None)

    wrap(driver, "memcpy_htod")(functools.partial(upload, True))
    wrap(driver, "memcpy_htod_async")(functools.partial(upload, False))

    @wrap(driver, "to_device")
    def to_device(original: Callable[..., Any], bf_obj: Any) -> Any:
        allocation = original(bf_obj)
        with guarded("pycuda"):
            _note_contents(allocation, bf_obj)
        return allocation


def _watch_downloads() -> None:
    def download(original: Callable[..., None], *args: Any, **keywords: Any) -> None:
        original(*args, **keywords)
        with guarded("pycuda"):
            # A GPUArray's type was checked at the launch. The frame between is wrap()'s.
            is_raw = sys._getframe(2).f_globals.get("__name__") != "pycuda.gpuarray"
            if is_raw and len(args) > 1 and isinstance(host := args[0], np.ndarray):
                core.fetched_as(int(args[1]), host.nbytes, core.dtype_number(host.dtype))

    wrap(driver, "memcpy_dtoh")(download)
    wrap(driver, "memcpy_dtoh_async")(download)


def _arrays_by_address(values: Sequence[Any]) -> dict[int, arguments.Words]:
    arrays: dict[int, arguments.Words] = {}
    for value in values:
        if getattr(value, "gpudata", None) is not None:
            words, address = arguments.any_array(value), int(value.gpudata)
            if arrays.setdefault(address, words) != words:
                arrays[address] = arguments.UNKNOWN  # Two views start here.
    return arrays


def _watch_generated(module: Any, class_name: str) -> None:
    """These pass only their arrays' addresses on to a prepared call."""
    with guarded("pycuda"):

        @wrap(getattr(module, class_name), "__call__")
        def call(original: Callable[..., Any], kernel: Any, *args: Any, **keywords: Any) -> Any:
            outer = _thread.arrays
            with guarded("pycuda"):
                _thread.arrays = _arrays_by_address(args)
            try:
                return original(kernel, *args, **keywords)
            finally:
                _thread.arrays = outer

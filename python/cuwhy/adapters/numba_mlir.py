"""numba-cuda-mlir: PTX with Python's lines, and the names and shapes of arrays.

The program's own compile is left as it is. Each kernel is compiled a second time, with lines.
"""

from __future__ import annotations

import inspect
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba_cuda_mlir
from numba_cuda_mlir import descriptor, mlir_compiler, mlir_optimization, types
from numba_cuda_mlir.numba_cuda.np import numpy_support

from cuwhy import core
from cuwhy.adapters.support import guarded, knows_version, wrap
from cuwhy.imports import when_imported
from cuwhy.silence import silenced

_FUNCTION = "cuwhy_function"  # Keys of a compile result's metadata.
_DESCRIBED = "cuwhy_described"
_SHARED_SYMBOL = re.compile(r"static_shared_memory_\d+")
_MEMREF_DATA_SLOT = 1
_NUMBERS = (types.Number, types.Boolean)


class _ThreadState(threading.local):
    is_compiling_again = False


_thread = _ThreadState()
_shared_arrays: dict[str, core.Array] = {}


def install() -> None:
    if not knows_version("numba_mlir", numba_cuda_mlir.__version__, "0.6", "1.0"):
        return

    @wrap(mlir_compiler, "compile_mlir")
    def compile_mlir(original: Callable[..., Any], pyfunc: Any, *args: Any, **keywords: Any) -> Any:
        result = original(pyfunc, *args, **keywords)
        result.metadata[_FUNCTION] = pyfunc
        return result

    # At once, since the globals that the kernel reads may change before its first launch.
    @wrap(mlir_optimization, "optimize")
    def optimize(original: Callable[..., None], result: Any) -> None:
        original(result)
        with guarded("numba_mlir"):
            is_kernel = not result.metadata["targetoptions"].get("device")
            if is_kernel and not _thread.is_compiling_again and _FUNCTION in result.metadata:
                _describe(result, result.metadata[_FUNCTION], is_cached=False)

    @wrap(descriptor.MLIRDispatcher, "_compile")
    def find_kernel(original: Callable[..., Any], owner: Any, args: Any) -> Any:
        found = original(owner, args)
        with guarded("numba_mlir"):
            for result in list(owner.overloads.values()):
                if result.metadata.get("cubin") is found[0] and _DESCRIBED not in result.metadata:
                    _describe(result, owner.py_func, is_cached=True)
        return found

    when_imported("numba_cuda_mlir.lowering.cuda", _watch_shared_arrays)


def _watch_shared_arrays(lowering: Any) -> None:
    with guarded("numba_mlir"):

        @wrap(lowering, "cuda_static_shared_memory")
        def make(original: Callable[..., None], lower: Any, target: Any, *args: Any) -> None:
            symbol = f"static_shared_memory_{lowering.shmem_id}"
            original(lower, target, *args)
            with guarded("numba_mlir"):
                name = None if target.is_temp else target.name.partition(".")[0]
                element, shape = _type_number(lower.get_numba_type(target.name).dtype), (*args[0],)
                _shared_arrays[symbol] = core.Array(name, element, len(shape), shape)


def _describe(result: Any, function: Any, *, is_cached: bool) -> None:
    def fill(image: core.Image) -> None:
        ptx = None
        with guarded("numba_mlir"):
            parameters = _parameters(function, result.signature.args)
            image.add_kernel(result.metadata["func_name"], function.__name__, parameters)
            if not is_cached or _is_current(result, function):
                ptx = _ptx(_compile_again(result, function, lineinfo=True))
                for symbol in _shared_arrays.keys() & _SHARED_SYMBOL.findall(ptx[0].decode()):
                    image.add_array(_shared_arrays[symbol], symbol=symbol)
        # The program's own PTX has no lines, but it can still be run and checked.
        for piece in ptx or _ptx(result):
            image.add_ptx(piece)

    result.metadata[_DESCRIBED] = True
    place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
    with silenced():
        core.describe_image(bytes(result.metadata["cubin"]), core.Framework.NUMBA, fill, place)


def _compile_again(result: Any, function: Any, *, lineinfo: bool) -> Any:
    options = dict(result.metadata["targetoptions"])
    if lineinfo and not options.get("debug"):
        options["lineinfo"] = True
    _thread.is_compiling_again = True
    try:
        again = mlir_compiler.compile_mlir(function, None, result.signature.args, options)
        mlir_optimization.optimize(again)
    finally:
        _thread.is_compiling_again = False
    return again


def _ptx(result: Any) -> list[bytes]:
    """The kernel's, then whatever was linked with it."""
    own, linker = result.metadata.get("ptx"), result.metadata.get("linker")
    linked = getattr(linker, "_object_codes", ())
    others = [bytes(each.code) for each in linked if each.code_type != "ltoir"]
    if not own or len(others) < len(linked):
        own = mlir_optimization.get_lto_ptx(result)
    return [own.encode(), *others]


def _is_current(cached: Any, function: Any) -> bool:
    """The disk cache does not notice a change to a global or to a function in another file."""
    old, new = (
        _SHARED_SYMBOL.sub("", _ptx(each)[0].decode())
        for each in (cached, _compile_again(cached, function, lineinfo=False))
    )
    if old != new:
        core.stale_cache(
            f"Numba's cache holds a {function.__name__} that differs from what its source "
            "compiles to now",
            "its key leaves out globals and functions in other files, so the old code runs, and is "
            "checked without source lines",
            "delete its .nbi and .nbc files, usually in __pycache__",
        )
    return old == new


def _type_number(type_: Any) -> int:
    try:
        return core.dtype_number(numpy_support.as_dtype(type_))
    except Exception:  # It has no NumPy counterpart.
        return 0


def _members(name: str, type_: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(type_, types.BaseTuple):
        for index, member in enumerate(type_):
            yield from _members(f"{name}[{index}]", member)
    else:
        yield name, type_


def _parameters(function: Any, argument_types: Sequence[Any]) -> list[core.Parameter]:
    """None of them, unless the place of each among the PTX's parameters is certain."""
    kinds, first = core.ParameterKind, 0
    found: list[core.Parameter] = []
    named = zip(inspect.signature(function).parameters, argument_types, strict=False)
    for name, type_ in (member for whole in named for member in _members(*whole)):
        if isinstance(type_, types.Array):
            element = _type_number(type_.dtype)
            found.append(
                core.Parameter(name, kinds.MEMREF, element, first, type_.ndim, type_.layout)
                if element and type_.aligned and isinstance(type_.dtype, _NUMBERS)
                else core.Parameter(name, kinds.POINTER, element, first + _MEMREF_DATA_SLOT)
            )
            first += 3 + 2 * type_.ndim
        elif isinstance(type_, types.CPointer):
            found.append(core.Parameter(name, kinds.POINTER, _type_number(type_.dtype), first))
            first += 1
        elif isinstance(type_, _NUMBERS) and not isinstance(type_, types.Literal):
            found.append(core.Parameter(name, kinds.SCALAR, _type_number(type_), first))
            first += 1
        else:
            return []
    return found

"""Gives the core the PTX and the description of each cubin that Numba is about to load."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.cuda import codegen, dispatcher
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.cudadrv import driver

from cuwhy import core
from cuwhy.adapters.numba import linking, signatures
from cuwhy.adapters.numba.checked_ir import CheckedKernel
from cuwhy.adapters.support import guarded, wrap
from cuwhy.silence import silenced

_GLOBAL_NAME = re.compile(r'(@|ModuleID = )"[^"]*"')


class _Recipe(NamedTuple):
    function: Any
    argument_types: tuple[Any, ...]
    options: dict[str, Any]


class _Loading(threading.local):
    library: Any = None


_loading = _Loading()


def install() -> None:
    @wrap(dispatcher._Kernel, "__init__")
    def compile_kernel(
        original: Callable[..., None], kernel: Any, py_func: Any, argtypes: Any, **options: Any
    ) -> None:
        original(kernel, py_func, argtypes, **options)
        with guarded("numba"):
            kernel.library._cuwhy_recipe = _Recipe(py_func, argtypes, options)

    # A kernel from the disk cache is never initialised, and first meets its function here.
    @wrap(dispatcher.CUDADispatcher, "add_overload")
    def add_overload(original: Callable[..., None], owner: Any, kernel: Any, argtypes: Any) -> None:
        with guarded("numba"):
            kernel.library._cuwhy_recipe = _Recipe(owner.py_func, argtypes, owner.targetoptions)
            if getattr(kernel, "launch_config_sensitive", False):
                kernel.library.get_cubin()  # Only now is the launch known that it was compiled for.
        original(owner, kernel, argtypes)  # From here on, other threads can launch it.

    @wrap(codegen.CUDACodeLibrary, "get_cubin")
    def get_cubin(original: Callable[..., Any], library: Any, cc: Any = None) -> Any:
        cubin = original(library, cc)
        # With a target it is for inspection, except that older releases name one in order to load.
        if cc is None or _loading.library is library:
            with guarded("numba"), silenced():
                _describe(library, bytes(cubin.code))
        return cubin

    get_function = codegen.CUDACodeLibrary.get_cufunc

    # Numba fails if two threads load one kernel at once, which the time spent in _describe() would
    # make likely. This runs at every launch, so it does without wrap()'s second call.
    @functools.wraps(get_function)
    def get_function_in_turn(library: Any) -> Any:
        if library._cufunc_cache:
            return get_function(library)
        with global_compiler_lock:
            _loading.library = library
            try:
                return get_function(library)
            finally:
                _loading.library = None

    codegen.CUDACodeLibrary.get_cufunc = get_function_in_turn

    @wrap(codegen.CUDACodeLibrary, "_link_all")
    def link_all(
        original: Callable[..., None], library: Any, linker: Any, *args: Any, **keywords: Any
    ) -> None:
        linker._cuwhy_has_library = True
        original(library, linker, *args, **keywords)

    @wrap(driver._Linker, "complete")
    def complete(original: Callable[..., Any], linker: Any) -> Any:
        cubin = original(linker)
        if not hasattr(linker, "_cuwhy_has_library"):
            with guarded("numba"), silenced():
                fill = functools.partial(_fill_from_linker, linker)
                core.describe_image(bytes(cubin.code), core.Framework.NUMBA, fill)
        return cubin


def _fill_from_linker(linker: Any, image: core.Image) -> None:
    for piece in linking.linker_inputs(linker):
        image.add_ptx(piece)


def _describe(library: Any, cubin: bytes) -> None:
    recipe: _Recipe | None = getattr(library, "_cuwhy_recipe", None)
    function = recipe and (signatures.ufunc_core(recipe.function) or recipe.function)
    is_numbas = bool(function and signatures.is_numbas(function.__code__.co_filename))
    fill = functools.partial(_fill, library, recipe)
    core.describe_image(cubin, core.Framework.NUMBA, fill, framework_code=is_numbas)


def _fill(library: Any, recipe: _Recipe | None, image: core.Image) -> None:
    ptx = None
    with guarded("numba"):
        if recipe:
            ufunc = signatures.ufunc_core(recipe.function)
            name = (ufunc or recipe.function).__name__
            parameters = signatures.parameters(recipe.function, recipe.argument_types)
            image.add_kernel(library._entry_name, name, parameters, is_ufunc=bool(ufunc))
        if checked := _checked_kernel(library, recipe):
            modules = [text.replace(checked.entry, library._entry_name) for text in checked.modules]
            ptx = linking.compile_library(library, modules)
            for symbol, array in checked.symbols.items():
                image.add_array(array.description, symbol=symbol)
            for array, number in checked.numbers.items():
                image.add_array(array.description, number=number)
    # The program's own IR has no lines, but it can still be run and checked.
    for piece in ptx or linking.compile_library(library, library.llvm_strs):
        image.add_ptx(piece)


def _checked_kernel(library: Any, recipe: _Recipe | None) -> CheckedKernel | None:
    if library._module is not None:
        return CheckedKernel(library)
    if recipe is None:
        return None
    # It came from the disk cache, as text. Compile it afresh, but use that only if it is the same:
    # the cache does not notice a change to a global or to a function in another file.
    fresh = dispatcher._Kernel(recipe.function, recipe.argument_types, **recipe.options).library
    if _essence(fresh) == _essence(library):
        return CheckedKernel(fresh)
    core.stale_cache(
        f"Numba's cache holds a {recipe.function.__name__} that differs from what its source "
        "compiles to now",
        "its key leaves out globals and functions in other files, so the old code runs, and is "
        "checked without source lines",
        "delete its .nbi and .nbc files, usually in __pycache__",
    )
    return None


def _essence(library: Any) -> set[str]:
    """Its IR, less the serial numbers in its names, which differ from one compile to the next."""
    return {
        _GLOBAL_NAME.sub(lambda name: re.sub(r"\d", "", name[0]), text)
        for text in library.llvm_strs
    }

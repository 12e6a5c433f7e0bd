"""One adapter for each framework, loaded when the program imports that framework."""

from __future__ import annotations

import os

from cuwhy.imports import expect, when_imported

# The module whose import starts an adapter, and the adapter's own name in this package.
_ADAPTERS = {
    "numba.cuda": "numba",
    "numba_cuda_mlir.cuda": "numba_mlir",
    "cuda.core": "cuda_core",
    "cuda.core.experimental": "cuda_core",
    "pycuda.driver": "pycuda",
    "cuda.bindings._internal.runtime": "bindings",
    "cuda.bindings._bindings.cyruntime": "bindings",
    "cuda.bindings.nvrtc": "compilers",
    "cupy.cuda.compiler": "compilers",
    "cupy": "cupy",
    "cupyx.jit._compile": "cupy_jit",
    "triton": "triton",
    "torch": "torch",
    "jax": "jax",
}
# An adapter patches these, and importing one of them may be what starts that adapter.
_PATCHED_LATER = ("pycuda.compiler", "pycuda.elementwise", "pycuda.reduction")
_watching: set[str] = set()


def watch_frameworks() -> None:
    for name in _PATCHED_LATER:
        expect(name)
    for trigger, adapter in _ADAPTERS.items():
        if trigger not in _watching:
            _watching.add(trigger)
            when_imported(trigger, lambda _, adapter=adapter: _start(adapter))  # type: ignore[misc]


def _start(name: str) -> None:
    import importlib

    try:
        from cuwhy.adapters.support import guarded
    except ImportError:
        return  # The process has no libcuda of ours, so there is nobody to tell anything.
    with guarded(name):
        if os.environ.get("CUWHY_BREAK"):
            importlib.import_module("cuwhy.debugger").install()
        importlib.import_module(f"{__name__}.{name}").install()

"""What every adapter needs in order to be a good guest in its framework."""

from __future__ import annotations

import atexit
import functools
import os
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cuwhy import core

_TITLES = {
    "numba": "Numba",
    "numba_mlir": "numba-cuda-mlir",
    "cuda_core": "cuda.core",
    "pycuda": "PyCUDA",
    "bindings": "cuda.bindings",
    "compilers": "NVRTC",
    "cupy": "CuPy",
    "cupy_jit": "CuPy",
    "triton": "Triton",
    "torch": "PyTorch",
    "jax": "JAX",
}


def summarize(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def report_failure(adapter: str, error: Exception) -> None:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    core.step_aside(_TITLES[adapter], f"its adapter failed at {place} with {summarize(error)}")


class _Guard:
    """A class, since a generator would cost a microsecond more."""

    def __init__(self, adapter: str) -> None:
        self._adapter = adapter

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _stack: object) -> bool | None:
        if not isinstance(error, Exception):
            return None
        report_failure(self._adapter, error)
        return True


@functools.cache
def guarded(adapter: str) -> _Guard:
    """Turn an exception in an adapter's own work into a line of the report."""
    return _Guard(adapter)


def before_leak_check(adapter: str, release: Callable[[], None]) -> None:
    """Under `--leaks`, have the framework free at exit what the program has already let go of."""
    if os.environ.get("CUWHY_LEAKS"):
        owner = os.getpid()

        @atexit.register
        def release_in_owner() -> None:
            if os.getpid() == owner:
                with guarded(adapter):
                    release()


def knows_version(adapter: str, version: str, oldest: str, first_unknown: str) -> bool:
    """Whether an adapter may start. If it may not, the report says so."""

    def numbers(text: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", text)[:2]]

    if numbers(oldest) <= numbers(version) < numbers(first_unknown):
        return True
    reason = f"its adapter knows only the versions from {oldest} to below {first_unknown}"
    core.step_aside(f"{_TITLES[adapter]} {version}", reason)
    return False


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorate a function to put it in place of `owner.name`, which becomes its first argument."""
    original = getattr(owner, name)

    def install(wrapper: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def replacement(*args: Any, **keywords: Any) -> Any:
            return wrapper(original, *args, **keywords)

        setattr(owner, name, replacement)

    return install

"""CuPy: the PTX of what it compiles, raw kernels' arguments, and the blocks of its pools."""

from __future__ import annotations

import inspect
import os
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupy.cuda import compiler

from cuwhy import core, sources, staleness
from cuwhy.adapters import arguments, array_layouts, cuda_source, launchers, pools
from cuwhy.adapters.support import before_leak_check, guarded, knows_version, wrap


class _ThreadState(threading.local):
    on_load: Callable[[bytes], None] | None = None
    watches_pool = False
    is_in_cupy = False


_MACHINERY = ("cuwhy.", "cupy.cuda.compiler")
_thread = _ThreadState()
_pool_devices: set[int] = set()


def install() -> None:
    if knows_version("cupy", cupy.__version__, "13.0", "15.0") and not cupy.cuda.runtime.is_hip:
        _watch_compiler()
        _watch_raw_kernels()
        _watch_pools()
        _watch_shortages()
        _avoid_prebuilt_scans()
        before_leak_check("cupy", _empty_pools)


def _avoid_prebuilt_scans() -> None:
    """From 14.3 on, the only PTX of CuPy's CUB routines needs a Blackwell card. Without them, CuPy
    compiles kernels of its own for the card at hand."""
    version = tuple(int(part) for part in cupy.__version__.split(".")[:2])
    if version >= (14, 3) and "CUPY_ACCELERATORS" not in os.environ and core.is_virtual():
        cupy._core.set_routine_accelerators([])


class _Module(cupy.cuda.function.Module):  # type: ignore[misc]
    """The one place that an image passes, whether it was just compiled or came from a cache."""

    def load(self, image: bytes) -> None:
        if _thread.on_load:
            with guarded("cupy"):
                _thread.on_load(image)
        super().load(image)


def _watch_compiler() -> None:
    signature = inspect.signature(compiler._compile_with_cache_cuda)
    compiler.function = types.SimpleNamespace(**{**vars(compiler.function), "Module": _Module})

    @wrap(compiler, "_compile_with_cache_cuda")
    def compile_with_cache(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        _thread.on_load = lambda image: _describe(
            image, signature.bind(*args, **keywords).arguments
        )
        try:
            return original(*args, **keywords)
        finally:
            _thread.on_load = None


def _describe(image: bytes, request: dict[str, Any]) -> None:
    cuda_source.describe_image(
        image,
        core.Framework.CUPY,
        request["source"],
        request["options"],
        lambda: _compile_ptx(request),
        generated=_is_cupys(request["source"]),
        cache=_cache(request),
    )


def _cache(request: dict[str, Any]) -> staleness.Cache | None:
    if compiler._is_cudadevrt_needed(request["options"]):
        return None  # The entry has been linked, and so differs from any compiler's output.
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    return staleness.Cache("CuPy", folder, lambda: _compile_image(request))


def _options(request: dict[str, Any]) -> tuple[str, ...]:
    """From 14.3 on, CuPy adds the folders of headers only as it compiles."""
    options: tuple[str, ...] = request["options"]
    if request.get("use_toolkit_headers"):
        options = compiler._core.add_runtime_include_dirs(options)
    if request.get("use_bundled_headers"):
        options = compiler._core.add_cupy_include_dirs(options)
    return (*options, "-ftz=true")


def _compile_image(request: dict[str, Any]) -> bytes:
    source, arch = request["source"], request["arch"] or compiler._get_arch()
    options = _options(request)
    if compiler._get_bool_env_variable("CUPY_CUDA_COMPILE_WITH_DEBUG", False):
        options += ("--device-debug", "--generate-line-info")
    if request.get("backend") == "nvcc":
        return bytes(compiler.compile_using_nvcc(source, options, arch, code_type="cubin"))
    image, _ = compiler.compile_using_nvrtc(
        source,
        options,
        arch,
        name_expressions=request.get("name_expressions"),
        jitify=bool(request.get("jitify") or "-DCUPY_USE_JITIFY" in options),
    )
    return bytes(image)


def _is_cupys(source: str) -> bool:
    """Whether CuPy wrote the source, apart from any of it that is found in the user's files."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_MACHINERY):
        frame = frame.f_back
    if _thread.is_in_cupy or frame.f_globals.get("__name__", "").startswith(("cupy.", "cupyx.")):
        return True
    return "cupy/carray.cuh" in source and not sources.names_kernel_of(source)


def _compile_ptx(request: dict[str, Any]) -> bytes:
    """Compile as CuPy does, with the options that it adds itself, but stop at PTX."""
    source, name = request["source"], cuda_source.COMPILED_NAME
    arch = request["arch"] or compiler._get_arch()
    options = (*_options(request), "-lineinfo")
    if request.get("backend") == "nvcc":
        ptx = compiler.compile_using_nvcc(source, options, arch, name, code_type="ptx")
        return ptx if isinstance(ptx, bytes) else str(ptx).encode()
    options += (f"-arch=compute_{arch}",)
    headers = include_names = ()
    if request.get("jitify") or "-DCUPY_USE_JITIFY" in options:
        options, headers, include_names = compiler._jitify_prep(source, options, name)
    else:
        options += ("--device-as-default-execution-space",)
    expressions = request.get("name_expressions")
    program = compiler._NVRTCProgram(source, name, headers, include_names, expressions, "ptx")
    return bytes(program.compile(options)[0])


def _describe_array(array: Any) -> arguments.Words:
    return arguments.array(array, array.data.ptr)


def _pick_arguments(args: Any, keywords: dict[str, Any] | None = None) -> tuple[Any, ...] | None:
    """They may come by keyword, and in newer releases as a list."""
    values = args[2] if len(args) > 2 else (keywords or {}).get("args")
    return tuple(values) if isinstance(values, tuple | list) else None


def _watch_raw_kernels() -> None:
    """RawKernel and RawModule are compiled types that cannot be patched, so subclass them."""
    describers: dict[Any, launchers.Describer] = {
        cupy.ndarray: launchers.Readable(_describe_array, array_layouts.of_cupy(cupy)),
        (np.generic, np.ndarray): arguments.numpy_value,
        bool: arguments.scalar("Python bool", "b", 1),
        int: arguments.scalar("Python int", "i", 8),
        float: arguments.scalar("Python float", "f", 8),
        complex: arguments.scalar("Python complex", "c", 16),
    }
    reader = launchers.Reader("cupy", arguments.chooser(describers, arguments.UNKNOWN))
    launcher = reader.subclass(cupy.RawKernel, launchers.Places(holder=2), _pick_arguments)

    class RawKernel(launcher):  # type: ignore[misc, valid-type]
        __doc__, __module__, __qualname__ = cupy.RawKernel.__doc__, "cupy", "RawKernel"

    class RawModule(cupy.RawModule):  # type: ignore[misc]
        __doc__, __module__, __qualname__ = cupy.RawModule.__doc__, "cupy", "RawModule"

        def get_function(self, name: str) -> Any:
            # CuPy's compiled code leaves no frame, so the nearest one then does not name this.
            _thread.is_in_cupy = "get_function" not in sys._getframe(1).f_code.co_names
            try:
                kernel = super().get_function(name)
            finally:
                _thread.is_in_cupy = False
            with guarded("cupy"):
                watched = RawKernel.__new__(RawKernel)
                watched.__setstate__(kernel.__getstate__())
                return watched
            return kernel

    cupy.RawKernel, cupy.RawModule = RawKernel, RawModule


class _PoolHook(cupy.cuda.MemoryHook):  # type: ignore[misc]
    name = "cuwhy"
    malloc_postprocess, free_preprocess = pools.allocate, pools.free
    malloc_preprocess = free_postprocess = pools.ignore

    def alloc_preprocess(self, device_id: int, **_: int) -> None:
        _pool_devices.add(device_id)


def _watch_pool_in_this_thread() -> None:
    if not _thread.watches_pool:
        _thread.watches_pool = True
        with guarded("cupy"):
            _PoolHook().__enter__()


def _watch_pools() -> None:
    """CuPy keeps hooks for each thread, and a thread without ours would reuse blocks unseen."""
    _watch_pool_in_this_thread()

    @wrap(threading.Thread, "_bootstrap_inner")
    def start_thread(original: Callable[..., None], thread: threading.Thread) -> None:
        _watch_pool_in_this_thread()
        original(thread)

    if threading.active_count() > 1:
        allocate = cupy.cuda.get_allocator()

        def allocate_in_older_thread(size: int) -> Any:
            _watch_pool_in_this_thread()
            return allocate(size)

        cupy.cuda.set_allocator(allocate_in_older_thread)


def _watch_shortages() -> None:
    """A pool that reaches its own limit makes no call that fails."""
    error_type = cupy.cuda.memory.OutOfMemoryError
    original = error_type.__init__

    def create(error: Any, size: int, total: int, limit: int = 0) -> None:
        original(error, size, total, limit)
        with guarded("cupy"):
            if _pool_devices or limit:  # Otherwise it has come from another process.
                device, most = cupy.cuda.get_device_id(), limit or (1 << 64) - 1
                core.pool_exhausted(core.Framework.CUPY, device, size, most, None, 0)

    error_type.__init__ = create


def _empty_pools() -> None:
    if _pool_devices:
        cupy.get_default_pinned_memory_pool().free_all_blocks()
    for number in _pool_devices:
        with cupy.cuda.Device(number):
            cupy.get_default_memory_pool().free_all_blocks()

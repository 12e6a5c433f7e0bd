"""Threads that first use the same kernel at once. The argument names a scenario."""

import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

THREADS = 3
SOURCE = """
extern "C" __global__ void fill(%s *cells) {
    cells[threadIdx.x] = 0;
}
"""


def together(work):
    start = threading.Barrier(THREADS)

    def run(number):
        start.wait()
        work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(run, range(THREADS)))


def cupy():
    import cupy as cp
    import cupyx  # noqa: F401 - CuPy would import it later, and with it SciPy, which adds a filter.

    x = cp.arange(100, dtype="f")
    filters = list(warnings.filters)

    def work(number):
        assert float((x * number + 1)[::-1].copy()[0]) == 99 * number + 1

    together(work)
    assert warnings.filters == filters


def numba():
    from numba import config, cuda

    config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    cuda.current_context()  # Numba's own start is not safe across threads.

    # A kernel from the disk cache is loaded at its first launch, outside Numba's lock.
    @cuda.jit(cache=True)
    def count(cells):
        cells[cuda.grid(1)] += 1

    def work(_):
        cells = cuda.to_device(np.zeros(8, np.int32))
        count[1, 8](cells)
        assert cells.copy_to_host().sum() == 8

    together(work)


def pycuda():
    """Two of the threads have one source. The third's differs, but compiles to the same bytes."""
    from pycuda import compiler, driver, gpuarray
    from pycuda.autoprimaryctx import context

    compiled = threading.Barrier(THREADS)

    def work(number):
        name, dtype = ("int", np.int32) if number else ("float", np.float32)
        context.push()
        try:
            image = compiler.compile(SOURCE % name)
            compiled.wait()
            cells = gpuarray.to_gpu(np.ones(8, dtype))
            module = driver.module_from_buffer(image)
            module.get_function("fill")(cells, block=(8, 1, 1))
            assert not cells.get().any()
            del cells, module
        finally:
            driver.Context.pop()

    together(work)


def pycuda_pool():
    """A weak reference's callback runs when another thread could first get the block."""
    import pycuda.autoprimaryctx
    from pycuda import compiler, tools

    fill = compiler.SourceModule(SOURCE % "int").get_function("fill")
    pool, taken = tools.DeviceMemoryPool(), []
    block = pool.allocate(32)
    address = int(block)
    weakref.finalize(block, lambda: taken.append(pool.allocate(32)))
    del block
    assert int(taken[0]) == address
    fill(np.intp(address), block=(8, 1, 1))
    pycuda.autoprimaryctx.context.synchronize()


globals()[sys.argv[1]]()
print("ok")

"""Times the host's part of a launch from each Python framework: launches.py REPEATS.

Each kernel takes three arrays and a count, and indexes by loaded values, so that it is rewritten.
"""

import importlib.util
import statistics
import sys
import time

import numpy as np

REPEATS = int(sys.argv[1])
BATCH = 200  # Too few to fill the driver's queue.
COUNT = 32
SOURCE = """
extern "C" __global__ void gather(float *out, const float *values, const int *index, int count) {
    if (threadIdx.x < count)
        out[threadIdx.x] = values[index[threadIdx.x]];
}
"""
HOST = np.zeros(COUNT, np.float32), np.ones(COUNT, np.float32), np.arange(COUNT, dtype=np.int32)


def measure(framework, launch, wait):
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        for _ in range(BATCH):
            launch()
        times.append(time.perf_counter() - start)
        wait()
    print(f"launch from {framework}\t{statistics.median(times) / BATCH * 1e6:.3f}\t-")


def from_numba():
    from numba import cuda

    @cuda.jit
    def gather(out, values, index, count):
        if cuda.threadIdx.x < count:
            out[cuda.threadIdx.x] = values[index[cuda.threadIdx.x]]

    arguments = (*map(cuda.to_device, HOST), COUNT)
    measure("Numba", lambda: gather[1, COUNT](*arguments), cuda.synchronize)


def from_cupy():
    import cupy

    gather = cupy.RawKernel(SOURCE, "gather")
    arguments = (*map(cupy.asarray, HOST), np.int32(COUNT))
    measure("CuPy", lambda: gather((1,), (COUNT,), arguments), cupy.cuda.Device().synchronize)


def from_pycuda():
    from pycuda import autoprimaryctx, compiler, gpuarray

    gather = compiler.SourceModule(SOURCE, no_extern_c=True).get_function("gather")
    arguments = (*map(gpuarray.to_gpu, HOST), np.int32(COUNT))
    wait = autoprimaryctx.context.synchronize
    measure("PyCUDA", lambda: gather(*arguments, block=(COUNT, 1, 1)), wait)


def from_triton():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def gather(out, values, index, count, BLOCK: tl.constexpr):
        lanes = tl.arange(0, BLOCK)
        inside = lanes < count
        found = tl.load(values + tl.load(index + lanes, mask=inside), mask=inside)
        tl.store(out + lanes, found, mask=inside)

    arguments = (*(torch.from_numpy(array).cuda() for array in HOST), COUNT, COUNT)
    measure("Triton", lambda: gather[(1,)](*arguments), torch.cuda.synchronize)


for launcher in (from_numba, from_cupy, from_pycuda, from_triton):
    if importlib.util.find_spec(launcher.__name__.removeprefix("from_")):
        launcher()

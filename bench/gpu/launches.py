"""Times the host's part of a launch from each Python framework, in rounds.

Each kernel takes three arrays and a count, and indexes by loaded values, so that it is rewritten.
It is launched with the same arguments, and with a count that differs from the last launch's.
"""

import importlib.util

import numpy as np
from rounds import seconds, serve

BATCH = 200  # Too few to fill the driver's queue.
COUNT = 32
SOURCE = """
extern "C" __global__ void gather(float *out, const float *values, const int *index, int count) {
    if (threadIdx.x < count)
        out[threadIdx.x] = values[index[threadIdx.x]];
}
"""
HOST = np.zeros(COUNT, np.float32), np.ones(COUNT, np.float32), np.arange(COUNT, dtype=np.int32)


def in_batches(launch, wait, counts):
    def batch():
        for count in counts:
            launch(count)

    def timed():
        wait()
        return seconds(batch) / BATCH

    return timed, 5


def from_numba():
    from numba import cuda

    @cuda.jit
    def gather(out, values, index, count):
        if cuda.threadIdx.x < count:
            out[cuda.threadIdx.x] = values[index[cuda.threadIdx.x]]

    arrays = tuple(map(cuda.to_device, HOST))
    return lambda count: gather[1, COUNT](*arrays, count), cuda.synchronize, int


def from_cupy():
    import cupy

    gather = cupy.RawKernel(SOURCE, "gather")
    arrays = tuple(map(cupy.asarray, HOST))
    wait = cupy.cuda.Device().synchronize
    return lambda count: gather((1,), (COUNT,), (*arrays, count)), wait, np.int32


def from_pycuda():
    from pycuda import autoprimaryctx, compiler, gpuarray

    gather = compiler.SourceModule(SOURCE, no_extern_c=True).get_function("gather")
    arrays = tuple(map(gpuarray.to_gpu, HOST))
    wait = autoprimaryctx.context.synchronize
    return lambda count: gather(*arrays, count, block=(COUNT, 1, 1)), wait, np.int32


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

    arrays = tuple(torch.from_numpy(array).cuda() for array in HOST)
    return lambda count: gather[(1,)](*arrays, count, COUNT), torch.cuda.synchronize, int


FRAMEWORKS = {"Numba": from_numba, "CuPy": from_cupy, "PyCUDA": from_pycuda, "Triton": from_triton}
jobs = {}
for name, prepare in FRAMEWORKS.items():
    if importlib.util.find_spec(name.lower()):
        launch, wait, count_type = prepare()
        changing = [count_type(17 + i % 15) for i in range(BATCH)]
        jobs[f"launch from {name}"] = in_batches(launch, wait, [count_type(COUNT)] * BATCH)
        jobs[f"launch from {name}, changing"] = in_batches(launch, wait, changing)
serve(jobs)

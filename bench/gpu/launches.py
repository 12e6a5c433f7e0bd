"""Times the host's part of a launch from each Python framework, in rounds.

Each kernel takes three arrays and a count, and indexes by loaded values, so that it is rewritten.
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


def in_batches(launch, wait):
    def batch():
        for _ in range(BATCH):
            launch()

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

    arguments = (*map(cuda.to_device, HOST), COUNT)
    return in_batches(lambda: gather[1, COUNT](*arguments), cuda.synchronize)


def from_cupy():
    import cupy

    gather = cupy.RawKernel(SOURCE, "gather")
    arguments = (*map(cupy.asarray, HOST), np.int32(COUNT))
    return in_batches(lambda: gather((1,), (COUNT,), arguments), cupy.cuda.Device().synchronize)


def from_pycuda():
    from pycuda import autoprimaryctx, compiler, gpuarray

    gather = compiler.SourceModule(SOURCE, no_extern_c=True).get_function("gather")
    arguments = (*map(gpuarray.to_gpu, HOST), np.int32(COUNT))
    wait = autoprimaryctx.context.synchronize
    return in_batches(lambda: gather(*arguments, block=(COUNT, 1, 1)), wait)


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
    return in_batches(lambda: gather[(1,)](*arguments), torch.cuda.synchronize)


FRAMEWORKS = {"Numba": from_numba, "CuPy": from_cupy, "PyCUDA": from_pycuda, "Triton": from_triton}
serve(
    {
        f"launch from {name}": prepare()
        for name, prepare in FRAMEWORKS.items()
        if importlib.util.find_spec(name.lower())
    }
)

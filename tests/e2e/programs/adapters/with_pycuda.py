import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import driver, gpuarray, tools
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
from scenarios import adapter_calls, main, scenario

TYPE = "float"
MODULE = SourceModule(
    f"""
    __global__ void scale({TYPE} *x, {TYPE} factor) {{
        x[threadIdx.x] *= factor;  // BLAME view
    }}
    __global__ void clear(int *cells) {{
        cells[threadIdx.x] = 0;  // BLAME pool_block
    }}""",
    options=["-O2"],
)
scale = MODULE.get_function("scale")
TWO = np.float32(2)
POOL = tools.DeviceMemoryPool()


@scenario
def view(faulty):
    x = gpuarray.to_gpu(np.ones(16, np.float32))
    scale(x[4:8], TWO, block=(4 + faulty, 1, 1))
    assert x.get().sum() == 20


def pooled(count):
    block = POOL.allocate(4 * count)
    driver.memset_d32(block, 0, count)
    return block


@scenario
def pool_block(faulty):
    MODULE.get_function("clear")(pooled(129), block=(129 + faulty, 1, 1))


@scenario
def freed_block(faulty):
    block = pooled(1000)
    address = np.uintp(int(block))
    if faulty:
        del block
    scale(address, TWO, block=(8, 1, 1))


@scenario
def dtype(faulty):
    host = np.ones(4, np.float64 if faulty else np.float32)
    scale(driver.InOut(host), TWO, block=(4, 1, 1))  # BLAME dtype
    assert host.tolist() == [2] * 4


@scenario
def rebound(faulty):
    mark = SourceModule("__global__ void mark(float *y) { y[threadIdx.x] = 1; }").get_function(
        "mark"
    )
    y = gpuarray.empty(12, np.float32, POOL.allocate)
    for length in (12, 12, 12 - faulty):
        y.gpudata, y.shape = POOL.allocate(400), (length,)
        mark(y, block=(12, 1, 1))


@scenario
def without_python(_):
    x = gpuarray.to_gpu(np.ones(8, np.float32))
    for array in (x, x[4:]):
        assert adapter_calls(lambda array=array: scale(array, TWO, block=(4, 1, 1))) == []


@scenario
def prepared(faulty):
    x = gpuarray.to_gpu(np.ones(4, np.float32))
    scale.prepare("Pi" if faulty else "Pf")
    scale.prepared_call((1, 1), (4, 1, 1), x.gpudata, 2)  # BLAME prepared
    assert x.get().tolist() == [2] * 4


@scenario
def uploaded(faulty):
    host = np.ones(4, np.float64 if faulty else np.float32)
    device = driver.mem_alloc(host.nbytes)
    driver.memcpy_htod(device, host)
    scale(device, TWO, block=(4, 1, 1))  # BLAME uploaded
    scale(driver.to_device(np.zeros(4, np.int64)), TWO, block=(4, 1, 1))


@scenario
def elementwise(faulty):
    double = ElementwiseKernel("float *cells", "cells[i] *= 2", "double_cells")
    double(gpuarray.to_gpu(np.ones(4, np.int32 if faulty else np.float32)))  # BLAME elementwise


main()

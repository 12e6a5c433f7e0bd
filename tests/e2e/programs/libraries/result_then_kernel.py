"""A kernel reads what a library wrote: all of an array, or with `half` only that much of it."""

import ctypes
import sys

import cupy as cp

library, handle = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
double = cp.RawKernel(
    'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }', "twice"
)
if "unpooled" in sys.argv:
    cp.cuda.set_allocator(None)
source = cp.zeros(64, "f")
library.cublasCreate_v2(ctypes.byref(handle))
result = cp.empty(64, "f")
addresses = [ctypes.c_void_p(each.data.ptr) for each in (source, result)]
library.cublasScopy_v2(handle, 32 if "half" in sys.argv else 64, addresses[0], 1, addresses[1], 1)
double((1,), (64,), (result,))
result.get()
print("ok")

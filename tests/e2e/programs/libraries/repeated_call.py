"""Repeats a sound call, and then changes what the last argument names."""

import ctypes
import sys
from ctypes import byref, c_float, c_void_p

driver, blas, change = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(sys.argv[1]), sys.argv[2]
context, handle, array, factor = c_void_p(), c_void_p(), c_void_p(), c_float(2)
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemAlloc_v2(byref(array), 256)
blas.cublasCreate_v2(byref(handle))
for is_last in [False] * 5 + [True]:
    if is_last and change == "memory":
        driver.cuMemFree_v2(array)
    blas.cublasSetPointerMode_v2(handle, is_last and change == "mode")
    count = 64 + (is_last and change == "count")
    blas.cublasSscal_v2(handle, count, byref(factor), array, 1)  # BLAME
print("ok")

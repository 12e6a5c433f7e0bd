"""Copies as many elements as the last argument says, after a library has often copied too many."""

import ctypes
import sys
from ctypes import byref, c_void_p

driver = ctypes.CDLL("libcuda.so.1")
blas, stock = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), ctypes.CDLL(sys.argv[2])
context, handle, source, target = (c_void_p() for _ in range(4))
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemAlloc_v2(byref(source), 256)
driver.cuMemAlloc_v2(byref(target), 512)
blas.cublasCreate_v2(byref(handle))
stock.copy_often.restype = c_void_p
bound = stock.copy_often(handle, 65, source)
print("relayed" if bound == ctypes.cast(blas.cublasScopy_v2, c_void_p).value else "direct")
blas.cublasScopy_v2(handle, int(sys.argv[3]), source, 1, target, 1)  # BLAME

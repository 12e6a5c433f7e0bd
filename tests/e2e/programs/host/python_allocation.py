"""A thread allocates, and the module copies too much. Needs only ctypes, so any Python runs it."""

import ctypes
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context, buffer = ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)


def allocate():
    cuda.cuCtxSetCurrent(context)
    cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(400))  # BLAME allocation


thread = threading.Thread(target=allocate)
thread.start()
thread.join()
cuda.cuCtxSetCurrent(context)
cuda.cuMemcpyHtoD_v2(buffer, bytes(800), ctypes.c_size_t(800))  # BLAME copy

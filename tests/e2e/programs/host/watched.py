"""Turns cuwhy on without a preload, and saves managed memory that it has not waited for."""

import ctypes
import faulthandler
import signal
import sys

import cuwhy

cuwhy.enable("--device", "virtual")
import numpy as np  # Its libraries must be loaded after ours.

faulthandler.enable()
driver = ctypes.CDLL("libcuda.so.1")
context, address, size = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(1 << 16)
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemAllocManaged(ctypes.byref(address), size, 1)
values = np.frombuffer((ctypes.c_char * size.value).from_address(address.value), np.uint8)

with open(sys.argv[1], "wb", buffering=0) as file:
    driver.cuMemsetD8Async(address, 1, size, None)
    file.write(values)
    driver.cuMemsetD8Async(address, 2, size, None)
    values.tofile(file)
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGSEGV})
driver.cuMemsetD8Async(address, 3, size, None)
print(values[0], signal.pthread_sigmask(signal.SIG_BLOCK, ()) == {signal.SIGSEGV})

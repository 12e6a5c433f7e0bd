"""A user's tests that allocate from one line, the first of them too much."""

import ctypes

import pytest


@pytest.mark.parametrize("size", [1 << 44, 64])
def test_allocation(size):
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    cuda.cuCtxSetCurrent(context)
    cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))

"""A user's test whose cases all race on the same two lines, but for one."""

import ctypes

import pytest


@pytest.mark.parametrize("shared", [8, 16, 0, 24])
def test_fills(shared):
    cuda, context, start = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    first, second = ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(start), ctypes.c_size_t(64)) == 0
    for stream in (first, second):
        assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    cuda.cuMemsetD8Async(start, 1, ctypes.c_size_t(64), first)
    cuda.cuMemsetD8Async(start, 2, ctypes.c_size_t(shared), second)
    assert cuda.cuCtxSynchronize() == 0

"""Subtests, and a fault that leaves the context unusable for the tests after it."""

import ctypes
import unittest

import pytest

PTX = b""".version 8.0
.target sm_75
.address_size 64
.visible .entry poke() { .reg .u64 %a; mov.u64 %a, 8; st.global.u32 [%a], 1; ret; }
"""
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0


def free(times):
    address = ctypes.c_uint64()
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(64)) == 0
    for _ in range(times):
        driver.cuMemFree_v2(address)  # BLAME free


def test_subtests(subtests):
    for times in (1, 2, 1):
        with subtests.test(times=times):
            free(times)


@pytest.mark.cuwhy_expect("invalid-free")
def test_subtests_expected(subtests):
    for times in (1, 2):
        with subtests.test(times=times):
            free(times)


class TestUnittest(unittest.TestCase):
    def test_subtests(self):
        for times in (1, 3, 1):
            with self.subTest(times=times):
                free(times)


def test_sticky_unrelated():
    pytest.fail("for its own reasons")


def test_sticky_cause():
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), PTX)
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"poke")
    driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    driver.cuCtxSynchronize()


def test_sticky_victim():
    free(1)

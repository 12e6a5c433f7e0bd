"""A user's tests, for `pytest --cuwhy` to judge."""

import ctypes
import unittest

import pytest


@pytest.fixture(scope="module")
def cuda():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return driver


def free(cuda, times):
    address = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(64))
    for _ in range(times):
        cuda.cuMemFree_v2(address)


def test_faulty(cuda):
    free(cuda, 2)


def test_corrected(cuda):
    free(cuda, 1)


def test_same_fault_again(cuda):
    free(cuda, 2)


@pytest.mark.cuwhy_expect("invalid-free", match="already")
def test_expected(cuda):
    free(cuda, 2)


@pytest.mark.cuwhy_expect("invalid-free")
def test_expected_in_vain(cuda):
    free(cuda, 1)


@pytest.mark.cuwhy_expect("invalid-free")
def test_expected_but_skipped():
    pytest.skip("it cannot run here")


@pytest.mark.parametrize("size", [100, 200])
def test_own_numbers(cuda, size):
    address = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    cuda.cuMemcpyHtoD_v2(address, bytes(999), ctypes.c_size_t(999))


def use_what_the_virtual_gpu_lacks():
    ctypes.CDLL("libcuda.so.1").cuInit(0)
    status = ctypes.CDLL("libcuda.so.1").cuGraphicsUnregisterResource(None)
    assert status != 801


@pytest.fixture(scope="module")
def lacking(cuda):
    use_what_the_virtual_gpu_lacks()


@pytest.mark.parametrize("time", [1, 2])
def test_lack_in_fixture(lacking, time):
    pass


@pytest.mark.parametrize("time", [1, 2])
def test_lack(cuda, time):
    use_what_the_virtual_gpu_lacks()


def test_lack_beside_an_error(cuda):
    free(cuda, 2)
    use_what_the_virtual_gpu_lacks()


class TestLackInUnittest(unittest.TestCase):
    def test_lack_in_method(self):
        use_what_the_virtual_gpu_lacks()

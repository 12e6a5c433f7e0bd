"""A user's tests whose errors fail no test. Each is chosen with -k."""

import atexit
import ctypes
import os
import subprocess
import sys
import unittest

import pytest

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()


def free(times=2):
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    address = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(64))
    for _ in range(times):
        cuda.cuMemFree_v2(address)


def is_first_attempt():
    try:
        os.mkdir("attempted")
    except FileExistsError:
        return False
    return True


if "IN_COLLECTION" in os.environ:
    free()
    pytest.skip("after the error", allow_module_level=True)


@pytest.fixture
def torn_down():
    yield
    free()


@pytest.mark.xfail
def test_xfail_that_fails():
    free()
    raise AssertionError


@pytest.mark.xfail
def test_xfail_teardown(torn_down):
    pass


def test_xfail_by_call():
    free()
    pytest.xfail("after the error")


class TestUnittest(unittest.TestCase):
    @unittest.expectedFailure
    def test_xfail_in_unittest(self):
        free()
        self.fail()


def test_skipped():
    free()
    pytest.skip("after the error")


@pytest.mark.flaky(reruns=1)
def test_rerun():
    free(2 if is_first_attempt() else 1)


@pytest.mark.flaky(reruns=1)
def test_crash():
    if is_first_attempt():
        free()
        os._exit(1)


def test_cut_short(torn_down):
    pytest.exit("enough", returncode=0)


def test_late_cleanup(request):
    request.config.add_cleanup(free)


def test_late_handler():
    atexit.register(free)


def test_late_child():
    atexit.register(subprocess.run, [sys.executable, "-c", "import test_sample as t; t.free()"])


class Buffer:
    def __del__(self):
        free()


def test_late_destructor():
    main = sys.modules["__main__"]
    main.buffer = Buffer()
    main.unclosed = open("unclosed", "w")  # noqa: SIM115
    main.unclosed.write("flushed")


@pytest.mark.xfail
@pytest.mark.cuwhy_expect("invalid-free")
def test_harmless_expected():
    atexit.register(free, 1)
    free()
    raise AssertionError


@pytest.mark.xfail
def test_harmless_failed_call():
    free(1)
    assert cuda.cuCtxSetLimit(999, ctypes.c_size_t(1)) == 0

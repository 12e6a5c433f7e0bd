"""Mistakes in calls from the host: copies, frees, contexts, memory, and crashes on it."""

import signal
import sys

import pytest
from harness import words

DRIVER = {
    "too-long": ("invalid-copy", "cuMemcpyHtoD writes 2048 bytes.*only 1024 bytes.*2 times"),
    "too-long-from-offset": ("invalid-copy", "only 1000 bytes left.*starts 24 bytes into"),
    "fill-counts-bytes": ("invalid-copy", "4096 bytes.*4 times.*counts elements.*fill at most"),
    "starts-past-end": ("invalid-copy", "starts past the end.*2400 bytes from the start"),
    "wild": ("invalid-copy", "0x1234560, is in no allocation"),
    "null-host": ("invalid-copy", "destination is a null pointer.*host buffer"),
    "short-host": ("invalid-copy", "past the end of its host buffer"),
    "pitch": ("invalid-copy", "rows of 64 bytes, but its source's pitch is only 16"),
    "copy-after-free": ("use-after-free", r"reads memory that has been freed.*freed at \S+\.c:\d+"),
    "twice": ("invalid-free", r"already been freed.*allocated at \S+\.c:\d+.*freed at"),
    "interior": ("invalid-free", "interior pointer, 16 bytes into"),
    "device-as-pinned": ("invalid-free", "cuMemFreeHost is given device memory.*use cuMemFree$"),
    "malloc-as-device": ("invalid-free", r"host memory \(the heap\).*free or delete"),
    "device-as-malloc": ("invalid-free", "free or delete is given device memory.*use cuMemFree"),
    "host-read": ("host-access", r"byte 8 of 1024 bytes.*2\.5, 3\.5, 4\.5, 5\.5 as float32"),
    "own-handler": ("host-access", "host code (writes|touches) device memory"),
    "pinned-after-free": ("use-after-free", "pinned host memory that has been freed"),
    "thread": ("context", "this thread has none.*the main thread.*cuCtxSetCurrent"),
    "popped": ("context", "not current now"),
    "destroyed": ("context", r"has been destroyed.*cuCtxDestroy at \S+\.c:\d+"),
    "foreign-event": ("context", "an event from another context"),
    "foreign-kernel": ("context", "a kernel from another context.*never ran.*cuCtxSetCurrent"),
    "destroyed-stream": ("use-after-free", "a stream that has already been destroyed"),
    "not-started": ("context", r"before it has been started.*cuInit\(0\)"),
    "fork": ("context", "forked after CUDA had started.*fork before"),
    "hoarding": ("out-of-memory", "has only .* free.*holds .* in 10 allocations.*with cuMemFree"),
    "negative-size": ("out-of-memory", "the size is -4096"),
    "array-too-large": ("out-of-memory", "cuArray3DCreate asks for"),
    "capture-default": ("api-error", "legacy default stream cannot be captured"),
    "unrecorded": ("api-error", "end event.*never recorded"),
    "old-allocation": ("api-error", "^cuMemAlloc is the old 32-bit.*symbol cuMemAlloc_v2,"),
    "old-copy": ("api-error", "^cuMemcpyHtoD is the old 32-bit.*symbol cuMemcpyHtoD_v2,"),
    "old-question": ("api-error", "old 32-bit.*symbol cuMemGetAddressRange_v2,"),
    "old-context": ("api-error", "old 32-bit.*symbol cuCtxCreate_v2,"),
    "old-with-no-context": ("api-error", "old 32-bit.*symbol cuMemFree_v2,"),
}

RUNTIME = {
    "swapped": ("invalid-copy", "are swapped.*use cudaMemcpyDeviceToHost"),
    "direction": ("invalid-copy", "destination is host memory.*use cudaMemcpyDeviceToHost"),
    "address-of": ("invalid-copy", "address of a device pointer.*without &"),
    "lost": ("invalid-copy", "null pointer.*100 bytes.*may have been lost.*by reference"),
    "fill-host": ("invalid-copy", "cudaMemset's destination is host memory.*use memset"),
    "array": ("invalid-copy", "needs 64 bytes of each row.*only 16.*width counts elements"),
    "async-free": ("use-after-free", "writes memory that has been freed"),
    "reset": ("context", "cudaDeviceReset at .* destroyed its context"),
    "pinned-as-device": ("invalid-free", "pinned host memory.*use cudaFreeHost"),
    "variable": ("invalid-free", "device variable table"),
    "host-memcpy": ("host-access", "device memory.*cudaMemcpy"),
    "nested": ("host-access", "device memory.*needs a host address"),
    "too-much": ("out-of-memory", r"cudaMalloc asks for \d+ bytes \(4 TiB\).*whole device"),
}


@pytest.fixture(scope="module")
def driver(cc):
    return cc("host/driver_calls.c")


@pytest.fixture(scope="module")
def runtime(nvcc):
    return nvcc("host/runtime_calls.cu")


@pytest.mark.parametrize("scenario", DRIVER)
def test_driver_api(cuwhy, driver, scenario):
    kind, says = DRIVER[scenario]
    cuwhy.run(driver, scenario).assert_finding(kind, blame=scenario, says=says)
    cuwhy.run(driver, scenario, "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", RUNTIME)
def test_runtime_api(cuwhy, runtime, scenario):
    kind, says = RUNTIME[scenario]
    cuwhy.run(runtime, scenario).assert_finding(kind, blame=scenario, says=says)
    cuwhy.run(runtime, scenario, "fixed").assert_silent(prints="ok")


def test_an_old_call_through_ctypes_does_not_blame_the_context(cuwhy):
    code = (
        "from ctypes import *; cuda = CDLL('libcuda.so.1'); cuda.cuInit(0);"
        "cuda.cuCtxCreate_v2(byref(c_void_p()), 0, 0);"
        "print(cuda.cuMemAlloc(byref(c_uint64()), c_size_t(64)))"
    )
    result = cuwhy.run(sys.executable, "-c", code)
    finding = result.assert_finding("api-error", says="old 32-bit.*cuMemAlloc_v2")
    assert result.stdout == "201\n"
    assert "context" not in words(finding)


def test_three_independent_faults_are_all_reported(cuwhy, driver):
    result = cuwhy.run(driver, "three-faults")
    assert result.kinds == ["invalid-copy", "invalid-free", "out-of-memory"]
    for kind, line in zip(result.kinds, ["first", "second", "third"], strict=True):
        result.assert_finding(kind, blame=line, alone=False)
    cuwhy.run(driver, "three-faults", "fixed").assert_silent()


@pytest.mark.parametrize("scenario", ["questions", "halving"])
def test_failures_that_the_program_asked_for_are_silent(cuwhy, driver, scenario):
    cuwhy.run(driver, scenario).assert_silent(prints="ok")


def test_unexplained_failure_is_a_warning_if_the_program_ends_well(cuwhy, driver):
    says = r"cuDeviceGet\(device=0x\w+, ordinal=70\).*CUDA_ERROR_INVALID_DEVICE"
    result = cuwhy.run(driver, "device-number")
    result.assert_finding("api-error", blame="device-number", says=says, severity="warning")
    assert result.status == 0


def test_program_keeps_its_own_segfault_handler(cuwhy, driver):
    assert "own handler got signal 11\nok" in cuwhy.run(driver, "own-handler").stdout
    cuwhy.run(driver, "other-crash-handled").assert_silent(prints="own handler got signal 11\nok")


@pytest.mark.parametrize("scenario", ["other-crash", "sent-signal"])
def test_other_crashes_stay_the_programs_own(cuwhy, driver, scenario):
    result = cuwhy.run(driver, scenario)
    assert (result.status, result.findings) == (128 + signal.SIGSEGV, [])


@pytest.mark.gpu
def test_sticky_error_is_blamed_on_its_launch(cuwhy, runtime):
    result = cuwhy.run(runtime, "sticky", options=["--check", "api"])
    assert len(result.findings) == 1
    result.assert_finding(result.kinds[0], blame="sticky", says="fill")
    cuwhy.run(runtime, "sticky", "fixed", options=["--check", "api"]).assert_silent()


def test_leaks_are_listed_on_request(cuwhy, driver, runtime):
    leaks = ["--leaks"]
    cuwhy.run(driver, "leak").assert_silent()
    for program, says in [
        (driver, "3000 bytes of device memory.*3 allocations.*program ended.*cuMemFree"),
        (runtime, "1024 bytes of pinned host memory.*context was destroyed.*cudaFreeHost"),
    ]:
        cuwhy.run(program, "leak", options=leaks).assert_finding("leak", blame="leak", says=says)
        cuwhy.run(program, "leak", "fixed", options=leaks).assert_silent()


def test_leaks_of_a_program_that_fails_are_said_to_be_unchecked(cuwhy, driver):
    result = cuwhy.run(driver, "fails-before-freeing", options=["--leaks"])
    assert (result.status, result.findings) == (3, [])
    assert "not checked: leaks: the program exited with an error" in result.stderr


def test_leak_in_python_is_a_warning_and_spares_the_pool(cuwhy):
    result = cuwhy.run("host/cupy_calls.py", "fixed", options=["--leaks"])
    result.assert_finding("leak", blame="leak", says="3000 bytes.*cudaFree", severity="warning")


FRAMEWORKS = {
    "pycuda": {
        "too-long": ("invalid-copy", "memcpy_htod writes 2048 bytes.*different dtypes.*astype"),
        "collected": ("use-after-free", "Python's collector.*keep a reference"),
        "thread": ("context", r"the main thread.*context\.push\(\)"),
        "refused": ("context", "this thread has none"),
        "twice": ("invalid-free", r"free\(\) is given memory that has already been freed"),
        "race": ("stream-race", r"memcpy_htod_async writes.*second\.wait_for_event"),
        "fork": ("context", 'forked.*get_context."spawn"'),
        "too-much": ("out-of-memory", "mem_alloc asks for.*holds 1024 bytes"),
        "host-read": ("host-access", "2, 3, 4, 5 as int32.*memcpy_dtoh"),
    },
    "numba": {
        "race": ("stream-race", r"a copy to the host reads.*event\.wait"),
        "collected": ("use-after-free", r"was freed at \S+\.py:\d+.*collector"),
        "fork": ("context", "forked after CUDA had started"),
        "closed": ("context", r"cuda\.close\(\) at \S+\.py:\d+ destroyed the context"),
        "too-much": ("out-of-memory", "more than the whole device"),
    },
    "cupy": {
        "in-pool": ("invalid-copy", "writes 440 bytes.*only 400 bytes.*same pool"),
        "collected": ("use-after-free", r"freed into its pool at \S+\.py:\d+.*collector"),
        "interior": ("invalid-free", "4 bytes into"),
    },
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_python_framework(cuwhy, framework):
    program, options = f"host/{framework}_calls.py", ["--check", "all"]
    result = cuwhy.run(program, options=options)
    for line, (kind, says) in FRAMEWORKS[framework].items():
        result.assert_finding(kind, blame=line, says=says, alone=False)
    assert len(result.findings) == len(FRAMEWORKS[framework]), str(result)
    cuwhy.run(program, "fixed", options=options).assert_silent(prints="ok")

"""Pinned and managed memory, which the host's own code may touch too early."""

import re

import pytest
from harness import PROGRAMS

RACES = {
    "read": r"reads bytes of out that fill writes.*byte 8000 of 12288 bytes of managed memory"
    r".*on the default stream.*call cudaDeviceSynchronize\(\) before",
    "write": "host code (writes|touches) bytes of out that fill writes, without waiting",
    "after-many-calls": "byte 20 of",
    "after-prefetch": "byte 20 of",
    "small": "byte 36 of 40 bytes",
    "variable": "byte 4 of the device variable table.*cudaDeviceSynchronize",
    "copy": "that cudaMemcpyAsync writes.*pinned.*stream 1.*cudaStreamSynchronize on that stream",
    "early-event": "that fill writes.*pinned",
}
CORRECT = [
    "other-bytes",
    "plain-flag",
    "atomic-flag",
    "fenced-flags",
    "copied-flag",
    "callback",
    "held-stream",
    "waiting-copy",
    "host-to-host",
    "threads",
    "variable-as-host-side",
    "host-pool-as-host-side",
]
WAITS = re.findall(r'SCENARIO\("(.*)"', (PROGRAMS / "host/waits.cu").read_text())

pytestmark = pytest.mark.virtual


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc("host/unified.cu")


@pytest.mark.parametrize("scenario", RACES)
def test_missing_wait(cuwhy, program, scenario):
    result = cuwhy.run(program, scenario)
    result.assert_finding("stream-race", blame=scenario, says=RACES[scenario])
    assert result.stdout == "ok\n"
    cuwhy.run(program, scenario, "fixed").assert_silent(prints="ok")


def test_missing_wait_in_numba(cuwhy):
    result = cuwhy.run("host/unwaited.py")
    result.assert_finding("stream-race", blame=True, says=r"call cuda\.synchronize\(\)")
    assert "7168" in result.stdout
    cuwhy.run("host/unwaited.py", "fixed").assert_silent(prints="7168")


@pytest.mark.parametrize("scenario", CORRECT)
def test_correct_program(cuwhy, program, scenario):
    cuwhy.run(program, scenario).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", WAITS)
def test_each_way_of_waiting(cuwhy, nvcc, scenario):
    cuwhy.run(nvcc("host/waits.cu"), scenario).assert_silent(prints="ok")


@pytest.mark.parametrize("framework", ["numba", "cupy", "pycuda"])
def test_each_frameworks_ways_of_waiting(cuwhy, framework):
    cuwhy.run("host/waits.py", framework).assert_silent(prints="ok")


def test_blocking_launches_need_no_wait(cuwhy, program):
    cuwhy.run(program, "read", env={"CUDA_LAUNCH_BLOCKING": 1}).assert_silent(prints="ok")


def test_it_is_part_of_the_race_check(cuwhy, program):
    cuwhy.run(program, "read", options=["--check", "api,bounds"]).assert_silent(prints="ok")


def test_the_programs_own_protection_reaches_its_handler(cuwhy, program):
    result = cuwhy.run(program, "own-protection")
    assert (result.status, result.stdout, result.findings) == (3, "the handler ran\n", [])

"""What is said of mistakes with cuFFT and cuRAND, each beside its correction."""

import sys

import harness
import pytest

ALL = ["--check", "all"]


def case(scenario, kind, *says, severity="error", marks=()):
    return pytest.param(scenario, kind, says, severity, id=scenario, marks=marks)


@pytest.fixture(scope="module")
def program(cc):
    libraries = f"-L{harness.toolkit()}/lib64", "-lcufft", "-lcurand", "-lcudart", "-lm"
    return cc("libraries/signal_calls.c", *libraries)


@pytest.mark.parametrize(
    ("scenario", "kind", "says", "severity"),
    [
        case("odd_normals", "api-error", "n = 99", "in pairs", "ask for 100", "NOT_MULTIPLE"),
        case("short_doubles", "out-of-bounds", "outputPtr", "64 elements .* 32", "512 bytes"),
        case("host_output", "kernel-arguments", "host memory .* for outputPtr"),
        case("device_output", "api-error", "device memory", marks=pytest.mark.virtual),
        case("seeded_sobol", "api-error", "SOBOL32, which has no seed"),
        case("short_spectrum", "out-of-bounds", "odata", "99 .* 96", r"64 / 2 \+ 1"),
        case("unpadded", "out-of-bounds", "33 .* 32", "in place, .* padding"),
        case("overlap", "kernel-arguments", "odist", "33 .* after 32", severity="warning"),
        case("short_area", "out-of-bounds", "workArea", "524288"),
        case("other_type", "kernel-arguments", "CUFFT_C2C", "with CUFFT_Z2Z", severity="warning"),
        case("other_direction", "api-error", "plan for the forward direction"),
        case("odd_start", "misaligned", "idata .* multiple of 8"),
        case("one_embedding", "api-error", "null pointer for onembed"),
        case("unwritten_signal", "uninitialized-read", "reads idata"),
        case("race", "stream-race", "cufftExecC2C", "curandGenerateUniform"),
    ],
)
def test_mistake_is_explained(cuwhy, program, scenario, kind, says, severity):
    faulty = cuwhy.run(program, scenario, options=ALL)
    faulty.assert_finding(kind, says=says, blame=scenario, severity=severity)
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ["same_on_host", "captured"])
def test_correct_use_is_right_and_silent(cuwhy, program, scenario):
    cuwhy.run(program, scenario, options=ALL).assert_silent(prints="ok")


@pytest.mark.virtual
def test_numbers_that_would_not_be_a_cards_are_refused(cuwhy, program):
    cuwhy.run(program, "late_seed").assert_finding("unsupported", says="MTGP32", blame="late_seed")


def test_cupy_gets_a_cards_numbers(cuwhy):
    script = "from cupy.random import *; seed(1); print(f'{rand():.5f} {randn():.5f}')"
    cuwhy.run(sys.executable, "-c", script, options=ALL).assert_silent(prints="0.72449 -1.23905")


def test_a_kernel_draws_a_cards_numbers_from_a_poisson_table(cuwhy, nvcc):
    program = nvcc("libraries/poisson_table.cu", "-lcurand")
    cuwhy.run(program, options=ALL).assert_silent(prints="9607\n618457\n10400640\n")  # An H200's.

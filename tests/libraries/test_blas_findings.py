"""What is said of mistakes with cuBLAS, each beside its correction."""

import harness
import pytest

ALL = ["--check", "all"]
virtual = pytest.mark.virtual


def case(scenario, kind, *says, marks=()):
    return pytest.param(scenario, kind, says, id=scenario, marks=marks)


@pytest.fixture(scope="module")
def program(cc):
    libraries = f"-L{harness.toolkit()}/lib64", "-lcublas", "-lcublasLt", "-lcudart"
    return cc("libraries/blas_calls.c", *libraries)


@pytest.mark.parametrize(
    ("scenario", "kind", "says"),
    [
        case("short_result", "out-of-bounds", "cublasSgemm writes .* C", "1500 .* 600", "6000 by"),
        case("counted_in_bytes", "out-of-bounds", "multiply its size by the 4 bytes"),
        case("row_major_refused", "api-error", "lda = 20", "30 rows", "row-major", "INVALID_VAL"),
        case("row_major_accepted", "out-of-bounds", "lda is 50", "row-major", "set lda to 20"),
        case("step", "out-of-bounds", "incx is 2", "1199 elements"),
        case("batch_stride", "out-of-bounds", "the batch has 4, and strideA is 400"),
        case("batch_member", "out-of-bounds", r"Carray\[1\]", "100 .* 90", marks=virtual),
        case("precision", "out-of-bounds", "routine for single precision"),
        case("letter", "api-error", "trans = 84", "the letter 'T'", "returns success"),
        case("long_transfer", "invalid-copy", "6000", "2400"),
        case("host_matrix", "kernel-arguments", r"host memory \(a static variable\) for A"),
        case("device_result", "kernel-arguments", "for result", "device pointer mode with cublasS"),
        case("host_scalar", "kernel-arguments", "for alpha", "host pointer mode with cublasSet"),
        case("freed", "use-after-free", "already freed for A"),
        case("old_result", "uninitialized-read", "reads C", "set beta to 0"),
        case("unwritten_input", "uninitialized-read", "reads A, which nothing has written"),
        case("destroyed", "use-after-free", "cuBLAS handle .* destroyed", marks=virtual),
        case("race", "stream-race", "cublasSgemm"),
        case("short_bias", "out-of-bounds", "the bias", "30 elements .* 20"),
    ],
)
def test_mistake_is_explained(cuwhy, program, scenario, kind, says):
    severity = "warning" if scenario in ("letter", "device_result") else "error"
    result = cuwhy.run(program, scenario, options=ALL)
    result.assert_finding(kind, says=says, blame=scenario, severity=severity)
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize(
    "scenario",
    [
        "unused_operands",
        "result_on_host_waits",
        "captured",
        pytest.param("held_stream", marks=virtual),
    ],
)
def test_correct_use_is_right_and_silent(cuwhy, program, scenario):
    cuwhy.run(program, scenario, options=ALL).assert_silent(prints="ok")


def test_default_options_find_a_short_buffer(cuwhy, program):
    cuwhy.run(program, "short_result").assert_finding("out-of-bounds", blame="short_result")
    cuwhy.run(program, "short_result", "fixed", options=["--strict"]).assert_silent()


@virtual
def test_uncovered_call_is_named(cuwhy, program):
    result = cuwhy.run(program, "uncovered")
    result.assert_finding("unsupported", says="cublasCsyrkEx", blame="uncovered")
    assert result.status == harness.FAILED


@virtual
def test_a_program_that_binds_nvidias_own_copy_at_once_is_served(cuwhy, cc):
    folder = harness.toolkit() / "lib64"
    linking = f"-Wl,-z,now,--disable-new-dtags,-rpath,{folder}", f"-L{folder}", "-fno-plt"
    program = cc("libraries/blas_calls.c", *linking, "-lcublas", "-lcublasLt", "-lcudart")
    cuwhy.run(program, "short_bias", "fixed").assert_silent(prints="ok")

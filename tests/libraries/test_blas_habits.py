"""Mistakes with cuBLAS's streams, layouts and scalars, each beside its correction."""

import harness
import pytest

pytestmark = pytest.mark.virtual

ALL = ["--check", "all"]
MISTAKES = {
    "stream_not_set": ("stream-race", "put cublasSscal on the other stream with cublasSetStream"),
    "destroyed_stream": ("use-after-free", "stream that has already been destroyed"),
    "no_stream": ("api-error", "which is no stream"),
    "spoils_capture": ("api-error", "on the default stream", "capturing stream to cublasSetStream"),
    "escapes_capture": ("launch-config", "not in the graph", "capturing stream to cublasSetStream"),
    "waits_in_capture": ("api-error", "cublasSasum waits", "device pointer mode"),
    "row_major": ("api-error", "exchange m with n"),
    "stride_in_bytes": ("out-of-bounds", "strideA counts elements and not bytes: set it to 100"),
    "results_overlap": ("data-race", "6 results in C over each other", "set strideC to 100"),
    "in_place": ("data-race", "writes C over its input A"),
    "short_twice": ("out-of-bounds", "cublasSscal"),
    "swapped_transfer": ("invalid-copy", "the source comes first", "cublasSetVector"),
    "single_for_half": ("kernel-arguments", "alpha as float16, but it seems to be a float32"),
    "half_for_single": ("kernel-arguments", "alpha as float32, but it seems to be a float16"),
    "double_for_single": ("kernel-arguments", "alpha as float32, but it seems to be a float64"),
    "narrow_handle": ("api-error", "low 32 bits of a cuBLAS handle"),
    "no_transpose": ("api-error", "TRANSA is CUBLAS_OP_T and TRANSB is CUBLAS_OP_N"),
    "overflow": ("invalid-number", "cublasGemmEx makes an infinity or a NaN in C"),
    "indefinite": ("invalid-number", "not positive definite", "sets info on the device to 2"),
    "singular": ("invalid-number", "its matrix is singular", "column 1"),
}
WARNINGS = {"escapes_capture", "single_for_half", "half_for_single", "double_for_single"}


@pytest.fixture(scope="module")
def program(cc):
    libraries = f"-L{harness.toolkit()}/lib64", "-lcublas", "-lcublasLt", "-lcusolver", "-lcudart"
    return cc("libraries/blas_habits.c", "-fPIE", "-pie", *libraries)


@pytest.mark.parametrize("scenario", MISTAKES)
def test_mistake_is_explained(cuwhy, program, scenario):
    kind, *says = MISTAKES[scenario]
    severity = "warning" if scenario in WARNINGS or kind == "invalid-number" else "error"
    result = cuwhy.run(program, scenario, options=ALL)
    result.assert_finding(kind, says=says, blame=scenario, severity=severity)
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ["interleaved", "odd_factors"])
def test_correct_use_is_right_and_silent(cuwhy, program, scenario):
    cuwhy.run(program, scenario, options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ["given_nan", "stale_workspace"])
def test_a_nan_that_a_call_was_given_is_not_its_fault(cuwhy, program, scenario):
    result = cuwhy.run(program, scenario, options=ALL)
    assert result.status and not result.findings, str(result)


def test_a_mix_of_epilogues_that_the_library_lacks_is_not_computed(cuwhy, program):
    result = cuwhy.run(program, "mixed_epilogue", "fixed")
    result.assert_finding("unsupported", says="the epilogue 516", blame="mixed_epilogue")


def test_cuda_core_counts_devices_with_no_driver_installed(cuwhy, tmp_path):
    system = pytest.importorskip("cuda.core").__dict__.get("system")
    if not hasattr(system, "get_num_devices"):
        pytest.skip("this cuda.core does not ask NVML")
    program = tmp_path / "count.py"
    program.write_text("from cuda.core import system\nprint(system.get_num_devices(), 'device')\n")
    cuwhy.run(program).assert_silent(prints="1 device")

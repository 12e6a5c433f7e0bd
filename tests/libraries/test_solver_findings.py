"""What is said of mistakes with cuSOLVER and cuSPARSE, each beside its correction."""

import re
from pathlib import Path

import harness
import pytest

ALL = ["--check", "all"]
virtual = pytest.mark.virtual


def case(scenario, kind, *says, marks=()):
    return pytest.param(scenario, kind, says, id=scenario, marks=marks)


@pytest.fixture(scope="module")
def program(cc):
    libraries = f"-L{harness.toolkit()}/lib64", "-lcusolver", "-lcusparse", "-lcudart"
    return cc("libraries/solver_calls.c", *libraries)


# Only the virtual GPU reads indices and pivots.
@pytest.mark.parametrize(
    ("scenario", "kind", "says"),
    [
        case("workspace_in_bytes", "out-of-bounds", "end of work", "multiply its size by the 4"),
        case("short_pivots", "out-of-bounds", "ipiv, which needs room for 3 elements .* 2"),
        case("info_on_host", "kernel-arguments", "host memory .* for devInfo", marks=virtual),
        case("pivots_from_zero", "out-of-bounds", r"row 0 in ipiv\[0\]", "1 to 3", marks=virtual),
        case("wide_svd", "api-error", "2 rows by 3 columns", "conjugate transpose"),
        case("wrong_triangle", "uninitialized-read", "reads 3 elements of A", marks=virtual),
        case("shared_workspace", "stream-race", "cusolverDnSpotrf"),
        case("short_vector", "api-error", r"4 columns in op\(matA\), but 3 elements in vecX"),
        case("row_major", "api-error", "ld = 2", "if the matrix is row-major, pass .*ORDER_ROW"),
        case("unsorted_rows", "kernel-arguments", "1 follows 2", "XcoosortByRow", marks=virtual),
        case("freed_analysis", "use-after-free", "the buffer of the analysis"),
    ],
)
def test_mistake_is_explained(cuwhy, program, scenario, kind, says):
    cuwhy.run(program, scenario, options=ALL).assert_finding(kind, says=says, blame=scenario)
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("scenario", "kind", "says"),
    [
        case("column", "out-of-bounds", r"column 9 in matA.csrColInd\[2\]", "row 1", marks=virtual),
        case("from_one", "out-of-bounds", "must be 0", "CUSPARSE_INDEX_BASE_ONE", marks=virtual),
        case("wide_offsets", "out-of-bounds", "integers of 64 bits", "INDEX_64I", marks=virtual),
        case("count", "out-of-bounds", "nnz is 6", "pass 5 for nnz", marks=virtual),
        case(
            "last_offset", "out-of-bounds", "csrRowOffsets, which needs room for 4", marks=virtual
        ),
        case("old_result", "uninitialized-read", "reads vecY", "set beta to 0", marks=virtual),
        case("unwritten_vector", "uninitialized-read", "reads vecX, which nothing", marks=virtual),
        case("short_buffer", "out-of-bounds", "end of externalBuffer"),
    ],
)
def test_mistake_in_a_sparse_product_is_explained(cuwhy, program, scenario, kind, says):
    cuwhy.run(program, scenario, options=ALL).assert_finding(kind, says=says, blame="SpMV")
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ["own_workspace", "unused_element", "captured"])
def test_correct_use_is_right_and_silent(cuwhy, program, scenario):
    cuwhy.run(program, scenario, "fixed", options=ALL).assert_silent(prints="ok")


def test_a_leading_dimension_that_a_card_accepts_draws_a_warning(cuwhy, program):
    result = cuwhy.run(program, "unchecked_leading")
    result.assert_finding("api-error", says="lda = 2.*row-major", severity="warning")
    cuwhy.run(program, "unchecked_leading", "fixed").assert_silent(prints="ok")


@virtual
def test_a_far_index_fails_as_on_a_card(cuwhy, program):
    result = cuwhy.run(program, "far_column")
    result.assert_finding("out-of-bounds", says="column 1073741824", blame="SpMV")
    assert "failed with 700" in result.stdout


@virtual
def test_uncovered_call_is_named(cuwhy, program):
    result = cuwhy.run(program, "uncovered")
    result.assert_finding("unsupported", says="cusparseCreateBlockedEll", blame="uncovered")


@virtual
@pytest.mark.parametrize(
    ("library", "readers"),
    [
        ("cusolver", r"cusolver(Dn.getrs|DnXsytrs|Sp.csrlsv(qr|chol))"),
        (
            "cusparse",
            r"cusparse(Sp[MV][MV]|SDDMM|Gather|Scatter|Axpby|SparseToDense|Csr2cscEx2|SpS._analysis"
            r"|SpGEMM_compute|Xcoo2csr|Xcsr2coo|Xcs.sort|.csrgeam2|.csri(lu|c)02|.csr2csr_compress)",
        ),
    ],
    ids=["cusolver", "cusparse"],
)
def test_every_reader_of_indices_reports_garbage(cuwhy, library, readers):
    result = cuwhy.run(Path(__file__).with_name("recorder.py"), library, "garbage", timeout=300)
    assert "Traceback" not in result.stderr and result.status == harness.FOUND_ERRORS, result.stderr
    assert result.stdout.count("\n") > 700
    made = {name for name in re.findall(r"(?m)^\w+", result.stdout) if re.fullmatch(readers, name)}
    found = {each["kernel"] for each in result.findings if each["kind"] == "out-of-bounds"}
    assert len(made) > 10 and not made - found

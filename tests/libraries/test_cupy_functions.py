"""A sample of compat/cupy_functions.py, with a function or two for each library."""

import re

import harness
import pytest

SAMPLE = (
    "cupy.linalg.cholesky cupyx.lapack.gesv cupy.fft.rfft cupy.random.rand *.spsolve *.identity"
)


def test_a_sample_agrees_with_numpy_and_scipy(cuwhy):
    program, options = harness.ROOT / "compat" / "cupy_functions.py", ["--check", "all"]
    result = cuwhy.run(program, *SAMPLE.split(), options=options, timeout=300)
    result.assert_silent(prints="6 of 6 functions agree")


@pytest.mark.virtual
def test_findings_name_the_users_arrays_and_not_the_librarys_parameters(cuwhy):
    result = cuwhy.run("libraries/with_cupy.py")
    made = r"the array allocated at \S*with_cupy.py:"
    for kind, blame, *says in [
        ("uninitialized-read", "triangle", f"28 elements of {made}12 ", "only one triangle"),
        ("out-of-bounds", "strides", f"past the end of {made}16,", "CuPy makes this call"),
        ("out-of-bounds", "column", "passes the column indices as matA.csrColInd"),
    ]:
        finding = result.assert_finding(kind, says=says, blame=blame, alone=False)
        assert not re.search(r"\b[ABC]\b", finding["title"] + finding["fix"]), str(result)
    cuwhy.run("libraries/with_cupy.py", "fixed").assert_silent(prints="ok")

"""A sample of compat/cupy_functions.py, with a function or two for each library."""

import harness

SAMPLE = (
    "cupy.linalg.cholesky cupyx.lapack.gesv cupy.fft.rfft cupy.random.rand *.spsolve *.identity"
)


def test_a_sample_agrees_with_numpy_and_scipy(cuwhy):
    program, options = harness.ROOT / "compat" / "cupy_functions.py", ["--check", "all"]
    result = cuwhy.run(program, *SAMPLE.split(), options=options, timeout=300)
    result.assert_silent(prints="6 of 6 functions agree")

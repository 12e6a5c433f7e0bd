"""--show and --dump."""

import numpy as np
from harness import FAILED


def test_views_are_shown_and_dumped_around_a_launch(cuwhy, tmp_path):
    result = cuwhy.run("kernels/shown.py", options=["--show", "halve", "--dump", tmp_path])
    result.assert_silent()
    before, after = result.stderr.split("after halve")
    assert "before halve" in before
    assert "x: float32[4, 3] = [0, nan, 4, 6, ..., 16, 18, 20, 22], min 0, max 22, 1 NaN" in before
    assert "min -1, max -1, 0 NaNs" in before
    assert "out: float64[4, 3] = [0, nan, 2, 3, ..., 8, 9, 10, 11], min 0, max 11, 1 NaN" in after
    arrays = {path.stem.split("halve-")[1]: np.load(path) for path in tmp_path.iterdir()}
    assert sorted(arrays) == ["out-after", "out-before", "x-after", "x-before"]
    assert (arrays["x-before"].dtype, arrays["x-before"].shape) == (np.float32, (4, 3))
    np.testing.assert_array_equal(arrays["out-after"], arrays["x-before"] / 2)


def test_a_dump_that_cannot_be_written_fails_the_run(cuwhy, nvcc, tmp_path):
    folder = tmp_path / "arrays"
    program = ["sh", "-c", 'rmdir "$1" && "$0" all fixed', nvcc("kernels/faults.cu"), folder]
    result = cuwhy.run(*program, options=["--show", "count_into", "--dump", folder])
    assert f"cannot write {folder}" in result.stderr
    assert (result.status, result.findings) == (FAILED, [])


def test_a_dump_replaces_no_file(cuwhy, nvcc, tmp_path):
    take_name = 'echo mine > $$-0001-count_into-bins-before.npy; exec "$0" all fixed'
    program = ["sh", "-c", take_name, nvcc("kernels/faults.cu")]
    cuwhy.run(*program, options=["--show", "count_into", "--dump", "."], cwd=tmp_path)
    assert next(tmp_path.glob("*-0001-*-bins-before.npy")).read_text() == "mine\n"
    assert np.load(next(tmp_path.glob("*-0001-*-bins-before-2.npy"))).shape == (10,)


def test_c_pointers_are_shown_with_their_declared_type(cuwhy, nvcc):
    result = cuwhy.run(nvcc("kernels/faults.cu"), "all", "fixed", options=["--show", "count_into"])
    assert "bins: int[10] = [0, 0, 0, 0, ..., 0, 0, 0, 32], min 0, max 32\n" in result.stderr
    assert "before add" not in result.stderr

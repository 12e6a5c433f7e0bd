"""PyTorch's and JAX's own kernels, which run only on a card."""

import functools
import importlib.util
import sys

import pytest
from harness import PROGRAMS, clean_environment, run_process

pytestmark = pytest.mark.gpu

LATE = {
    "late_id": ("device-assert", [r"row 124, but the table has 100", r"\[2, 9\]"]),
    "other_thread": ("device-assert", r"index 124 along dimension 0"),
    "no_guard": ("device-assert", [r"aten::masked_scatter", r"totalElements <= srcSize"]),
    "borrowed_memory": ("use-after-free", [r"aten::add_,", r"freed"]),
    "without_ptx": (
        "out-of-bounds",
        [r"^reach touched", r"argument 1 points to byte 0 of 128 bytes"],
    ),
    "long_graph": ("device-assert", [r"row 124", r"\[2, 9\]"]),
}


@pytest.mark.parametrize("scenario", LATE)
def test_a_late_failure_is_explained_by_its_own_run(cuwhy, nvcc, scenario):
    env = {"CUBIN": nvcc("kernels/culprit.cu", "-cubin", debug=False, suffix=".cubin")}
    kind, says = LATE[scenario]
    faulty = cuwhy.run("adapters/torch_late.py", "faulty", scenario, env=env)
    faulty.assert_finding(kind, blame=scenario, says=says)
    cuwhy.run("adapters/torch_late.py", "corrected", scenario, env=env).assert_silent("ok")


def digests(output):
    return [line for line in output.splitlines() if line.startswith("digest")]


@functools.cache
def plain_digests():
    command = [sys.executable, PROGRAMS / "adapters/torch_digests.py"]
    done = run_process(command, env=clean_environment(), timeout=400)
    assert len(digests(done.stdout)) == 4, done.stderr
    return digests(done.stdout)


@pytest.mark.parametrize("options", [[], ["--check", "all"]])
def test_training_gives_the_same_bits(cuwhy, options):
    result = cuwhy.run("adapters/torch_digests.py", options=options, timeout=400)
    result.assert_silent()
    assert digests(result.stdout) == plain_digests()
    assert result.coverage["checked"], "Inductor's kernels are checked"


needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")


@needs_jax
@pytest.mark.parametrize(
    ("scenario", "says"),
    [
        ("broadcast", [r"931", "broadcast"]),
        ("history", [r"with_jax.py:\d+ holds .* in \d\d? ", "device_get"]),
    ],
)
def test_jax_runs_out_of_memory(cuwhy, scenario, says):
    result = cuwhy.run("adapters/with_jax.py", scenario)
    result.assert_finding("out-of-memory", blame=scenario, says=says)


@needs_jax
def test_running_out_and_recovering_is_no_error(cuwhy):
    result = cuwhy.run("adapters/with_jax.py", "recovered")
    assert (result.status, result.stdout) == (0, "ok 3.0\n"), str(result)

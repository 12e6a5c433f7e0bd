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
        ("ahead", r"with_jax.py:\d+ holds .* in [12]?\d "),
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


CROWDED = """
import subprocess, sys, torch
hold = "import torch; kept = torch.empty(3 << 30, device='cuda'); print(flush=True); input()"
other = subprocess.Popen([sys.executable, "-c", hold], stdin=-1, stdout=-1)
other.stdout.readline()
try:
    torch.empty(torch.cuda.mem_get_info()[1] - (6 << 30), dtype=torch.uint8, device="cuda")
finally:
    other.communicate(b"\\n")
"""
COLD_CAPTURE = """
import torch
matrix = torch.ones(8, 8, device="cuda")
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    matrix @ matrix
"""
FOLLOWED_BY_CUDNN = """
import torch
layer, labels = torch.nn.Conv2d(3, 4, 1).cuda(), torch.full((1, 8, 8), 255, device="cuda")
loss = torch.nn.functional.cross_entropy(layer(torch.ones(1, 3, 8, 8, device="cuda")), labels)
loss.backward()
loss.item()
"""
MANY_ROWS = """
import torch
table, ids = torch.ones(50, 512, device="cuda"), torch.arange(51, device="cuda").view(3, 17)
torch.embedding(table, ids).sum().item()
"""


@pytest.mark.parametrize(
    ("text", "kind", "at", "says"),
    [
        (CROWDED, "out-of-memory", "mem_get_info", [r"process \d+ holds", "nvidia-smi"]),
        (COLD_CAPTURE, "api-error", "matrix @", ["libraries starts up", "once before"]),
        (FOLLOWED_BY_CUDNN, "device-assert", "cross_entropy", "ignore_index=255"),
        (MANY_ROWS, "device-assert", "embedding", [r"embedding looks up row 50", r"\[2, 16\]"]),
    ],
    ids=["crowded", "cold_capture", "followed_by_cudnn", "many_rows"],
)
def test_one_cause_is_given(cuwhy, tmp_path, text, kind, at, says):
    (program := tmp_path / "program.py").write_text(text)
    cuwhy.run(program).assert_finding(kind, at=at, says=says)

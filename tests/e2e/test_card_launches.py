"""Replay, and the faults of unchecked kernels, as on a real GPU.

With no card, the virtual GPU poses as one and checks nothing itself.
"""

import re

import pytest


@pytest.fixture(scope="module")
def run(cuwhy, nvcc):
    def run(program, *arguments, options=("--check", "all")):
        path = nvcc(program) if program.endswith(".cu") else program
        env = {} if cuwhy.device == "gpu" else {"CUWHY_SIMULATED_CARD": 1}
        return cuwhy.run(path, *arguments, options=options, env=env)

    return run


@pytest.mark.parametrize(
    ("program", "kind"),
    [("races/graphs.cu", "data-race"), ("races/unwritten.cu", "uninitialized-read")],
)
def test_replay_finds_what_the_card_cannot(run, program, kind):
    faulty = run(program, "faulty")
    assert faulty.kinds == [kind] * faulty.coverage["launches"]
    run(program, "fixed").assert_silent(prints="ok")


def test_replay_knows_a_fresh_array_of_a_framework(run):
    result = run("kernels/with_numba.py", "faulty", "unwritten")
    result.assert_finding("uninitialized-read", blame="unwritten")


def test_a_later_block_shape_that_is_refused_is_explained_once(run, tmp_path):
    (program := tmp_path / "shapes.py").write_text(
        "import sys, pycuda.autoinit, pycuda.compiler\n"
        "idle = pycuda.compiler.SourceModule('__global__ void idle() {}').get_function('idle')\n"
        "for threads in (8, 8, int(sys.argv[1])): idle(block=(threads, 1, 1))\n"
    )
    finding = run(str(program), 2048, options=()).assert_finding(
        "launch-config", says="2048 threads"
    )
    assert finding["count"] == 1
    run(str(program), 1024, options=()).assert_silent()


def test_only_the_first_launches_of_a_kernel_are_replayed(run):
    result = run("kernels/faults.cu", "all", "fixed")
    result.assert_silent(prints="ok")
    assert 0 < result.coverage["replayed"] < result.coverage["launches"]


@pytest.mark.parametrize(
    ("scenario", "options", "kind", "at", "says"),
    [
        ("far_index", ["--sync-launches"], "out-of-bounds", "1 << 28", "difference fails with"),
        ("host_pointer", [], "kernel-arguments", "host.data()", "host memory.* for x"),
        ("freed_argument", [], "use-after-free", "add<<<", "already freed for x"),
    ],
)
def test_unchecked_kernel_is_blamed_at_its_launch(run, scenario, options, kind, at, says):
    result = run("kernels/faults.cu", scenario, options=["--kernel", "^$", *options])
    result.assert_finding(kind, at=at, says=says)


def test_ptx_that_the_card_does_not_run_is_not_replayed(cuwhy, nvcc):
    targets = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_120,code=compute_120"]
    program = nvcc("races/unwritten.cu", *targets, debug=False)
    env = {} if cuwhy.device == "gpu" else {"CUWHY_SIMULATED_CARD": 1}
    result = cuwhy.run(program, "faulty", "stored", options=["--check", "init"], env=env)
    result.assert_silent()
    assert result.coverage["replayed"] == 0
    assert "its PTX is not what this card runs" in result.stderr


def test_the_replay_budget_is_said_and_fails_nothing(run):
    result = run("card_checks.cu", "vast", "fixed", options=["--check", "all", "--strict"])
    result.assert_silent(prints="cudaSuccess")
    assert re.search("shift: not replayed.*more memory", result.stderr)

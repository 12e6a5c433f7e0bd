"""Graphs that are launched after their memory was freed, without a card and on a simulated one."""

import pytest
from harness import PROGRAMS

FAULTS = {
    "source": "a graph's copy reads",
    "pinned": "a graph's copy writes.*pinned host memory",
    "fill": "a graph's memset writes",
    "unmapped": "a graph's memset writes",
    "by-hand": "a graph's memset writes",
}


def freed_at(name, mark):
    lines = (PROGRAMS / "host" / name).read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if line.endswith(mark))
    return rf"freed( into its pool)? at \S*{name}:{number}\b"


@pytest.fixture(params=["as it is", "as a card"])
def run(request, cuwhy, tmp_path_factory):
    is_simulated = request.param == "as a card"
    if is_simulated and cuwhy.device == "gpu":
        pytest.skip("the card is real")
    cache = tmp_path_factory.getbasetemp() / "graph_memory"
    env = {"CUWHY_SIMULATED_CARD": int(is_simulated), "XDG_CACHE_HOME": cache}
    return lambda *words: cuwhy.run(*words, env=env)


@pytest.mark.parametrize("scenario", FAULTS)
def test_a_copy_or_a_fill_of_freed_memory(run, nvcc, scenario):
    program = nvcc("host/graph_copies.cu")
    says = [FAULTS[scenario], freed_at("graph_copies.cu", f"FREE {scenario}"), "was launched at"]
    run(program, scenario).assert_finding("use-after-free", blame=scenario, says=says)
    run(program, scenario, "fixed").assert_silent(prints="ok")


def test_a_shorter_allocation_may_take_the_address(run, nvcc):
    result = run(nvcc("host/graph_copies.cu"), "reused")
    says = "now lies in 128 bytes" if "is reused" in result.stdout else "it was freed at"
    result.assert_finding("use-after-free", blame="reused", says=says)


def test_a_graphs_own_memory_comes_back(run, nvcc):
    run(nvcc("host/graph_copies.cu"), "own-memory", "fixed").assert_silent(prints="ok")


def test_a_pools_block_is_needed_unless_it_was_a_temporary(run):
    program, says = PROGRAMS / "host/graph_pool.py", freed_at("graph_pool.py", "FREE")
    result = run(program)
    for blame in "kernel", "fill":
        result.assert_finding("use-after-free", blame=blame, says=says, alone=False)
    assert len(result.findings) == 2, str(result)
    run(program, "fixed").assert_silent(prints="ok")

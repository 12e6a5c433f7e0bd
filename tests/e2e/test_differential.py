"""The virtual GPU gives the results that a card gave, and finds no fault in those kernels."""

import re
import sys
from pathlib import Path

import pytest
from differential import recording, runner
from harness import ROOT

pytestmark = pytest.mark.virtual

CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
# By the CPU flag that each needs: the setting that hides the next better one from the executor.
INSTRUCTION_SETS = {
    "sse2": {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"},
    "avx2": {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512VL"},
    "avx512vl": {},
}


def compare(cuwhy, suites, options=(), **environment):
    """Return how many cases matched, after checking that all did."""
    command = sys.executable, "-m", "differential", "compare", *suites
    result = cuwhy.run(*command, options=options, env=environment, cwd=ROOT / "tests", timeout=600)
    result.assert_silent()
    return sum(map(int, re.findall(r"(\d+) of \1 cases match", result.stdout)))


def recorded(suites):
    return sum(len(recording.load(suite)["results"]) for suite in suites)


@pytest.mark.parametrize("isa", INSTRUCTION_SETS)
def test_vector_loops(cuwhy, isa):
    if isa not in CPU_FLAGS:
        pytest.skip(f"this CPU has no {isa}")
    suites = ["arithmetic", "memory", *["matrices", "textures"] * (isa != "avx512vl")]
    options = ["--check", "api,bounds,init,race,sync"]  # Its cases make NaNs on purpose.
    assert compare(cuwhy, suites, options, **INSTRUCTION_SETS[isa]) == recorded(suites)


@pytest.mark.parametrize("suite", sorted({*runner.SUITES} - {"arithmetic", "memory"}))
def test_suite(cuwhy, suite):
    assert compare(cuwhy, [suite]) == recorded([suite])


@pytest.mark.parametrize("switch", [{"CUWHY_PLAIN": 1}, INSTRUCTION_SETS["sse2"], {}])
def test_random_kernels_with_bounds_checks_alone(cuwhy, switch):
    options = ["--check", "api,bounds"]
    assert compare(cuwhy, ["random_kernels"], options, **switch) == recorded(["random_kernels"])

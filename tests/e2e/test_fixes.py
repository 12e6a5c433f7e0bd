"""A fix suits the line that it is for and its framework, and only the user's code is blamed."""

import re
from functools import cache

import pytest
from harness import words

BOUNDS, RACE, UNWRITTEN = "out-of-bounds", "data-race", "uninitialized-read"
SWAPPED = "each fits the other's axis.*swap the two indices"

FAULTS = {
    "numba": {
        "tested_max": (RACE, r"cuda\.atomic\.max\(best, index"),
        "tested_min": (RACE, r"cuda\.atomic\.min\(best, index"),
        "called_max": (RACE, r"cuda\.atomic\.max\(best, index"),
        "bits": (RACE, r"cuda\.atomic\.or_\(best, index"),
        "product": (RACE, r"use cuda\.atomic\.cas, and try again"),
        "aliased": (RACE, r"reads u\[(\d+)\] while another thread writes it as out\[\1\]"),
        "swapped_wide": (BOUNDS, f"runs to 59 and the second to 39.*{SWAPPED}"),
        "swapped_tall": (BOUNDS, f"runs to 39 and the second to 59.*{SWAPPED}"),
        "unguarded": (BOUNDS, "compare each index with its own axis"),
        "tiles": (BOUNDS, r"also reads b.*own axis.*still reach cuda\.syncthreads"),
    },
    "cupy": {
        "repeated_indices": (RACE, r"different values in element \d of an array.*cp\.add\.at"),
        "output_is_input": (RACE, r"the same memory twice.*x\.copy\(\)"),
        "never_written": (UNWRITTEN, r"element 0 of an array.*memory at cupy_fixes.py:\d+.*zeros"),
        "partly_written": (UNWRITTEN, "harmless only if those results are never used"),
        "own_elementwise": (RACE, r"atomicAdd\(&out\[index\]"),
        "built_elementwise": (RACE, r"^built (reads|writes) out\[0\]"),
        "unwritten_input": (UNWRITTEN, r"^twice reads x\[0\]"),
        "jit_barrier": (RACE, r"reads tile\[\d+\].*jit\.syncthreads\(\)"),
        "jit_update": (RACE, r"jit\.atomic_add\(total, index, value\)"),
    },
}
WARNINGS = {"repeated_indices", "partly_written"}
UNMARKED = {"built_elementwise", "unwritten_input"}

pytestmark = pytest.mark.virtual


@pytest.fixture(scope="module")
def run(cuwhy):
    return cache(lambda framework, how: cuwhy.run(f"kernels/{framework}_fixes.py", how))


@pytest.mark.parametrize(
    ("framework", "scenario"), [(name, each) for name, table in FAULTS.items() for each in table]
)
def test_fault(run, framework, scenario):
    kind, says = FAULTS[framework][scenario]
    run(framework, "faulty").assert_finding(
        kind,
        blame=None if scenario in UNMARKED else scenario,
        says=says,
        severity="warning" if scenario in WARNINGS else "error",
        alone=False,
    )


@pytest.mark.parametrize("framework", FAULTS)
def test_each_fault_is_one_finding_in_the_users_words(run, framework):
    result = run(framework, "faulty")
    assert len(result.findings) == len(FAULTS[framework]), str(result)
    assert not re.search("_raw_|_smem|of the PTX", " ".join(map(words, result.findings)))


@pytest.mark.parametrize("framework", FAULTS)
def test_applying_the_fixes_works(run, framework):
    run(framework, "fixed").assert_silent(prints="ok")


def test_a_call_through_cupys_binding_is_the_users_own(cuwhy):
    result = cuwhy.run("kernels/caught_product.py")
    finding = result.assert_finding("api-error", blame=True, says="lda = 2")
    assert "installed library" not in words(finding)

"""Races, unwritten reads, barriers, masks and deadlock, as pairs of faulty and corrected kernels.

programs/races/pairs.cuh gives the form of a pair.
"""

import re
from dataclasses import dataclass
from functools import cache

import pytest
from harness import PROGRAMS, words

pytestmark = pytest.mark.virtual

RACE_FILES = ["barriers.cu", "atomics.cu", "graphs.cu", "signals.cu"]
HOST_THREADS = [1, 4]
KERNEL_ROLES = {"access", "other access", "use", "wait", "warp operation", "loop"}


@dataclass(frozen=True)
class Pair:
    file: str
    name: str
    line: int
    says: str


def pairs_in(*files):
    pairs = []
    for file in files:
        for number, text in enumerate((PROGRAMS / "races" / file).read_text().splitlines(), 1):
            if match := re.match(r"PAIR\((\w+)", text):
                name = match[1]
            elif match := re.search(r"// EXPECT (.*)", text):
                pairs.append(Pair(file, name, number, match[1]))
    return pairs


def each_pair(*files):
    return pytest.mark.parametrize("pair", pairs_in(*files), ids=lambda pair: pair.name)


@pytest.fixture(scope="module")
def run(cuwhy, nvcc):
    @cache
    def run(file, *arguments, threads=1, options=()):
        program = nvcc(f"races/{file}")
        return cuwhy.run(program, *arguments, env={"CUWHY_THREADS": threads}, options=options)

    return run


def assert_found(result, pair, kind):
    findings = [f for f in result.findings if f.get("kernel") == f"{pair.name}<false>"]
    assert [finding["kind"] for finding in findings] == [kind], findings
    (finding,) = findings
    in_kernel = [place for place in finding["locations"] if place.get("role") in KERNEL_ROLES]
    assert pair.line in [place["line"] for place in in_kernel], finding
    assert finding["severity"] == "error" and finding["fix"], finding
    assert re.search(pair.says, words(finding), re.S), words(finding)


@pytest.mark.parametrize("file", [*RACE_FILES, "unwritten.cu"])
def test_each_faulty_kernel_has_an_expectation_and_one_finding(run, file):
    declared = re.findall(r"^PAIR\((\w+)", (PROGRAMS / "races" / file).read_text(), re.M)
    assert [pair.name for pair in pairs_in(file)] == declared
    found = [finding["kernel"] for finding in run(file, "faulty", threads=1).findings]
    assert sorted(found) == sorted(f"{name}<false>" for name in declared)


@pytest.mark.parametrize("threads", HOST_THREADS)
@each_pair(*RACE_FILES)
def test_race_is_found(run, pair, threads):
    assert_found(run(pair.file, "faulty", threads=threads), pair, "data-race")


@each_pair("unwritten.cu")
def test_unwritten_read_is_found(run, pair):
    assert_found(run(pair.file, "faulty"), pair, "uninitialized-read")


@each_pair("meetings.cu")
def test_failure_to_meet_is_found(run, pair):
    is_endless = pair.name.startswith("endless")
    kind = "deadlock" if is_endless or pair.name.startswith("deadlock") else "barrier-divergence"
    options = ("--kernel-timeout", "0.2") if is_endless else ()
    assert_found(run(pair.file, "faulty", pair.name, options=options), pair, kind)


@pytest.mark.parametrize("threads", HOST_THREADS)
@pytest.mark.parametrize("file", [*RACE_FILES, "unwritten.cu", "meetings.cu"])
def test_corrected_kernels_are_silent(run, file, threads):
    result = run(file, "fixed", threads=threads)
    result.assert_silent(prints="ok")
    assert result.coverage["launches"] == len(pairs_in(file))


def test_race_names_both_threads_and_both_lines(run):
    result = run("barriers.cu", "faulty", "broadcast")
    finding = result.assert_finding(
        "data-race",
        at="a[i] = first",
        says=r"thread \d+ of block 0 reads it at .*:\d+, and thread 0 of block 0 writes it at",
    )
    assert "first = in[blockIdx.x]" in finding["locations"][1]["source"]


def test_checks_can_be_left_out(run):
    run("atomics.cu", "faulty", "counter", options=("--check", "api,bounds")).assert_silent()


def test_kernel_option_limits_the_checks(run):
    result = run("graphs.cu", "faulty", options=("--kernel", "^in_degree"))
    result.assert_finding("data-race", says="^in_degree")
    unchecked = [entry["reason"] for entry in result.coverage["unchecked"]]
    assert unchecked == ["--kernel does not select it"] * (len(pairs_in("graphs.cu")) - 1)

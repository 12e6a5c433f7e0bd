"""The checks that run on a real GPU, in kernels that use Hopper's features."""

import re

import harness
import pytest

FAULTS = {
    "source": "a bulk copy in relay reads past the end of from.*from byte 4112 on",
    "staging": "writes past the end of staged",
    "target": "writes past the end of to",
    "box": "a tensor copy in load_tile writes past the end of tile.*from byte 2160 on",
    "beside": r"to\[1024\]",
    "neighbour": r"own\[64\]",
    "inbox": "inbox",
    "sums": r"to\[1024\]",
}
CHECKS = ["--check", "api,bounds"]


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc("hopper/bounds.cu", "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]")


@pytest.fixture
def on_card(cuwhy, program, tmp_path):
    def run(*arguments, options=CHECKS, **variables):
        env = {"CUWHY_SIMULATED_CARD": 1, "XDG_CACHE_HOME": tmp_path, **variables}
        return cuwhy.run(program, *arguments, options=options, env=env)

    return run


@pytest.mark.parametrize("scenario", FAULTS)
def test_fault_reads_as_on_the_virtual_gpu(cuwhy, on_card, program, scenario):
    result = on_card(scenario)
    found = result.assert_finding("out-of-bounds", blame=scenario, says=FAULTS[scenario])
    assert not result.coverage["unchecked"]
    reference = cuwhy.run(program, scenario, options=CHECKS, device="virtual")
    expected = reference.assert_finding("out-of-bounds", blame=scenario, alone=False)
    assert found["title"] == expected["title"]


@pytest.mark.parametrize("scenario", ["source", "box"])
def test_a_replay_does_not_repeat_the_finding(on_card, scenario):
    on_card(scenario, options=["--check", "all"]).assert_finding("out-of-bounds", blame=scenario)


def test_a_map_of_freed_memory(on_card):
    on_card("freed").assert_finding("use-after-free", blame="freed", says="tensor map")


@pytest.mark.parametrize("general", [0, 1])
def test_correct_kernels_are_silent_and_unchanged(cuwhy, on_card, program, general, tmp_path):
    arguments = [*FAULTS, "freed", "fixed"]
    result = on_card(*arguments, CUWHY_GENERAL_CHECKS=general)
    result.assert_silent()
    assert result.stdout == cuwhy.run(program, *arguments, options=["--check", "api"]).stdout
    assert len(re.findall("cudaSuccess", result.stdout)) == len(FAULTS) + 1
    assert not result.coverage["unchecked"]
    # The simulated card's compiler gives back the PTX, so the cache holds that.
    for entry in [] if cuwhy.device == "gpu" else tmp_path.glob("cuwhy/kernels/*"):
        path = tmp_path / "kernel.ptx"
        path.write_bytes(entry.read_bytes().partition(b"\0")[0])
        done = harness.run_process(["ptxas", "-arch=sm_90a", path, "-o", "/dev/null"])
        assert (done.returncode, done.stderr) == (0, "")

"""A correct kernel gives its own results and draws no finding, with or without a card."""

import pytest

TARGETS = ["-gencode=arch=compute_90a,code=sm_90a", "-gencode=arch=compute_90,code=compute_90"]
SCENARIOS = [
    "specific",
    "aligned",
    "fused",
    "hoisted",
    "same_edge",
    "locked",
    "polled",
    "not_gathered",
]


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc("kernels/unchanged.cu", *TARGETS)


@pytest.fixture(params=["as it is", "as a card"])
def run(request, cuwhy, tmp_path):
    """Run on the session's device, and with the virtual GPU posing as a card."""
    if request.param == "as a card" and cuwhy.device == "gpu":
        pytest.skip("the card is real")
    env = {"CUWHY_SIMULATED_CARD": int(request.param == "as a card"), "XDG_CACHE_HOME": tmp_path}
    return lambda *command: cuwhy.run(*command, options=["--check", "all"], env=env)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_correct_kernel_is_checked_and_silent(run, program, scenario):
    result = run(program, scenario)
    result.assert_silent(prints="ok")
    assert not result.coverage["unchecked"]


@pytest.mark.gpu
def test_checked_kernel_keeps_its_cluster(cuwhy, program):
    result = cuwhy.run(program, "clustered")
    result.assert_silent(prints="ok")
    assert not result.coverage["unchecked"]


@pytest.mark.gpu
def test_generic_ptx_does_not_stand_for_a_specific_build(cuwhy, nvcc):
    result = cuwhy.run(nvcc("kernels/unchanged.cu", *TARGETS, debug=False), "specific")
    result.assert_silent(prints="ok")
    assert "is not what this card runs" in result.coverage["unchecked"][0]["reason"]


def test_access_in_another_allocation_is_made_with_a_warning(run, program):
    result = run(program, "offset")
    says = ["lands in another", "offset on purpose"]
    result.assert_finding("out-of-bounds", severity="warning", blame="offset", says=says)
    assert result.stdout == "ok\n" and result.status == 0


def test_indices_may_start_at_one(run, program):
    result = run(program, "from_one")
    assert result.stdout == "ok\n" and result.status == 0, str(result)


@pytest.mark.virtual
def test_one_gathered_element_races_with_a_stream_that_is_made_later(cuwhy, program):
    result = cuwhy.run(program, "gathered")
    result.assert_finding("stream-race", blame="gathered", says="gather")

"""The Python stories in examples/."""

import pytest
from harness import ROOT

EXAMPLES = ROOT / "examples"


def test_the_corrected_programs_are_silent(cuwhy):
    programs = [EXAMPLES / story / "corrected.py" for story in ("bayes", "particles", "multiply")]
    cuwhy.run(EXAMPLES / "language/corrected.py").assert_silent("ok")
    cuwhy.run("adapters/corrected_examples.py", *programs).assert_silent("ok\nok\nok\n")


@pytest.mark.parametrize(
    ("program", "kind", "at", "says"),
    [
        ("language/late_token.py", "device-assert", "cross_entropy(", "class 8, .* 8 classes"),
        ("bayes/registers.py", "launch-resources", "classify[", r"registers.*65,?536"),
        ("bayes/index_type.py", "kernel-arguments", "classify[", r"row_start.*int32.*int64"),
        ("multiply/other_card.py", "module-image", "module_from_buffer", r"sm_75.*sm_90"),
        ("multiply/image_32bit.py", "module-image", "module_from_buffer", "32-bit"),
    ],
)
def test_a_mistake_is_one_finding(cuwhy, program, kind, at, says):
    cuwhy.run(EXAMPLES / program).assert_finding(kind, at=at, says=says)


def test_a_missing_guard(cuwhy):
    result = cuwhy.run(EXAMPLES / "bayes/overrun.py")
    result.assert_finding(
        "out-of-bounds", at="row_start[doc + 1]", says=r"row_start has 1,?001", alone=False
    )
    assert set(result.kinds) == {"out-of-bounds"}


@pytest.mark.virtual
@pytest.mark.parametrize(
    ("program", "says"),
    [("missing_barrier.py", r"weight.*syncthreads"), ("shared_states.py", r"states.*block")],
)
def test_a_race_in_the_particle_filter(cuwhy, program, says):
    cuwhy.run(EXAMPLES / "particles" / program).assert_finding("data-race", says=says)


@pytest.mark.virtual
def test_a_grid_that_only_a_newer_card_can_launch(cuwhy):
    program, options = EXAMPLES / "vector_add/too_many_blocks.py", ["--check", "api,bounds"]
    cuwhy.run(program, device="h200", options=options).assert_silent("ok")
    cuwhy.run(program, device="gt610", options=options).assert_finding(
        "launch-config", at="plus[", says=r"125,?000.*65,?535"
    )
    corrected = program.with_name("corrected.py")
    cuwhy.run(corrected, device="gt610", options=options).assert_silent("ok")

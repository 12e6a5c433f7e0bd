"""Which launch failed on a card, and on which value, where cuwhy cannot see inside its kernel.

With no card, the virtual GPU poses as one and checks nothing itself.
"""

import pytest
from harness import words


@pytest.fixture(scope="module")
def run(cuwhy, nvcc):
    def run(program, *arguments):
        path = nvcc(program) if program.endswith(".cu") else program
        env = {} if cuwhy.device == "gpu" else {"CUWHY_SIMULATED_CARD": 1}
        return cuwhy.run(path, *arguments, options=["--kernel", "^$"], env=env)

    return run


@pytest.mark.parametrize(
    ("scenario", "kind", "says"),
    [
        ("rare_path", "out-of-bounds", [r"^reach touched", r"points to byte 0 of 4096 bytes"]),
        ("other_thread", "out-of-bounds", r"^reach touched"),
        ("asserted", "device-assert", r"^insist failed an assertion: step != bad"),
        ("freed_in_struct", "use-after-free", r"freed"),
    ],
)
def test_one_launch_is_named_among_many(run, scenario, kind, says):
    run("kernels/culprit.cu", scenario).assert_finding(kind, blame=scenario, says=says)
    run("kernels/culprit.cu", scenario, "fixed").assert_silent("ok")


@pytest.mark.parametrize("scenario", ["steady", "in_graph"])
def test_a_range_has_the_culprit_and_nothing_far_from_it(run, scenario):
    result = run("kernels/culprit.cu", scenario)
    # On a slow machine, a breadcrumb may happen to stand on each side of it.
    says = "may have been reach launched at|^reach touched"
    finding = result.assert_finding("out-of-bounds", says=says)
    assert "idle<2>" not in words(finding)
    assert "idle<3>" not in words(finding)


def test_a_graph_looks_and_runs_as_the_program_made_it(run):
    run("kernels/culprit.cu", "in_graph", "fixed").assert_silent("163 nodes\nok")
    run("kernels/culprit.cu", "changed_graph").assert_silent("sums 200 100\nok")


@pytest.mark.parametrize(
    ("scenario", "says"),
    [
        ("strided", [r"row 31", r"\[17, 2, 1\].*int16.*2 of its 360", "least 51 rows"]),
        ("large", [r"class -1", r"\[99998\]", "1 of its 100000"]),
        ("real", [r"NaN", r"\[3\].*float16.*1 of its 4"]),
        ("in_graph", [r"row 12", r"\[5\]"]),
    ],
)
def test_a_guard_gives_the_bad_value(run, scenario, says):
    run("adapters/guarded.py", scenario).assert_finding("device-assert", blame=True, says=says)
    run("adapters/guarded.py", scenario, "fixed").assert_silent("ok")


@pytest.mark.parametrize(
    ("operator", "says"),
    [
        ("embedding", [r"embedding looks up row 7, but the table has 4", r"\[1, 0\]"]),
        ("index_select", [r"index 7 along dimension 1, whose size is 6", r"float32.*\(4, 6\)"]),
        ("nll_loss", r"class 7, but its input has 6"),
        ("gather", r"index 7 along dimension 0, whose size is 4"),
    ],
)
def test_pytorchs_operators_have_guards(run, operator, says):
    result = run("adapters/guarded.py", "with_pytorch", operator)
    result.assert_finding("device-assert", blame=True, says=says, alone=False)


def test_a_guard_that_was_broken_to_no_effect_is_not_blamed(run):
    finding = run("adapters/guarded.py", "harmless").assert_finding("device-assert", says="insist")
    assert "row 77" not in words(finding)
    run("adapters/guarded.py", "harmless", "fixed").assert_silent("ok")

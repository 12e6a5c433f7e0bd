"""Trails, the fixes that are chosen from them, and the numbers check in kernels."""

import json
import re
from functools import cache

import pytest
from harness import words

BOUNDS, NUMBER = "out-of-bounds", "invalid-number"
SIMULATED_CARD = {"CUWHY_SIMULATED_CARD": 1}

TOGETHER = {
    "loose_guard": (
        BOUNDS,
        r"i is blockIdx.x \* blockDim.x \+ threadIdx.x = 3 \* 32 \+ 4 = 100",
        "the test finds i <= last, where i is 100 and last is 100",
        "test for index < last",
    ),
    "wrong_width": (BOUNDS, r"y is blockIdx.x \* 2 \+ threadIdx.y", r"y \* width .* 6 \* 8"),
    "strided": (BOUNDS, r"blockIdx.x .* = 39", r"i \+ shift is 999 \+ 1 = 1000"),
    "either_limit": (BOUNDS, "past height.*below its limit, joined with &&"),
    "no_braces": (BOUNDS, "past n.*outside that test: put it inside"),
    "after_loop": (BOUNDS, "the last valid index is 4"),
    "row_length": (BOUNDS, "steps by rows, 7, from row to row, but a row's length is columns, 3"),
    "inner_length": (
        BOUNDS,
        "steps by inner, 9, from row to row, but a row's length is columns, 4",
    ),
    "halo": (BOUNDS, "if it is meant to hold that element, give tile 21"),
    "far_half": (
        BOUNDS,
        "half points past the end.*points 128 bytes from the start",
        "add 8 and not 32",
    ),
    "last_part": (BOUNDS, "added to part.*add 2 and not 16"),
    "rotate": (BOUNDS, r"write \(i % n \+ n\) % n"),
    "rotate_by_constant": (BOUNDS, "remainder of a negative"),
    "letters": (BOUNDS, "200 is read as -56"),
    "top_bin": (BOUNDS, "smaller of the index and 15"),
    "append": (BOUNDS, r"counter count\[0\]: set that to 0 before each launch"),
    "quads": (BOUNDS, "each float4 holds 4 numbers.*divide its limit by 4"),
    "short_step": ("data-race", "blocks of 32 threads start only 2 apart"),
    "short_update": ("data-race", "start only 2 apart.*overlap, use an atomic"),
    "short_loop": ("data-race", r"i \+= gridDim.x \* blockDim.x"),
    "grid_index": (BOUNDS, "each block has its own tile"),
    "entropy": (NUMBER, "multiplies infinity by 0", "leave out the elements that are 0"),
    "wide_entropy": (NUMBER, "multiplies infinity by 0", "logarithm of 0"),
    "high_limit": (BOUNDS, "since n is 400: make that limit 100, or give x 400 elements"),
    "pointer_sized": ("uninitialized-read", "size of a pointer.*128 bytes"),
    "angle": (NUMBER, "NaN from acos", r"cosines\[0\] \(1.00000012\)", "from -1 to 1"),
    "look_up": (
        BOUNDS,
        r"ids\[20\] holds 40",
        r"ids\[20\] was last written by number at",
        "keep the values in ids from 0 to 39",
    ),
    "in_place": (BOUNDS, r"next\[0\] \+ 1 is 7 \+ 1 = 8"),
    "through_shared": (BOUNDS, r"places\[31\] holds 62, which thread 31 of block 0 stored at"),
    "hashed": (BOUNDS, "2654435761 % 100 = 61", "keep the index below 50"),
    "pitched": ("uninitialized-read", "steps 40 bytes", "512 bytes apart", r"row \* pitch"),
    "root": (NUMBER, "square root of -1", r"sqrt\(x\[70\] - 2\) is sqrt\(1 - 2\) = NaN"),
    "logarithm": (NUMBER, "logarithm of a negative", r"from x\[0\] \(-1.5\)"),
    "power": (NUMBER, "negative number to a fractional power", r"x\[0\] \(-2\)"),
    "fixed_power": (NUMBER, "negative number to a fractional power", r"x\[0\] \(1\)"),
    "normalize": (
        NUMBER,
        "multiplies infinity by 0",
        r"exponential that overflows at .*, in thread 20 of block 0: from x\[20\] \(200\)",
        "subtract the largest",
    ),
    "halves": (NUMBER, "infinity from infinity", r"float16\(1000000\) = inf", "wider type"),
    "binned": (NUMBER, "divides 0 by 0", "used as an index"),
}

ALONE = {
    "wraps": (BOUNDS, r"22 \* 100000000 = 2200000000, which wraps to -2094967296", r"\(size_t\)"),
    "cut": (BOUNDS, "pointer was cut to 32 bits", "keep the address in a pointer"),
    "far_data": (BOUNDS, r"ids\[0\] holds 1073741824"),
    "this": ("kernel-arguments", "member of body", r"capture \*this"),
}

PYTHON = {
    "numba": {
        "shifted": (BOUNDS, r"column is row \* 2 \+ shift = 3 \* 2 \+ 2 = 8|row \* 2 \+ shift is"),
        "softmax": (NUMBER, "infinity by infinity", r"from scores\[0, 0\] \(2000\)"),
        "count": (BOUNDS, "index was made from NaN", r"what puts NaN in values\[1\]"),
    },
    "cupy": {
        "logarithm": (NUMBER, "logarithm of -2,", "reaches element 1"),
        "fetched": (NUMBER, "^CuPy's true_divide divides 0 by 0"),
        "compared": (NUMBER, "divides 0 by 0"),
        "softmax": (NUMBER, r"infinity is from element 1 of the array that was made at with_cupy"),
        "shift": (
            BOUNDS,
            r"i \* by is 2 \* 2 = 4|\* by is .* = 4, with the work of with_cupy.py:\d+",
        ),
        "look_up": (BOUNDS, r"table\[9\]", r"ids\[1\] holds 9"),
    },
    "triton": {
        "unmasked": (BOUNDS, "test against n .* put that test in its mask too"),
        "swapped": (BOUNDS, "steps by step, 20, .* a row's length is columns, 10"),
        "one_axis": (BOUNDS, "give the mask a test for each axis"),
        "short_rows": ("uninitialized-read", "have head write the rest too"),
        "total": ("data-race", r"tl\.atomic_add"),
        "number": ("data-race", r"start at program_id\(0\) \* BLOCK"),
        "scale": (
            BOUNDS,
            r"offsets is program_id\(0\) \* 128 \+ 72",
            "since n is 201: make that limit 200",
        ),
        "softmax": (NUMBER, "infinity from infinity", "given as a constant", "all masked"),
    },
    "torch": {
        "logarithm": (NUMBER, "logarithm of -1.5", r"first at \[1, 0\]", "result of torch.mean"),
        "in_place": (NUMBER, "square root of -4", r"1 NaN, the first at \[0, 1\]"),
        "softmax": (NUMBER, "infinity by infinity", "exponential that overflows, in torch.exp"),
        "masked_row": (NUMBER, "given as a constant, in .*masked_fill", "2 NaNs"),
        "distance": (NUMBER, "in the backward pass", "division by 0", "no finite derivative"),
        "where_trap": (NUMBER, "masked in the forward pass", "mask the input"),
        "fetched": (NUMBER, "divides 0 by 0"),
        "wrong_element": (NUMBER, "divides 0 by 0"),
        "half_adam": (NUMBER, "divides 0 by 0", "eps of 1e-8 is 0 in float16"),
        "times_infinity": (NUMBER, "multiplies infinity by 0", "use masked_fill or torch.where"),
        "diverging": (NUMBER, "lower the learning rate"),
        "divergence": (NUMBER, "log_target=True"),
        "ignored": (NUMBER, "cross_entropy", "all ignored"),
    },
}


@pytest.fixture(scope="module")
def run(cuwhy, nvcc):
    @cache
    def run(program, *arguments, checks="all", on_simulated_card=False):
        path = f"trail/{program}"
        path = nvcc(path, "--extended-lambda") if program.endswith(".cu") else path
        environment = SIMULATED_CARD if on_simulated_card else {}
        return cuwhy.run(path, *arguments, options=("--check", checks), env=environment)

    return run


def check(result, scenario, expected):
    kind, *says = expected
    severity = "warning" if kind == NUMBER else "error"
    return result.assert_finding(kind, blame=scenario, says=says, severity=severity, alone=False)


@pytest.mark.parametrize("scenario", TOGETHER)
def test_cause(run, scenario):
    check(run("trail.cu", "together"), scenario, TOGETHER[scenario])


def test_given_and_masked_nans_are_silent_beside_the_rest(run):
    result = run("trail.cu", "together")
    assert len(result.findings) == len(TOGETHER), str(result)
    assert not result.coverage.get("gave_up")


def test_a_wrap_that_is_meant_is_not_blamed(run):
    assert "wrap" not in words(check(run("trail.cu", "together"), "hashed", TOGETHER["hashed"]))


def marked(scenario):
    """A card does not check an address that has only 32 bits."""
    return pytest.param(scenario, marks=[pytest.mark.virtual] if scenario == "cut" else [])


@pytest.mark.parametrize("scenario", [marked(scenario) for scenario in ALONE])
def test_cause_of_a_failed_launch(run, scenario):
    check(run("trail.cu", scenario), scenario, ALONE[scenario])


def test_corrected_program_is_silent(run):
    run("trail.cu", "all", "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("framework", "scenario"), [(name, each) for name, table in PYTHON.items() for each in table]
)
def test_cause_in_python(run, cuwhy, framework, scenario):
    # A card does not find a tensor's unwritten elements.
    found = [each for each in PYTHON[framework] if cuwhy.device != "gpu" or each != "short_rows"]
    if scenario not in found:
        pytest.skip("holds only on the virtual GPU")
    result = run(f"with_{framework}.py")
    check(result, scenario, PYTHON[framework][scenario])
    assert len(result.findings) == len(found), str(result)


@pytest.mark.parametrize("framework", PYTHON)
def test_corrected_python_is_silent(run, framework):
    run(f"with_{framework}.py", "fixed").assert_silent(prints="ok")


def test_steps_are_a_field_and_notes(run):
    finding = check(run("trail.cu", "together"), "loose_guard", TOGETHER["loose_guard"])
    assert [step["source"].split()[0] for step in finding["trail"]] == ["int", "if"]
    for step in finding["trail"]:
        assert f"trail.cu:{step['line']}  {step['text']}" in finding["notes"]


def test_the_infinity_is_the_second_location(run):
    finding = check(run("trail.cu", "together"), "normalize", TOGETHER["normalize"])
    assert "INFINITY" in finding["locations"][1]["source"]


def test_numbers_is_a_check_of_its_own(run):
    assert NUMBER not in run("trail.cu", "together", checks="api,bounds,init,race,sync").kinds
    assert run("trail.cu", "together", checks="numbers").kinds.count(NUMBER) == 10


def test_an_overwritten_value_is_not_guessed_without_a_journal(run):
    finding = run("trail.cu", "together", checks="bounds").assert_finding(
        BOUNDS, blame="in_place", alone=False
    )
    assert "trail" not in finding


@pytest.mark.virtual
@pytest.mark.parametrize("scenario", ["loose_guard", "strided", "through_shared", "hashed"])
def test_a_card_has_trails_without_a_replay(run, scenario):
    result = run("trail.cu", "together", checks="bounds", on_simulated_card=True)
    check(result, scenario, TOGETHER[scenario])


@pytest.mark.virtual
@pytest.mark.parametrize(
    "scenario", ["in_place", "pitched", "root", "normalize", "far_half", "last_part"]
)
def test_a_card_takes_the_rest_from_replays(run, scenario):
    check(run("trail.cu", "together", on_simulated_card=True), scenario, TOGETHER[scenario])


@pytest.mark.virtual
def test_a_failed_card_says_what_it_lost(run):
    lost = run("trail.cu", "far_data", checks="bounds", on_simulated_card=True)
    finding = lost.assert_finding(BOUNDS, says="value from ids at .* no longer holds")
    assert "trail" not in finding
    replayed = run("trail.cu", "far_data", on_simulated_card=True)
    assert re.search(ALONE["far_data"][1], words(replayed.assert_finding(BOUNDS)))


@pytest.mark.virtual
def test_a_card_follows_cupys_nans(run):
    result = run("with_cupy.py", on_simulated_card=True)
    for scenario, expected in PYTHON["cupy"].items():
        check(result, scenario, expected)
    assert len(result.findings) == len(PYTHON["cupy"]), str(result)


def test_a_card_surveys_an_operators_tensors(run, cuwhy):
    result = run("surveyed.py", "views", checks="numbers", on_simulated_card=cuwhy.device != "gpu")
    found = {each["kernel"]: words(each) for each in result.findings}
    expected = json.loads(result.stdout)
    assert sorted(found) == sorted(expected)
    for title, notes in expected.items():
        assert all(note in found[title] for note in notes), (notes, found[title])


@pytest.mark.parametrize("ending", ["exit", "kill", "exit_after_wait", "orderly"])
def test_a_survey_that_an_abrupt_end_cuts_short_is_a_gap(run, cuwhy, ending):
    result = run("surveyed.py", ending, checks="numbers", on_simulated_card=cuwhy.device != "gpu")
    gaps = [gap["check"] for gap in result.coverage.get("gave_up", [])]
    if ending in ("exit", "kill"):
        assert gaps == ["numbers"]
        assert NUMBER not in [each["kind"] for each in result.findings]
    else:
        result.assert_finding(NUMBER, says="root of -2", severity="warning")
        assert not gaps


@pytest.mark.parametrize("framework", ["cupy", "torch"])
def test_a_held_nan_outlives_its_process(run, framework):
    result = run("killed.py", framework)
    result.assert_finding(NUMBER, blame=True, says="0 by 0.*ended abruptly", severity="warning")


@pytest.mark.virtual
@pytest.mark.parametrize("ending", ["abrupt", "orderly"])
def test_checks_that_an_abrupt_end_cuts_short_are_gaps(cuwhy, nvcc, ending):
    program = nvcc("trail/abrupt.cu")
    result = cuwhy.run(program, ending, options=["--leaks"], env=SIMULATED_CARD)
    result.assert_silent()
    gaps = {gap["check"] for gap in result.coverage.get("gave_up", [])}
    assert gaps == ({"process", "leaks"} if ending == "abrupt" else set())

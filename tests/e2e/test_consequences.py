"""A fault is left out only if it is known to follow from a finding that stands."""

import pytest
from harness import FOUND_ERRORS


@pytest.fixture(scope="module")
def program(cc):
    return cc("host/consequences.c")


@pytest.mark.parametrize(
    ("scenario", "kinds"),
    [
        ("failure-ignored", ["out-of-memory"]),
        ("null-fill-between-tries", ["invalid-copy"]),
        ("null-fill-before-a-retry", ["out-of-memory"]),
        ("null-kernel-after-failure", ["out-of-memory", "out-of-bounds"]),
    ],
)
def test_a_null_pointer_is_tied_to_a_failure_only_with_evidence(cuwhy, program, scenario, kinds):
    assert cuwhy.run(program, scenario).kinds == kinds


def test_a_launch_that_a_suppressed_fault_stops_is_not_clean(cuwhy, program, tmp_path):
    (tmp_path / "rules").write_text("misaligned\n")
    options = ["--strict", "--suppress", tmp_path / "rules"]
    result = cuwhy.run(program, "launch-after-misaligned", options=options)
    assert (result.status, result.findings) == (FOUND_ERRORS, []), str(result)
    assert "suppressed fault" in result.coverage["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    "scenario",
    [
        "first-call-of-a-thread",
        "fallback",
        "update-refused",
        "time-polled",
        "pinned-already",
        "ordered-by-another-process",
    ],
)
def test_what_the_program_handles_is_no_finding(cuwhy, nvcc, scenario):
    options = ["--check", "all", "--strict"]
    cuwhy.run(nvcc("host/handled.cu"), scenario, options=options).assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [("fallback-then-failure", "out-of-memory"), ("pinned-in-part", "api-error")],
)
def test_what_it_has_not_handled_is_one(cuwhy, nvcc, scenario, kind):
    assert cuwhy.run(nvcc("host/handled.cu"), scenario).kinds == [kind]


@pytest.mark.parametrize("where", ["before", "another-end"])
def test_a_short_array_accounts_only_for_overruns_of_its_own_end(cuwhy, where):
    result = cuwhy.run("two_overruns.py", where)
    assert [finding["kernel"] for finding in result.findings] == ["first", "second"], str(result)


def test_rows_that_run_into_each_other_are_one_overrun(cuwhy):
    result = cuwhy.run("triton_edges.py", "axis", options=["--check", "all"])
    result.assert_finding("out-of-bounds", blame="axis")

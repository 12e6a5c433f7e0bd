"""On a card, a launch that only repeats an earlier one is not looked into again.

Whatever then changes must be found as on the virtual GPU, which remembers no launch.
"""

import re

import harness
import pytest

KINDS = {
    "data": "out-of-bounds",
    "scalar": "out-of-bounds",
    "grid": "out-of-bounds",
    "freed": "use-after-free",
    "held": "use-after-free",
    "smaller": "out-of-bounds",
    "stream": "out-of-bounds",
    "reset": "out-of-bounds",
    "attribute": "launch-resources",
    "reloaded": "out-of-bounds",
    "lines": "out-of-bounds",
    "callers": "launch-resources",
    "capture": "out-of-bounds",
    "threads": "out-of-bounds",
}
CHECKS = ["--check", "api,bounds"]


@pytest.fixture(scope="module")
def on_both(cuwhy, nvcc, tmp_path_factory):
    program = nvcc("repeats.cu")
    env = {"CUWHY_SIMULATED_CARD": 1, "XDG_CACHE_HOME": tmp_path_factory.mktemp("cache")}

    def run(*arguments):
        on_card = cuwhy.run(program, *arguments, options=CHECKS, env=env)
        reference = cuwhy.run(program, *arguments, options=CHECKS, device="virtual")
        # What an invalid access reads on a real card depends on what lies there.
        if cuwhy.device != "gpu" or "fixed" in arguments:
            assert on_card.stdout == reference.stdout
        for count in ("launches", "checked"):
            assert on_card.coverage[count] == reference.coverage[count]
        return on_card, reference

    return run


def without_addresses(finding):
    return re.sub(r"0x[0-9a-f]+", "0x", harness.words(finding))


@pytest.mark.parametrize("scenario", KINDS)
def test_a_change_after_many_repeats_is_found(cuwhy, on_both, scenario):
    found, expected = (result.assert_finding(KINDS[scenario]) for result in on_both(scenario))
    assert harness.main_source(found) == harness.main_source(expected)
    # On a real card, an invalid access may land in a neighbour.
    assert cuwhy.device == "gpu" or without_addresses(found) == without_addresses(expected)
    on_both(scenario, "fixed")[0].assert_silent(prints="cudaSuccess")


@pytest.mark.parametrize(
    ("scenario", "comment", "words"),
    [("lines", "the later launch", "launched at"), ("callers", "the later caller", "called from")],
)
def test_a_repeat_has_its_own_stack(on_both, scenario, comment, words):
    lines = (harness.PROGRAMS / "repeats.cu").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith(comment))
    assert re.search(rf"{words} repeats.cu:{line}\b", on_both(scenario)[0].stderr)

"""No check tires: a fault of each kind is found after much correct work and many warnings."""

import pytest

pytestmark = pytest.mark.virtual

WARNINGS, LAUNCHES = 2000, 20_000
SURVIVED = [
    "out-of-bounds",
    "uninitialized-read",
    "data-race",
    "use-after-free",
    "context",
    "launch-config",
    "launch-resources",
    "invalid-copy",
    "invalid-free",
    "module-image",
    "symbol-not-found",
    "api-error",
    "out-of-memory",
]
LAST = [
    "kernel-arguments",
    "barrier-divergence",
    "misaligned",
    "device-assert",
    "deadlock",
    "host-access",
]


def run(cuwhy, nvcc, scenario, *options, on_card=False):
    """Return each planted finding's kind, with the word that its line blames."""
    env = {"CUWHY_SIMULATED_CARD": int(on_card)}
    program = nvcc("host/long_prefix.cu")
    result = cuwhy.run(program, scenario, options=["--check", "all", *options], env=env)
    planted = [each for each in result.findings if "absent" not in each["title"]]
    assert len(result.findings) - len(planted) == WARNINGS
    assert result.coverage["checked"] >= LAUNCHES and not result.coverage["gave_up"]
    lines = [" ".join(place.get("source", "") for place in each["locations"]) for each in planted]
    blamed = [line.partition("BLAME ")[2].split(" ")[0] for line in lines]
    return sorted(zip([each["kind"] for each in planted], blamed, strict=True))


@pytest.mark.parametrize("on_card", [False, True])
def test_faults_that_the_program_survives(cuwhy, nvcc, on_card):
    races = [("stream-race", "first-launch"), ("stream-race", "last-node")]
    expected = sorted(races + [(kind, kind) for kind in SURVIVED])
    assert run(cuwhy, nvcc, "survived", on_card=on_card) == expected


@pytest.mark.parametrize("kind", LAST)
def test_a_fault_that_ends_the_program(cuwhy, nvcc, kind):
    assert run(cuwhy, nvcc, kind) == [(kind, kind)]


def test_a_leak(cuwhy, nvcc):
    assert {kind for kind, _ in run(cuwhy, nvcc, "leak", "--leaks")} == {"leak"}

"""Programs from the generator beside this file. GENERATOR_SEEDS=FIRST:END chooses the seeds."""

import os
import re
from functools import cache
from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
SEEDS = range(*map(int, os.environ.get("GENERATOR_SEEDS", "0:24").split(":")))
ALL = ["--check", "all"]
# Work that has lost its order may also come before a fill, or after a free.
CONSEQUENCES = {"uninitialized-read", "use-after-free"}


@pytest.fixture(scope="module")
def generated(cc):
    main = HERE / "main.c"
    return cc(main, "-O1", *sorted(set(HERE.glob("*.c")) - {main}))


@cache
def run_without_cuwhy(generated, seed):
    plain = harness.run_process([generated, seed])
    # CUDA lets a card refuse an update that does not fit what it has set up for the node.
    if re.match(r"cuGraphExec(Update|Mem\w+NodeSetParams)\(.* failed", plain.stdout):
        pytest.skip("this card refuses one of the seed's updates of a graph")
    return plain


@pytest.fixture(params=["virtual", "card"])
def run(request, cuwhy, generated, tmp_path_factory):
    """Run a seed. With no GPU, the card is the simulated one."""
    on_card = request.param == "card"
    if cuwhy.device == "gpu" and not on_card:
        pytest.skip("holds only on the virtual GPU")
    env = {"XDG_CACHE_HOME": tmp_path_factory.getbasetemp() / "generated"}
    env["CUWHY_SIMULATED_CARD"] = int(on_card and cuwhy.device != "gpu")

    def run_seed(seed, omits=False):
        if cuwhy.device == "gpu":
            run_without_cuwhy(generated, seed)
        mode = ["omit-on-card" if on_card else "omit"] if omits else []
        options = ALL if on_card or omits else [*ALL, "--strict"]
        return cuwhy.run(generated, seed, *mode, options=options, env=env)

    run_seed.on_card = on_card
    return run_seed


def named_pair(finding):
    stacks = {stack["role"]: stack["frames"] for stack in finding["stacks"]}
    functions = [frame.get("function", "") for frame in stacks["access"] + stacks["other access"]]
    return frozenset(name for name in functions if name.startswith("work_0x"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_correct_program_gets_its_bytes_and_no_finding(run, seed):
    run(seed).assert_silent(prints="ok")


@pytest.mark.parametrize("seed", SEEDS)
def test_an_ordering_that_is_left_out_is_found(run, seed):
    result = run(seed, omits=True)
    if "nothing to leave out" in result.stdout:
        pytest.skip("this seed has no ordering whose loss must be seen")
    pairs = {frozenset(pair) for pair in re.findall(r"^race (\w+) (\w+)$", result.stdout, re.M)}
    named = {named_pair(each) for each in result.findings if each["kind"] == "stream-race"}
    # On a card, any kernel that is held behind one wait on a value may be what ends another.
    assert named or (run.on_card and result.coverage.get("gave_up")), str(result)
    assert named <= pairs, f"{named - pairs} do not race\n{result}"
    assert set(result.kinds) <= {"stream-race", *CONSEQUENCES}, str(result)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", SEEDS)
def test_the_bytes_are_those_of_a_run_without_cuwhy(cuwhy, generated, seed):
    plain = run_without_cuwhy(generated, seed)
    assert (plain.returncode, plain.stdout.split()[-1:]) == (0, ["ok"]), plain.stdout
    cuwhy.run(generated, seed).assert_silent(prints=plain.stdout)

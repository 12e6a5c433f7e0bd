"""Atomics against other streams' plain accesses, on the session's device and a simulated card."""

import pytest

RACES = {
    "fill-before": "count atomically updates bytes of bins that cudaMemsetAsync writes",
    "fill-after": "cudaMemsetAsync writes memory that count atomically updates",
    "free": "cudaFreeAsync frees memory that count atomically updates",
    "kernel-reads": "twice reads bytes of bins that count atomically updates",
    "kernel-writes": "count atomically updates bytes of bins that clear writes",
    "behind-own-atomics": "twice reads bytes of bins that count atomically updates",
    "retry-loop": "multiply atomically updates",
    "table": "insert atomically updates",
    "managed-fill-before": "tick atomically updates.*of managed memory",
}
CORRECT = [
    "one-histogram",
    "one-product",
    "other-bins",
    "last-ticket",
    "stop-flag",
    "request",
    "lock",
    "released-counter",
    "released-ticket",
    "host-polls",
    "stream-waits",
]


@pytest.fixture(params=["as it is", "as a card"])
def run(request, cuwhy, nvcc, tmp_path_factory):
    is_simulated = request.param == "as a card"
    if is_simulated and cuwhy.device == "gpu":
        pytest.skip("the card is real")
    cache = tmp_path_factory.getbasetemp() / "atomic_streams"
    env = {"CUWHY_SIMULATED_CARD": int(is_simulated), "XDG_CACHE_HOME": cache}
    program = nvcc("host/atomic_streams.cu")
    return lambda *words: cuwhy.run(program, *words, options=["--check", "all"], env=env)


@pytest.mark.parametrize("scenario", RACES)
def test_a_race_is_found_until_it_is_ordered(run, scenario):
    run(scenario).assert_finding("stream-race", blame=scenario, says=RACES[scenario])
    run(scenario, "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", CORRECT)
def test_a_correct_program_is_silent(run, scenario):
    run(scenario).assert_silent(prints="ok")


def test_a_copy_may_be_a_poll(run):
    says = "cudaMemcpyAsync reads memory that count atomically updates.*deliberate poll"
    run("copy").assert_finding("stream-race", blame="fetch", severity="warning", says=says)
    run("copy", "fixed").assert_silent(prints="ok")


def test_what_follows_a_poll_may_be_ordered_by_it(run):
    result = run("reset-after-poll")
    result.assert_finding("stream-race", severity="warning", says="may have polled", alone=False)
    assert result.status == 0, str(result)


def test_a_warning_hides_no_error(run):
    run("copy-of-more").assert_finding("stream-race", says="that count_and_mark writes")
    run("result-after-poll").assert_finding("stream-race", says="tick_and_fill writes", alone=False)

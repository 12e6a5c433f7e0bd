"""The less common ways to order work, on the session's device and on a simulated card."""

import pytest

ALL = ["--check", "all"]
virtual = pytest.mark.virtual
RACES = [
    "host-node",
    "polled-behind-wait",
    # A card may put both streams on one queue, where the wait would hold up the write.
    pytest.param("wait-before-write", marks=virtual),
    "launch-event",
    "synchronous-memory",
    "synchronous-context",
    pytest.param("between-cards", marks=virtual),
    "tall-column",
    "after-other-graphs",
    "across-growth",
]
CORRECT = ["pinned-in-pieces", "launch-beside-capture", "graph-over-growth", "batch-fills-input"]
ONLY_ON_CARDS = [
    "green-context",
    "node-updated-by-kernel",
    "cluster-size-changes",
    "first-launch-ends-a-wait",
]


@pytest.fixture(params=["as it is", "as a card"])
def run(request, cuwhy, nvcc, tmp_path_factory):
    is_simulated = request.param == "as a card"
    if is_simulated and cuwhy.device == "gpu":
        pytest.skip("the card is real")
    cache = tmp_path_factory.getbasetemp() / "orders"
    env = {"CUWHY_SIMULATED_CARD": int(is_simulated), "XDG_CACHE_HOME": cache}
    cards = [] if cuwhy.device == "gpu" else ["--device-count", "2"]
    program = nvcc("host/orders.cu")
    return lambda *words, options=(): cuwhy.run(
        program, *words, options=[*ALL, *cards, *options], env=env
    )


def assert_whole(result):
    result.assert_silent(prints="ok")
    assert not result.coverage["gave_up"], str(result)


@pytest.mark.parametrize("scenario", RACES)
def test_a_race_is_found_until_it_is_ordered(run, scenario):
    run(scenario).assert_finding("stream-race", blame=scenario)
    assert_whole(run(scenario, "fixed"))


@pytest.mark.parametrize("scenario", CORRECT)
def test_a_correct_program_is_silent(run, scenario):
    assert_whole(run(scenario, "fixed"))


@pytest.mark.gpu
@pytest.mark.parametrize("scenario", ONLY_ON_CARDS)
@pytest.mark.parametrize("options", [[], ALL])
def test_what_only_a_card_has_is_silent(cuwhy, nvcc, scenario, options):
    cuwhy.run(nvcc("host/card_orders.cu"), scenario, options=options).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ["freed-by-graph", "freed-by-later-graph"])
def test_a_graphs_memory_ends_with_its_free_node(run, scenario):
    run(scenario).assert_finding("use-after-free", says=r"\badd\b")
    assert_whole(run(scenario, "fixed"))


def test_a_failed_probe_does_not_account_for_a_null_pointer(run):
    result = run("null-after-probe")
    result.assert_finding("kernel-arguments", says="null pointer for out", alone=False)


def test_a_suppressed_copy_does_not_hide_a_kernels_overrun(run, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("invalid-copy\n")
    run("overrun-after-copy").assert_finding("invalid-copy")
    result = run("overrun-after-copy", options=["--suppress", rules])
    result.assert_finding("out-of-bounds", says="fill writes")
    assert result.report["suppressed"] == 1


def test_a_suppressed_argument_does_not_hide_its_launchs_overrun(cuwhy, tmp_path):
    rules, script = tmp_path / "rules", tmp_path / "bits.py"
    rules.write_text("kernel-arguments kernel=spread\n")
    script.write_text(
        "import cupy as cp\n"
        "code = 'extern \"C\" __global__ void spread(const long *bits, long *out)'\n"
        "code += '{ out[threadIdx.x] = bits[0]; }'\n"
        "cp.RawKernel(code, 'spread')((1,), (9,), (cp.ones(1, 'd'), cp.zeros(8, 'l')))\n"
    )
    cuwhy.run(script).assert_finding("kernel-arguments")
    result = cuwhy.run(script, options=["--suppress", rules])
    result.assert_finding("out-of-bounds", says=r"out\[8\]")

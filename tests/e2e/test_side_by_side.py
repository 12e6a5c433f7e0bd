"""Kernels that run beside other work: those that wait for it, and dependent launches."""

import pytest

ALL = ["--check", "all"]


def all_pass(result, scenarios):
    result.assert_silent(prints="".join(f"{name} ok\n" for name in scenarios))
    assert not result.coverage["unchecked"]


@pytest.mark.virtual
class TestWaiting:
    @pytest.fixture
    def run(self, cuwhy, nvcc):
        program = nvcc("side/waiting.cu")
        return lambda *names, threads=1: cuwhy.run(
            program, *names, options=[*ALL, "--threads", threads]
        )

    @pytest.mark.parametrize("threads", [1, 4])
    def test_a_kernel_goes_on_when_its_flag_is_set(self, run, threads):
        scenarios = ["kernel", "many-blocks", "copy", "host", "thread", "callback"]
        scenarios += ["counting", "clock", "ping-pong", "server"]
        all_pass(run(*scenarios, threads=threads), scenarios)

    @pytest.mark.parametrize(
        ("scenario", "says"),
        [
            ("forgotten", "polls flag; the host waits too"),
            ("same-stream", "a kernel that is given flag is queued behind consume"),
            ("default-stream", "a copy or fill that writes flag is queued behind consume"),
            ("host-too-late", "if the host is to change flag, do that before"),
            ("each-other", "1 other kernel waits too.*if the kernels wait for each other"),
        ],
    )
    def test_a_wait_that_nothing_can_end_is_a_deadlock(self, run, scenario, says):
        result = run(scenario)
        result.assert_finding("deadlock", blame=scenario, says=says)
        assert "failed" in result.stdout

    def test_a_wait_that_outlasts_the_program_is_a_warning(self, run):
        result = run("exits")
        result.assert_finding("deadlock", blame="exits", severity="warning", says="program ended")
        assert result.coverage["unchecked"]

    def test_a_wait_for_another_branch_of_a_graph_is_not_called_a_deadlock(self, run):
        run("graph").assert_finding("unsupported", blame="graph", says="branches of a graph")

    def test_checks_remember_what_came_before_the_wait(self, run):
        run("race").assert_finding("data-race", blame="race")

    def test_memory_that_is_freed_during_the_wait_is_not_read(self, run):
        run("freed").assert_finding("use-after-free", blame="freed")


class TestDependentLaunch:
    @pytest.fixture(params=["as it is", "simulated card"])
    def run(self, request, cuwhy, nvcc, tmp_path):
        program = nvcc("side/dependent.cu", "-arch=sm_90")
        if cuwhy.device == "gpu" and request.param != "as it is":
            pytest.skip("there is a real card")
        env = {"CUWHY_SIMULATED_CARD": int(request.param != "as it is"), "XDG_CACHE_HOME": tmp_path}
        return lambda *names: cuwhy.run(program, *names, options=ALL, env=env)

    # A card replays only a kernel's first three launches.
    @pytest.mark.parametrize(
        "scenarios",
        [
            ["waits", "tells", "fenced", "graph-waits"],
            ["already-read", "chain-in-order", "host-waits", "ordinary"],
        ],
    )
    def test_what_waits_or_need_not_is_silent(self, run, scenarios):
        all_pass(run(*scenarios), scenarios)

    @pytest.mark.parametrize(
        ("scenario", "says"),
        [
            ("no-wait", "consume reads bytes of middle that produce writes.*has ended"),
            ("one-warp", "bytes 128 to 511"),
            ("no-signal", "made its writes visible"),
            ("overwrite", "clear_then_wait writes bytes of cells that produce reads"),
            ("chain", "consume reads bytes of weights that produce writes"),
        ],
    )
    def test_an_access_before_the_wait_races(self, run, scenario, says):
        says = [says, r"call cudaGridDependencySynchronize\(\)"]
        run(scenario).assert_finding("stream-race", blame=scenario, says=says)

    @pytest.mark.virtual
    def test_in_a_graph(self, cuwhy, nvcc):
        result = cuwhy.run(nvcc("side/dependent.cu", "-arch=sm_90"), "graph", options=ALL)
        result.assert_finding("stream-race", blame="graph")


@pytest.mark.virtual
class TestLaunchesFromKernels:
    @pytest.fixture
    def run(self, cuwhy, nvcc):
        program = nvcc("side/children.cu", "-rdc=true")
        return lambda *names: cuwhy.run(program, *names, options=ALL)

    def test_children_run_in_an_order_that_a_card_may_choose(self, run):
        scenarios = ["streams", "recursion", "tail-loop", "in-order"]
        all_pass(run(*scenarios), scenarios)

    def test_a_build_without_lines_runs(self, cuwhy, nvcc):
        program = nvcc("side/children.cu", "-rdc=true", debug=False)
        all_pass(cuwhy.run(program, "streams"), ["streams"])

    @pytest.mark.parametrize(
        ("scenario", "kind", "says"),
        [
            ("overrun", "out-of-bounds", r"add \w+ cells\[256\].*launched by a kernel at"),
            ("empty", "launch-config", "launches add with 0 blocks of 32 threads"),
            ("too-large", "launch-resources", "100000 bytes"),
            ("private", "kernel-arguments", "a pointer to shared memory"),
            ("race", "stream-race", "spread"),
            ("waits", "unsupported", "only after its end"),
        ],
    )
    def test_faults(self, run, scenario, kind, says):
        run(scenario).assert_finding(kind, blame=scenario, says=says)

    def test_the_launching_thread_sees_a_refusal(self, run):
        assert "invalid configuration argument" in run("empty").stdout

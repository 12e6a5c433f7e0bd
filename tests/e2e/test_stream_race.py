"""Work on different streams that touches the same bytes, with and without order between it."""

import pytest

RACE = ["--check", "all"]
ORDERS = [
    "stream-wait",
    "context-wait",
    "polling",
    "event",
    "event-too-early",
    "wait-before-record",
    "event-in-graph",
    "chain",
    "pageable-copy",
    "free",
    "callback",
    "destroyed-while-busy",
]
SHAPES = {
    "legacy": "cuMemcpyDtoH reads.*default stream and a non-blocking stream do not wait",
    "per-thread": "a thread's own default stream",
    "prefetch": "writes memory that cuMemsetD8Async writes",
    "plain-fill": "cuMemsetD8 was queued at .* on the default stream",
    "halves": "bytes 2048 to 2048 of 4096 bytes",
    "columns": "bytes 32 to 32 of",
    "readers": "cuMemcpyDtoHAsync reads memory that cuMemcpyDtoDAsync writes",
    "pinned": "of pinned host memory",
    "early-free": "cuMemFreeAsync frees memory that cuMemsetD8Async writes",
    "loop": "cuStreamWaitEvent",
}
RUNTIME = {
    "kernels": "twice reads bytes of in that fill writes on another stream.*cudaStreamWaitEvent",
    "interleaved": "fill_strided writes",
    "after-graph": "cudaMemset(Async)? writes memory that .* writes on another stream",
    "in-graph": "in the same graph.*neither depends on the other",
}


def check_twins(cuwhy, program, scenario, **expected):
    cuwhy.run(program, scenario, options=RACE).assert_finding("stream-race", **expected)
    cuwhy.run(program, scenario, "fixed", options=RACE).assert_silent(prints="ok")


@pytest.mark.parametrize("scenario", ORDERS)
def test_each_kind_of_order(cuwhy, cc, scenario):
    says = r"cuMemcpyDtoDAsync reads memory that cuMemsetD8Async writes.*queued at \S+\.c:\d+"
    check_twins(cuwhy, cc("host/driver_streams.c"), scenario, blame="consumer", says=says)


@pytest.mark.parametrize("scenario", SHAPES)
def test_streams_and_footprints(cuwhy, cc, scenario):
    check_twins(cuwhy, cc("host/driver_streams.c"), scenario, blame=scenario, says=SHAPES[scenario])


@pytest.mark.virtual
@pytest.mark.parametrize("scenario", RUNTIME)
def test_kernels_and_graphs(cuwhy, nvcc, scenario):
    program = nvcc("host/runtime_calls.cu")
    check_twins(cuwhy, program, scenario, blame=scenario, says=RUNTIME[scenario])


def test_atomics_on_two_streams_do_not_race(cuwhy, nvcc):
    cuwhy.run(nvcc("host/runtime_calls.cu"), "atomics", options=RACE).assert_silent(prints="ok")


def test_races_are_not_looked_for_without_the_check(cuwhy, cc):
    cuwhy.run(cc("host/driver_streams.c"), "legacy", options=["--check", "api"]).assert_silent()


def test_many_threads_and_forks_draw_nothing(cuwhy, cc):
    cuwhy.run(cc("host/driver_streams.c"), "threads", options=RACE).assert_silent(prints="ok")


def test_stream_zero_is_the_threads_own_where_the_program_was_built_so(cuwhy, cc):
    program = cc("host/driver_streams.c", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
    result = cuwhy.run(program, "legacy", "fixed", options=RACE)
    result.assert_finding("stream-race", blame="legacy", says="a thread's own default stream")


@pytest.mark.virtual
@pytest.mark.parametrize(
    "scenario",
    [
        "other-buffer",
        "later-page",
        "earlier-page",
        "after-scan",
        "same-page-after-call",
        "overwritten",
    ],
)
def test_no_wait_is_assumed_after_a_suppressed_race(cuwhy, nvcc, tmp_path, scenario):
    program, rules = nvcc("host/suppressed_races.cu"), tmp_path / "rules"
    rules.write_text("version 2\nstream-race function=known_read\nstream-race kernel=known_fill\n")
    options = [*RACE, "--suppress", rules]
    blame = scenario if scenario == "overwritten" else "fresh-read"
    cuwhy.run(program, scenario, options=options).assert_finding("stream-race", blame=blame)
    result = cuwhy.run(program, scenario, "fixed", options=options)
    result.assert_silent(prints="ok")
    assert result.report["suppressed"] > 0
    assert len(cuwhy.run(program, scenario, options=RACE).findings) == 1

"""Wrong answers that raise no error, and errors whose cause lies elsewhere. Each scenario has a
twin that applies the printed fix, and the programs also hold patterns that are meant."""

import re
from functools import cache

import pytest
from harness import ROOT
from test_kernel_docs import essence

UNWRITTEN, RACE, COPY = "uninitialized-read", "data-race", "invalid-copy"
ERROR, WARNING = "error", "warning"

OUTPUTS = {
    "rounded_down": (UNWRITTEN, WARNING, r"232 of the 1000.*out\[767\].*launch 4 blocks along x"),
    "swapped_grid": (UNWRITTEN, WARNING, r"\(32, 96\), only columns 0 to 31.*swap.* to \(6, 2\)"),
    "no_block_index": (UNWRITTEN, WARNING, "never reads its block's index along x"),
    "hole_is_used": (UNWRITTEN, ERROR, r"in\[96\].*count_up was launched.*launch 4 blocks"),
    "half_copied": (UNWRITTEN, ERROR, "64 is the number of elements"),
    "copied_packed": (UNWRITTEN, WARNING, "as if they were packed.*80 bytes.*two dimensions"),
    "written_packed": (UNWRITTEN, WARNING, r"written as if packed.*write row y at y \* 512"),
    "unset_sum": (UNWRITTEN, ERROR, r"uses sum before.*declared at outputs.cu:\d+"),
    "unset_best": (UNWRITTEN, ERROR, "uses best before.*decides a branch"),
    "two_arrays": (RACE, WARNING, "overwrites values by writing indices.*where values ends"),
}
HINTS = {
    "last_left_out": (UNWRITTEN, r"1 of the 100 elements.*out\[98\].*after testing its index at"),
    "every_other": (UNWRITTEN, "1 of every 2 elements is written"),
    "ones_by_bytes": (COPY, "each int of weights is 16843009"),
}
ORDERS = {
    "lost_update": (RACE, WARNING, r"one update is lost.*atomicAdd\(&"),
    "lost_in_shared": (RACE, WARNING, r"one update is lost.*atomicAdd\(&bins"),
    "no_writer_fence": (RACE, WARNING, r"its writer has no fence.*__threadfence\(\) between"),
    "narrow_writer_fence": (RACE, WARNING, "its writer has a fence only for its own block"),
    "lock_without_release": (RACE, WARNING, "writes .* behind a flag or a lock"),
    "last_block": (RACE, WARNING, "its writer has no fence"),
    "narrow_reader_fence": (RACE, WARNING, "only its own block's fence.*in place of"),
    "narrow_holder": (RACE, WARNING, "lock that blocks share.*block 1 takes the lock.*in place of"),
    "narrow_first_holder": (RACE, WARNING, "lock that blocks share.*block 0 takes the lock"),
    "stale_line": (RACE, WARNING, r"the same 128 bytes.*__threadfence\(\) after the wait"),
    "next_pass": (RACE, ERROR, r"next pass.*__syncthreads\(\) at the end of the loop"),
    "no_barrier_in_loop": (RACE, ERROR, "between the two accesses, and.*between the passes"),
    "within_blocks": (RACE, ERROR, r"\nput __syncthreads\(\) between the two accesses"),
    "across_blocks": (RACE, ERROR, "separate array.*blocks race with each other too"),
    "idle_block_axis": (RACE, ERROR, r"4 threads along y.*1 along y in the block.*threadIdx\.y"),
    "idle_grid_axis": (RACE, ERROR, r"3 blocks along y.*1 along y in the grid.*blockIdx\.y"),
}
HOST = {
    "escapes_capture": ("launch-config", WARNING, "not in the graph.*works on count too"),
    "dead_local": ("use-after-free", ERROR, "local variable of a function that has returned"),
    "constant_changed": ("stream-race", ERROR, "scale reads.*bytes 0 to 3 of.*factors"),
    "pitch": ("api-error", ERROR, "516 bytes apart.*multiple of 32.*cudaMallocPitch"),
    "texture_start": ("api-error", ERROR, "4 bytes past a multiple of 512"),
}
VIRTUAL_HOST = {
    "staging": ("stream-race", ERROR, "host code writes memory that cudaMemcpyAsync reads"),
    "managed_input": ("stream-race", ERROR, "host code writes bytes of in that copy reads"),
    "wide_fill": (COPY, WARNING, "only its lowest byte, 0xff.*each int then holds -1"),
    "early_time": ("api-error", WARNING, "device not ready.*cudaEventSynchronize"),
}
PYTHON = {
    "numba_grid": (UNWRITTEN, WARNING, "rows 0 to 31 and columns 0 to 47.*4 blocks along y.*3 bl"),
    "numba_forall": (UNWRITTEN, WARNING, "the count of all 300 items"),
    "cupy_template": (UNWRITTEN, ERROR, "uses sum before it has a value"),
}
PROGRAMS = {
    "outputs.cu": (OUTPUTS, []),
    "orders.cu": (ORDERS, []),
    "host.cu": (HOST, list(HOST)),
    "wrong_answers.py": (PYTHON, []),
}
ALONE = {
    "recursion": ("out-of-bounds", "stack of 1024 bytes.*cudaLimitStackSize"),
    "local_arrays": ("out-of-memory", r"roomy<65536> needs .* GiB for its local arrays"),
    "kept_stacks": ("out-of-memory", r"local arrays of roomy<65536>.*cudaLimitStackSize.*1024"),
}


@pytest.fixture(scope="module", params=["plain", "simulated card"])
def run(request, cuwhy, nvcc, tmp_path_factory):
    env = {"CUWHY_THREADS": 1}
    if request.param != "plain":
        if cuwhy.device == "gpu":
            pytest.skip("the card is real")
        env |= {"CUWHY_SIMULATED_CARD": 1, "XDG_CACHE_HOME": tmp_path_factory.mktemp("cache")}

    @cache
    def run(file, *arguments, fails=False):
        if file.endswith(".py") and request.param != "plain":
            pytest.skip("the card's part is the same as for CUDA C")
        program = f"kernels/{file}" if file.endswith(".py") else nvcc(f"wrong/{file}")
        variables = env | ({"FAIL": 1} if fails else {})
        return cuwhy.run(program, *arguments, options=["--check", "all"], env=variables)

    return run


def check(result, scenario, kind, severity, says):
    return result.assert_finding(kind, blame=scenario, says=says, severity=severity, alone=False)


@pytest.mark.parametrize("file", PROGRAMS)
def test_each_fault_is_one_finding(run, file):
    table, names = PROGRAMS[file]
    result = run(file, "faulty", *names)
    for scenario, row in table.items():
        check(result, scenario, *row)
    assert len(result.findings) == len(table), str(result)


@pytest.mark.parametrize("file", PROGRAMS)
def test_applying_the_fixes_works(run, file):
    run(file, "fixed", *PROGRAMS[file][1]).assert_silent(prints="ok")


def test_the_picture_has_the_shape_of_the_hole(run):
    finding = check(run("outputs.cu", "faulty"), "swapped_grid", *OUTPUTS["swapped_grid"])
    cells = ("#" * 21 + "." * 43) * 32
    assert finding["picture"]["array"] == "image"
    assert finding["picture"]["hole"] == {
        "rows": 32,
        "columns": 96,
        "cells_across": 64,
        "cells": cells,
    }


def test_hints_are_for_a_failure_with_no_other_finding(run):
    result = run("outputs.cu", "faulty", *HINTS, "padding", "on_purpose", fails=True)
    for scenario, (kind, says) in HINTS.items():
        check(result, scenario, kind, WARNING, [says, "this may be meant"])
    assert len(result.findings) == len(HINTS) and result.status == 1, str(result)
    assert not run("outputs.cu", "fixed", *HINTS, fails=True).findings
    assert len(run("outputs.cu", "faulty", *HINTS, "unset_sum", fails=True).findings) == 1


@pytest.mark.parametrize("scenario", ALONE)
def test_stacks(run, scenario):
    kind, says = ALONE[scenario]
    run("host.cu", "faulty", scenario).assert_finding(kind, blame=scenario, says=says)
    run("host.cu", "fixed", scenario).assert_silent(prints="ok")


@pytest.mark.virtual
def test_host_code_that_does_not_wait_or_means_a_wider_value(cuwhy, nvcc):
    program = nvcc("wrong/host.cu")
    result = cuwhy.run(program, "faulty", *VIRTUAL_HOST)
    for scenario, row in VIRTUAL_HOST.items():
        check(result, scenario, *row)
    assert len(result.findings) == len(VIRTUAL_HOST), str(result)
    cuwhy.run(program, "fixed", *VIRTUAL_HOST).assert_silent(prints="ok")


@pytest.mark.virtual
def test_patterns_that_are_meant_are_silent_on_several_host_threads(cuwhy, nvcc):
    cuwhy.run(nvcc("wrong/orders.cu"), "fixed", env={"CUWHY_THREADS": 4}).assert_silent()


@pytest.mark.virtual
def test_a_thread_starts_on_device_zero(cuwhy, nvcc):
    program, options = nvcc("wrong/host.cu"), ["--device-count", "2"]
    cuwhy.run(program, "faulty", "thread_device", options=options).assert_finding(
        "context", blame="thread_device", says=r"in this thread, call cudaSetDevice\(1\)"
    )
    cuwhy.run(program, "fixed", "thread_device", options=options).assert_silent(prints="ok")


@pytest.mark.virtual
def test_a_late_destructor_is_a_finding_only_if_it_fails_the_program(cuwhy, nvcc):
    program = nvcc("wrong/host.cu")
    cuwhy.run(program, "faulty", "late_destructor").assert_finding(
        "context", blame="late_destructor", says="cudaErrorCudartUnloading.*before main returns"
    )
    cuwhy.run(program, "fixed", "late_destructor").assert_silent(prints="ok")
    assert not cuwhy.run(program, "fixed", "late_destructor", env={"FAIL": 1}).findings


def test_thrust_on_raw_pointers(cuwhy, nvcc):
    program = nvcc("wrong/thrust.cu")
    cuwhy.run(program).assert_finding("host-access", blame=True, says="pass thrust::device")
    cuwhy.run(program, "fixed").assert_silent(prints="ok")


@pytest.mark.virtual
def test_the_example_in_the_docs(cuwhy, nvcc):
    page = (ROOT / "docs" / "wrong-answers.md").read_text()
    arguments, shown = re.search(r"\$ cuwhy run ./outputs (.*?)\n(.*?)```", page, re.S).groups()
    assert essence(shown) in essence(cuwhy.run(nvcc("wrong/outputs.cu"), *arguments.split()).stderr)

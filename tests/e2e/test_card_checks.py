"""The checks that run on a real GPU must agree with the virtual GPU's.

With no card, the virtual GPU poses as one and runs the rewritten kernels without checking them.
"""

import re

import harness
import pytest

FAULTS = {
    "argument": ("out-of-bounds", [r"from\[1000\]", "3 of 1024 threads", "thread 229 of block 3"]),
    "before": ("out-of-bounds", [r"from\[-1\]"]),
    "shapes": ("out-of-bounds", ["thread 231 of block 3"]),
    "gather": ("out-of-bounds", ["gather reads"]),
    "atomic": ("out-of-bounds", [r"bins\[1000\]"]),
    "shared": ("out-of-bounds", [r"left\[64\]", "2 of 128 threads"]),
    "dynamic": ("out-of-bounds", ["dynamic shared"]),
    "local": ("out-of-bounds", ["local"]),
    "constant": ("out-of-bounds", [r"weights\[8\]"]),
    "variable": ("out-of-bounds", [r"history\[16\]"]),
    "loaded": ("out-of-bounds", ["32 of 64 threads"]),
    "many": ("out-of-bounds", ["32 of 64 threads"]),
    "merged": ("out-of-bounds", [r"other\[10\]"]),
    "swapped": ("out-of-bounds", [r"a\[64\]"]),
    "callee": ("out-of-bounds", ["thread 63"]),
    "async": ("out-of-bounds", ["thread 63"]),
    "cooperative": ("out-of-bounds", ["together reads"]),
    "graph": ("out-of-bounds", ["shift reads"]),
    "threads": ("out-of-bounds", ["shift reads"]),
    "unwaited": ("out-of-bounds", ["3 of 1024 threads"]),
    "freed": ("use-after-free", ["freed"]),
    "chase": ("use-after-free", ["freed"]),
    "null": ("out-of-bounds", ["null"]),
    "far": ("out-of-bounds", ["leap reads"]),
    "displaced": ("out-of-bounds", ["displace reads"]),
    "misaligned": ("misaligned", ["16"]),
    "assertion": ("device-assert", ["<= most"]),
}
# A card stops at the first thread that gets there, whichever that is.
FATAL = {"null", "far", "displaced", "misaligned", "assertion"}
CHECKS = ["--check", "api,bounds"]


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc("card_checks.cu")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def checked_kernels(cache):
    return list(cache.glob("cuwhy/kernels/*"))


@pytest.fixture
def on_card(cuwhy, cache):
    def run(*command, options=CHECKS, **variables):
        env = {"CUWHY_SIMULATED_CARD": 1, "XDG_CACHE_HOME": cache, **variables}
        return cuwhy.run(*command, options=options, env=env)

    return run


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


@pytest.mark.parametrize("scenario", FAULTS)
def test_fault_reads_as_on_the_virtual_gpu(cuwhy, on_card, program, scenario):
    kind, says = FAULTS[scenario]
    result = on_card(program, scenario)
    found = result.assert_finding(kind, blame=scenario, says=says)
    reference = cuwhy.run(program, scenario, options=CHECKS, device="virtual")
    expected = reference.assert_finding(kind, blame=scenario)
    # What an invalid access reads or breaks on a real card depends on what lies there.
    assert cuwhy.device == "gpu" or result.stdout == reference.stdout
    assert not result.coverage["unchecked"]
    if scenario not in FATAL:
        assert without_addresses(harness.words(found)) == without_addresses(harness.words(expected))


@pytest.mark.parametrize("scenario", [*FAULTS, "tile", "differences", "heap", "too_wide"])
def test_correct_kernel_is_silent_and_unchanged(cuwhy, on_card, program, scenario):
    reference = cuwhy.run(program, scenario, "fixed", options=["--check", "api"])
    for general in (0, 1):
        result = on_card(program, scenario, "fixed", CUWHY_GENERAL_CHECKS=general)
        result.assert_silent()
        assert result.stdout == reference.stdout
        assert not result.coverage["unchecked"]


def test_pointer_before_its_array_is_no_error(on_card, program):
    """Where it points into a neighbour, as on a real card, it draws a warning."""
    result = on_card(program, "one_based", "fixed")
    assert (result.status, result.stdout.split(",")[0]) == (0, "cudaSuccess"), str(result)
    assert all("offset on purpose" in finding["fix"] for finding in result.findings)


def test_an_inner_pointer_that_spills_into_a_neighbour_is_an_error(on_card, program):
    on_card(program, "spill").assert_finding("out-of-bounds", blame="spill")
    on_card(program, "spill", "fixed").assert_silent()


def test_start_of_an_array_is_told_from_the_end_of_its_neighbour(on_card, program):
    on_card(program, "neighbour").assert_finding("out-of-bounds", blame=True, says=r"from\[-1\]")
    on_card(program, "neighbour", "fixed").assert_silent()


@pytest.mark.parametrize("scenario", ["freed_managed", "freed_pinned", "freed_async"])
def test_loaded_pointer_to_any_freed_memory(on_card, program, scenario):
    on_card(program, scenario).assert_finding("use-after-free", blame="freed")
    on_card(program, scenario, "fixed").assert_silent()


def test_tile_is_held_to_its_array(on_card, program):
    on_card(program, "tile").assert_finding("out-of-bounds", blame="tile", says="fill_tile writes")


def test_debug_build_is_followed_into_its_calls(on_card, nvcc):
    program = nvcc("card_checks.cu", "-G")
    for scenario in ("callee", "local", "merged", "shared", "loaded", "constant"):
        on_card(program, scenario).assert_finding("out-of-bounds", blame=scenario)
        on_card(program, scenario, "fixed").assert_silent()
    for scenario in ("differences", "cooperative", "async"):
        on_card(program, scenario, "fixed").assert_silent()


def test_every_device_and_a_reset(cuwhy, on_card, program):
    options = [*CHECKS, "--device-count", "2"] if cuwhy.device != "gpu" else CHECKS
    result = on_card(program, "devices", options=options)
    result.assert_finding("out-of-bounds", blame="devices", says=r"bins\[1000\]")
    assert not result.coverage["unchecked"]


@pytest.mark.parametrize("checks", ["all", "race"])
def test_stream_race_needs_no_replay(on_card, program, checks):
    options = ["--check", checks]
    on_card(program, "late_race", options=options).assert_finding("stream-race", says="shift")
    on_card(program, "late_race", "fixed", options=options).assert_silent()


def test_numba_loops_are_proved_and_axes_checked(on_card, tmp_path):
    on_card("card_rows.py", "fixed", XDG_CACHE_HOME=tmp_path).assert_silent(prints="ok")
    assert not checked_kernels(tmp_path)
    on_card("card_rows.py").assert_finding("out-of-bounds", blame=True, says="axis 1")


def test_a_reinterpreted_tensor_keeps_its_bounds(on_card):
    result = on_card("triton_edges.py", "reinterpreted")
    result.assert_finding("out-of-bounds", blame="reinterpreted", says=r"cells\[1500\]")


def test_an_empty_slice_is_a_null_pointer(on_card):
    on_card("triton_edges.py", "empty").assert_finding("kernel-arguments", says="null pointer")


def test_launch_that_fails_still_fails(on_card, program):
    result = on_card(program, "too_wide")
    assert "cudaSuccess\n" not in result.stdout
    result.assert_finding("launch-config", says="64")


def test_what_cannot_be_analysed_is_listed(on_card, program):
    result = on_card(program, "recursive")
    result.assert_silent(prints="cudaSuccess")
    assert [item["kernel"] for item in result.coverage["unchecked"]] == ["recurse"]
    assert "recursive" in result.coverage["unchecked"][0]["reason"]


@pytest.mark.gpu
def test_ptx_for_another_card_is_not_used(on_card, nvcc):
    targets = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_75,code=compute_75"]
    result = on_card(nvcc("card_tuned.cu", *targets, debug=False))
    assert "sm_75" in result.coverage["unchecked"][0]["reason"]


def test_proved_launch_runs_the_original(on_card, program, tmp_path):
    for scenario in ("argument", "shared", "dynamic"):
        on_card(program, scenario, "fixed", XDG_CACHE_HOME=tmp_path).assert_silent()
    assert not checked_kernels(tmp_path)


def test_sizes_that_keep_changing_are_still_proved(on_card, nvcc, tmp_path):
    program = nvcc("card_changing.cu")
    on_card(program, "fixed", XDG_CACHE_HOME=tmp_path).assert_silent(prints="cudaSuccess")
    assert not checked_kernels(tmp_path)
    on_card(program).assert_finding("out-of-bounds", blame=True, says="sum_rows reads")


def test_a_line_that_is_watched_no_longer_is_said(on_card, nvcc):
    assert "faulted in 200 launches" in on_card(nvcc("card_changing.cu"), "always").stderr


@pytest.mark.parametrize("scenario", FAULTS)
def test_formulas_clear_no_fault(on_card, program, scenario):
    result = on_card(program, scenario, CUWHY_CHANGING_SIZES=1)
    result.assert_finding(FAULTS[scenario][0], blame=scenario)


def test_cache_is_reused_and_survives_damage(on_card, program, tmp_path):
    def run():
        on_card(program, "atomic", XDG_CACHE_HOME=tmp_path).assert_finding("out-of-bounds")
        (entry,) = checked_kernels(tmp_path)
        return entry

    entry = run()
    inode, content = entry.stat().st_ino, entry.read_bytes()
    assert run().stat().st_ino == inode
    entry.write_bytes(content[:100])
    assert len(run().read_bytes()) == len(content)


@pytest.mark.virtual
def test_rewritten_kernels_assemble(on_card, program, cache, tmp_path):
    """The simulated card's compiler gives back the PTX, so the cache holds that."""
    on_card(program, "merged")
    assert checked_kernels(cache)
    for entry in checked_kernels(cache):
        path = tmp_path / "kernel.ptx"
        path.write_bytes(entry.read_bytes().partition(b"\0")[0])
        done = harness.run_process(["ptxas", "-arch=sm_90a", "-c", "-O0", path, "-o", "/dev/null"])
        assert done.returncode == 0, done.stderr


def test_a_large_kernel_is_not_compiled_for_small_sound_launches(on_card, program, tmp_path):
    result = on_card(program, "unrolled", "fixed", XDG_CACHE_HOME=tmp_path)
    result.assert_silent()
    assert not result.coverage["unchecked"]
    assert not checked_kernels(tmp_path)
    on_card(program, "unrolled", XDG_CACHE_HOME=tmp_path).assert_finding(
        "out-of-bounds", blame="unrolled"
    )
    assert checked_kernels(tmp_path)

"""Bulk and tensor copies, wgmma, mbarriers and clusters: real kernels, and each fault in them."""

import re

import pytest
from harness import BUILD, PROGRAMS

ALL = ["--check", "all"]
QUICK = ["--check", "api,bounds"]
HOPPER = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
CUTLASS = BUILD / "cutlass" / "cutlass_library" / "source" / "include"

# By the step that is left out of the pipeline.
OMISSIONS = {
    "start": ("uninitialized-read", r"mbarrier .* in another block.*cluster\.sync"),
    "empty": ("data-race", "refills .* earlier tensor copy.*only once its users are done"),
    "full": ("data-race", "before the tensor copy that brings it has landed.*parity"),
    "commit": ("data-race", "refills .* wgmma may still be reading.*commit the wgmma"),
    "previous": ("data-race", r"refills .* wgmma may still be reading.*wgmma\.wait_group"),
    "release": ("deadlock", "expects 4 arrivals, but gets 0.*no thread has ever arrived"),
    "last": ("data-race", "accumulators.*is committed.*1024 of 1536 threads"),
    "store_commit": ("data-race", "overwrites .* tensor copy may still be reading.*commit it"),
    "stored": ("data-race", r"overwrites .* tensor copy may still be reading.*wait_group\.read"),
    "reuse": ("data-race", "another thread has waited for the tensor copy"),
    "proxy": ("data-race", r"no proxy fence.*fence\.proxy\.async"),
    "written": ("data-race", "reads .* while another thread may still be writing"),
    "drain": ("data-race", "exits while a tensor copy may still be reading"),
    "end": ("data-race", r"which may have exited.*cluster\.sync"),
}
LASTING = {
    "short_count": ("data-race", "256 bytes came that it did not expect"),
    "refilled": ("data-race", "refills .* another thread may still be reading.*wrong parity"),
    "unannounced": ("data-race", "the mbarrier ready before it is initialised"),
    "never_made": ("uninitialized-read", "the mbarrier ready, which nothing has initialised"),
    "small_copies": ("data-race", r"staged\[3\]\[0\].*wait for the copy"),
    "unreleased_stage": ("data-race", "before its release.*before it is filled again"),
    "refilled_neighbour": ("data-race", r"earlier bulk copy.*such as cluster\.sync"),
    "copy_in_flight": ("data-race", r"before the cp\.async that brings it"),
    "unwritten_row": ("uninitialized-read", "8064 of 8192 bytes had been written"),
    "wide_descriptor": ("out-of-bounds", "a wgmma .* past the end of tile.*descriptor"),
    "unwritten_source": ("uninitialized-read", "none of argument 4 had been written"),
    "past_the_end": ("out-of-bounds", "a bulk copy .* past the end .* 8192 bytes"),
    "large_map": ("out-of-bounds", r"encoded at \S*tiles.cuh.*40 rows of 64 float32.*10240 bytes"),
    "enlarged_map": ("out-of-bounds", r"\A(?!.*encoded at).*a tensor copy .* past the end"),
    "early_visit": ("data-race", r"mail\[0\] .* may not have started"),
    "early_exit": ("data-race", r"mail\[0\] .* may have exited"),
    "block_barrier": ("data-race", r"a thread of another block.*put cluster\.sync\(\)"),
    "past_the_neighbour": ("out-of-bounds", r"bins\[128\].*6 of 768 threads"),
}
# With the error that the program sees.
ENDING = {
    "long_count": ("deadlock", r"1024 bytes, but gets 512.*expected at \S+, .* copy at", "Timeout"),
    "wrong_parity": ("deadlock", "gives the parity 0.*without any wait seeing it", "Timeout"),
    "few_arrivals": ("deadlock", "met expects 128 arrivals, but gets 100", "Timeout"),
    "half_a_warpgroup": ("deadlock", "64 threads wait for the rest of a warpgroup", "Timeout"),
    "odd_size": ("misaligned", "40 bytes, which is no multiple of 16", "Timeout"),
    "odd_source": ("misaligned", "12 bytes past a multiple of 16", "MisalignedAddress"),
    "odd_tile": ("misaligned", "64 bytes past a multiple of 128", "MisalignedAddress"),
    "no_alignas": ("misaligned", r"8 bytes past .*alignas\(128\)", "MisalignedAddress"),
    "odd_corner": ("misaligned", "element 3 of a row.*a multiple of 4", "IllegalInstruction"),
    "no_map": ("kernel-arguments", "no valid tensor map", "IllegalInstruction"),
    "local_map": ("kernel-arguments", "local memory.*__grid_constant__", "IllegalAddress"),
    "wrong_rank": ("kernel-arguments", "1 coordinate, but .* rank 2", "IllegalInstruction"),
    "negative_store": ("out-of-bounds", "coordinate -1 of axis 1", "IllegalInstruction"),
    "many_arrivals": ("barrier-divergence", "2 arrivals .* only 1", "LaunchFailure"),
    "no_cluster": ("out-of-bounds", "rank 1, but its cluster has 1 block", "IllegalInstruction"),
}
NEVER_ENDING = [name for name, (*_, error) in ENDING.items() if error == "Timeout"]


@pytest.fixture(scope="module")
def program(cuwhy, nvcc):
    """On a card the waits are bounded, so that nothing can hang it."""
    bound = ["-DMOST_TRIES=1000000"] * (cuwhy.device == "gpu")
    return lambda name: nvcc(f"hopper/{name}.cu", HOPPER, *bound)


@pytest.mark.parametrize("switch", [{}, {"CUWHY_THREADS": 4}, {"CUWHY_PLAIN": 1}], ids=str)
def test_pipeline_is_silent(cuwhy, program, switch):
    cuwhy.run(program("pipeline"), options=ALL, env=switch).assert_silent(prints="ok")


@pytest.mark.virtual
@pytest.mark.parametrize("step", OMISSIONS)
def test_pipeline_without_a_step(cuwhy, program, step):
    kind, says = OMISSIONS[step]
    severity = "warning" if step == "drain" else "error"
    result = cuwhy.run(program("pipeline"), step, options=ALL)
    result.assert_finding(kind, says=says, blame=step, severity=severity)


def test_everyday_kernels_are_silent(cuwhy, program):
    cuwhy.run(program("everyday"), options=ALL).assert_silent(prints="ok")


def test_corrected_kernels_are_silent(cuwhy, program):
    result = cuwhy.run(program("faults"), "fixed", options=ALL)
    result.assert_silent(prints="ok")
    assert result.coverage["launches"] == len(LASTING) + len(ENDING)


@pytest.mark.virtual
def test_faults_that_let_the_kernel_go_on(cuwhy, program):
    result = cuwhy.run(program("faults"), "faulty", options=ALL)
    for name, (kind, says) in LASTING.items():
        result.assert_finding(kind, says=says, blame=name, alone=False)
    assert len(result.findings) == len(LASTING), str(result)


@pytest.mark.parametrize("name", ENDING)
def test_fault_that_ends_the_kernel(cuwhy, program, name):
    if name in NEVER_ENDING and cuwhy.device == "gpu":
        pytest.skip("it may hang a card")
    kind, says, error = ENDING[name]
    result = cuwhy.run(program("faults"), "faulty", name, options=ALL)
    result.assert_finding(kind, says=says, blame=name)
    # A card notices too many arrivals only some of the time.
    if name != "many_arrivals" or cuwhy.device == "virtual":
        assert result.stdout.strip().endswith(error)


def test_refused_maps_and_clusters(cuwhy, cc):
    source = (PROGRAMS / "hopper" / "refusals.c").read_text()
    expected = re.findall(r"^ +(\S.*;) +// (.*)", source, re.M)
    result = cuwhy.run(cc("hopper/refusals.c"))
    assert result.stdout == "ok\n" and len(result.findings) == len(expected), str(result)
    for code, says in expected:
        kind = "misaligned" if "past" in says else "api-error"
        kind = "launch-config" if "LAUNCH" in code else kind
        assert result.assert_finding(kind, at=code, says=says, alone=False)["fix"]
    cuwhy.run(cc("hopper/refusals.c"), "fixed").assert_silent(prints="ok")


def test_map_that_is_too_large_on_a_card(cuwhy, program):
    """With no replay, no copy is seen, and the map itself is judged."""
    simulated = {"CUWHY_SIMULATED_CARD": int(cuwhy.device == "virtual")}
    result = cuwhy.run(program("faults"), "faulty", "large_map", options=QUICK, env=simulated)
    says = "describes 10240 bytes, but its array has only 8192"
    result.assert_finding("out-of-bounds", says=says, severity="warning", alone=False)
    cuwhy.run(program("faults"), "fixed", "large_map", options=QUICK, env=simulated).assert_silent(
        prints="ok"
    )
    result = cuwhy.run(program("faults"), "faulty", "large_map", options=ALL, env=simulated)
    result.assert_finding("out-of-bounds", says=LASTING["large_map"][1], blame="large_map")


def test_triton_products_and_attention(cuwhy):
    cuwhy.run("hopper/with_triton.py", options=ALL, timeout=600).assert_silent(prints="ok")


@pytest.mark.skipif(not CUTLASS.exists(), reason="make compat-cutlass installs its headers")
@pytest.mark.parametrize(
    ("schedule", "epilogue", "cluster"),
    [
        ("KernelTmaWarpSpecializedCooperative", "TmaWarpSpecializedCooperative", 2),
        ("KernelTmaWarpSpecializedPingpong", "TmaWarpSpecialized", 2),
        ("KernelTma", "NoSmemWarpSpecialized", 2),
        ("KernelCpAsyncWarpSpecialized", "NoSmemWarpSpecialized", 1),
    ],
)
def test_cutlass(cuwhy, nvcc, schedule, epilogue, cluster):
    choices = f"-DSCHEDULE={schedule}", f"-DEPILOGUE={epilogue}", f"-DCLUSTER={cluster}"
    flags = "-std=c++17", "-O2", "-DNDEBUG", "--expt-relaxed-constexpr", f"-I{CUTLASS}", HOPPER
    result = cuwhy.run(nvcc("hopper/with_cutlass.cu", *flags, *choices), options=ALL)
    result.assert_silent(prints="ok")

"""What surrounds a correct program: its loader, its limits, its debugger and its environment."""

from pathlib import Path

import pytest
from harness import BUILD, FAILED, ROOT

pytestmark = pytest.mark.virtual
SOURCE = "host/surroundings.c"
LIMITED = ("-c", 'ulimit $1 $2 && shift 2 && exec "$@"', "sh")


@pytest.fixture(scope="module")
def program(cc):
    return cc(SOURCE, "-rdynamic")


@pytest.mark.parametrize("first", ["call", "launch"])
def test_a_constructor_uses_cuda_while_another_thread_does(cuwhy, cc, program, first):
    plug_in = {"PLUG_IN": cc(SOURCE, "-DPLUG_IN", "-shared", "-fPIC")}
    result = cuwhy.run(program, f"first-{first}-beside-constructor", env=plug_in, timeout=20)
    result.assert_silent(prints="ok")


def test_a_kernel_reads_a_texture_while_another_thread_allocates(cuwhy):
    cuwhy.run("host/texture_and_pool.py").assert_silent(prints="ok")


def test_small_allocations_fit_under_a_limit_on_address_space(cuwhy, program):
    cuwhy.run("sh", *LIMITED, "-v", 1 << 20, program, "many-allocations").assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("limit", "scenario", "blame", "says"),
    [
        (("-v", 1 << 20), "large-allocation", "large", "address space.*ulimit -v` is 1048576"),
        (("-d", 1 << 20), "large-allocation", "large", "ulimit -d"),
        (("-n", 64), "no-descriptors", "descriptors", "descriptor.*ulimit -n"),
        (("-c", 0), "no-mappings", "mappings", r"vm\.max_map_count"),
    ],
)
def test_a_limit_of_the_hosts_is_named(cuwhy, program, limit, scenario, blame, says):
    if blame == "mappings" and int(Path("/proc/sys/vm/max_map_count").read_text()) > 1 << 17:
        pytest.skip("this host allows too many mappings to use them up")
    result = cuwhy.run("sh", *LIMITED, *limit, program, scenario)
    result.assert_finding("unsupported", blame=blame, says=says)
    assert result.status == FAILED


@pytest.mark.parametrize(
    ("visible", "buses"), [("2,0", "03 01"), ("1,7,0", "02"), ("0,1,2", "01 02 03")]
)
def test_visible_devices_are_chosen_and_ordered(cuwhy, program, visible, buses):
    variables, options = {"CUDA_VISIBLE_DEVICES": visible}, ["--device-count", "3"]
    result = cuwhy.run(program, "devices", env=variables, options=options)
    result.assert_silent()
    assert result.stdout == f"{buses} ok\n"


@pytest.mark.parametrize(
    ("visible", "says"),
    [("", 'every card.*it is ""'), ("1", "every card.*--device-count"), ("0,0", "a card twice")],
)
def test_hidden_cards_are_a_cause_only_if_the_program_fails(cuwhy, nvcc, program, visible, says):
    variables = {"CUDA_VISIBLE_DEVICES": visible}
    result = cuwhy.run(program, "devices", env=variables)
    result.assert_finding("environment", blame="devices", says=says)
    result = cuwhy.run(nvcc("runtime/scenarios.cu"), "works", env=variables)
    result.assert_finding("environment", says=says)
    cuwhy.run(program, "fallback", env=variables).assert_silent(prints="on the host")


@pytest.mark.parametrize("preload", ["", "libm.so.6"])
def test_a_shared_runtime_with_the_preload_replaced(cuwhy, nvcc, preload):
    program = nvcc("runtime/scenarios.cu", "-cudart=shared")
    cuwhy.run("env", f"LD_PRELOAD={preload}", program, "works").assert_silent(prints="ok")


@pytest.mark.parametrize(
    "commands",
    [
        ["break cudaMalloc", "break __cudaLaunchKernel", "run"],
        ["break *cudaMalloc", "run"],
        ["start", "break cudaMalloc", "continue"],
        ["break cudaMalloc", "disable", "start", "enable", "continue"],
    ],
    ids=["before", "first byte", "after", "enabled later"],
)
def test_breakpoints_on_runtime_calls(cuwhy, nvcc, commands):
    commands = [*commands, "backtrace", "delete", "continue"]
    words = [word for command in commands for word in ("-ex", command)]
    program = nvcc("runtime/scenarios.cu")
    result = cuwhy.run("gdb", "-nx", "-batch", *words, "--args", program, "works")
    result.assert_silent(prints="exited normally")
    assert "Breakpoint" in result.stdout and "main" in result.stdout, str(result)


def test_variables_of_machine_code_have_their_values(cuwhy, nvcc):
    program = nvcc("host/variables.cu", "-gencode=arch=compute_75,code=sm_75", debug=False)
    cuwhy.run(program, "values", device="t4").assert_silent(prints="ok")
    result = cuwhy.run(program, "launch", device="t4")
    result.assert_finding("unsupported", says="machine code only.*needed for use")
    assert result.status == FAILED
    no_memory = "__managed__ variables get no memory.*segmentation fault"
    cuwhy.run(program, "values").assert_finding("module-image", says=no_memory)


def test_threads_load_libraries_launch_and_fork_at_once(cuwhy):
    options = ["--threads", "2", "--suppress", ROOT / "tests/threads/expected.rules"]
    result = cuwhy.run(BUILD / "tests/threads/threads_stress", options=options)
    result.assert_silent(prints="every result is right")

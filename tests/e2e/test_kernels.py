"""Faults in launches, arguments and kernels, in each framework, beside their corrected twins."""

from functools import cache

import pytest
from harness import main_source

BOUNDS, ARGUMENTS, CONFIG = "out-of-bounds", "kernel-arguments", "launch-config"

CUDA_C = {
    "no_guard": (
        BOUNDS,
        r"add reads x\[1000\], but x has 1000 elements",
        "24 of 1024 threads",
        "thread 232 of block 3",
        r"also writes sum\[1000\]",
        "return early",
    ),
    "bytes_for_count": (BOUNDS, "x has 16 elements", r"allocate 64 \* 4"),
    "past_edge": (BOUNDS, r"x\[64\]", "last valid index is 63"),
    "before_start": (BOUNDS, r"x\[-1\], before the start of x"),
    "far_index": (BOUNDS, r"x\[268435456\], but x has 64 elements"),
    "shared_tile": (BOUNDS, r"writes tile\[4\]\[0\], but tile has shape \(4, 8\)", "declared at"),
    "constant_table": (BOUNDS, r"weights\[5\], but weights has 5 elements", "constant memory"),
    "local_array": (BOUNDS, r"window\[10\], but window has 10 elements", "local memory"),
    "dynamic_shared": (BOUNDS, "64 bytes of dynamic shared", "<<<grid, block, 256>>>"),
    "inlined_atomic": (BOUNDS, r"atomically updates bins\[10\]"),
    "shallow_copy": (BOUNDS, "host memory", "copying a struct"),
    "misaligned": ("misaligned", "16 bytes at once", "slice itself starts 4 bytes into"),
    "freed_argument": ("use-after-free", "add reads x, which was already freed"),
    "host_pointer": (ARGUMENTS, "pointer to host memory.* for x", "cudaMalloc"),
    "host_pointer_in_struct": (ARGUMENTS, "host memory.* for the member at byte 8 of job"),
    "null_pointer": (ARGUMENTS, "null pointer for sum"),
    "padded_buffer": (ARGUMENTS, "takes 20 bytes of arguments.* 24", "never ran", "offsetof"),
    "shared_generators": ("data-race", "every block uses the same elements of generators.*128"),
    "assertion": ("device-assert", "threadIdx.x < limit"),
    "device_free": ("invalid-free", "release frees"),
    "empty_grid": (CONFIG, "0 blocks along x", "round the number of blocks up"),
    "tall_grid": (CONFIG, "70000 blocks along y.* allows 65535", "along x"),
    "ignored_failure": (CONFIG, "2048 threads a block.* allows 1024", "the kernel never ran"),
    "launch_bounds": (CONFIG, "compiled for at most 128", r"__launch_bounds__\(256\)"),
    "cooperative": (CONFIG, r"9999 blocks.* holds \d+ at once"),
    "shared_opt_in": ("launch-resources", "65536 bytes.* may have 49152", r"Attribute\(reverse,"),
    "registers": (
        "launch-resources",
        r"needs \d+ registers.* has 65536",
        r"at most \d+ .* more blocks",
    ),
}

PYTHON = {
    "numba": {
        "no_guard": (BOUNDS, r"double reads x\[1000\]", r"float32, shape \(1000,\), allocated at"),
        "out_of_view": (BOUNDS, r"part\[10\], but part has 10 elements", "a view of 400 bytes"),
        "past_axis": (BOUNDS, "index 3 of axis 1", r"\(40, 3\)", r"table.shape\[1\]"),
        "shared_array": (BOUNDS, r"tile\[16\], but tile has 16 elements", "declared at"),
        "framework_code": (BOUNDS, r"atomically updates bins\[10\]"),
        "race": ("data-race", r"total\[0\]", r"cuda.atomic.add\(total"),
        "unwritten": ("uninitialized-read", r"sums\[0\]", "cuda.to_device"),
        "large_block": (CONFIG, "2048 threads a block", r"\(32, 32\)"),
        "element_type": (ARGUMENTS, "grid as an array of float32.* float64", "astype"),
        "layout": (ARGUMENTS, "grid as C-contiguous", r"strides \(4, 16\)"),
        "rank": (ARGUMENTS, r"2 dimensions.* \(4, 4, 4\)"),
    },
    "cupy": {
        "python_float": (ARGUMENTS, "factor as a float.* Python float", "gives 0", "np.float32"),
        "python_int": (ARGUMENTS, "factor as a float.* Python int", "np.float32"),
        "element_type": (
            ARGUMENTS,
            "x as an array of float,.* float64",
            r"astype\(np.float32",
            "allocated at .* declared at",
        ),
        "array_for_scalar": (ARGUMENTS, "factor as a single value, but is given an array"),
        "too_many": (ARGUMENTS, "takes 3 arguments, but is given 4", r"real \*x, float factor"),
        "view": (ARGUMENTS, "not C-contiguous for x", r"strides \(8,\)", "ascontiguousarray"),
        "inside_pool": (BOUNDS, r"x\[10\], but x has 10 elements"),
        "collected": ("use-after-free", "scale reads x, which was already freed"),
        "mangled": ("symbol-not-found", "_Z4rampPi", 'extern "C"'),
    },
    "pycuda": {
        "wide_scalar": (ARGUMENTS, "factor as a float, but is given a .*float64", "np.float32"),
        "element_type": (ARGUMENTS, "x as an array of float,.* int32"),
        "too_few": (ARGUMENTS, "takes 3 arguments, but is given 2", "nothing is left for n"),
        "wrong_order": (ARGUMENTS, "x as an array", "also, it takes factor as a single value"),
        "wide_scalars": (ARGUMENTS, "np.float32", r"also, it takes n as an int.*np.int32\("),
        "host_array": (ARGUMENTS, r"is given a host array, float32\[8\]", r"driver.In\(array"),
        "overrun": (BOUNDS, r"x\[7\], but x has 7 elements"),
        "large_block": (CONFIG, "2048 threads a block"),
        "misspelt": ("symbol-not-found", "its kernel is scale", "ask for scale"),
        "host_pointer": (ARGUMENTS, "host memory.* for x", "gpuarray.to_gpu"),
    },
}


@pytest.fixture(scope="module")
def run(cuwhy, nvcc):
    @cache
    def run(program, *arguments, options=()):
        path = nvcc(f"kernels/{program}") if program.endswith(".cu") else f"kernels/{program}"
        return cuwhy.run(path, *arguments, options=("--check", "all", *options))

    return run


def marked(scenario):
    """A card does not follow pointers from memory to the host's, nor the device's heap."""
    is_virtual = scenario in ("shallow_copy", "device_free")
    return pytest.param(scenario, marks=[pytest.mark.virtual] if is_virtual else [])


@pytest.mark.parametrize("scenario", [marked(scenario) for scenario in CUDA_C])
def test_cuda_c_fault(run, scenario):
    kind, *says = CUDA_C[scenario]
    run("faults.cu", scenario).assert_finding(kind, blame=scenario, says=says)


def test_corrected_cuda_c_is_silent(run):
    run("faults.cu", "all", "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("framework", "scenario"), [(name, each) for name, table in PYTHON.items() for each in table]
)
def test_python_fault(run, framework, scenario):
    kind, *says = PYTHON[framework][scenario]
    severity = "warning" if scenario in ("view", "misspelt") else "error"
    result = run(f"with_{framework}.py", "faulty")
    result.assert_finding(kind, blame=scenario, says=says, severity=severity, alone=False)


@pytest.mark.parametrize("framework", PYTHON)
def test_each_python_fault_is_one_finding(run, framework):
    result = run(f"with_{framework}.py", "faulty")
    blamed = [main_source(finding).partition("BLAME ")[2] for finding in result.findings]
    assert sorted(blamed) == sorted(PYTHON[framework]), str(result)


@pytest.mark.parametrize("framework", PYTHON)
def test_corrected_python_is_silent(run, framework):
    run(f"with_{framework}.py", "fixed").assert_silent(prints="ok")


def test_three_independent_faults_are_all_found(run):
    assert sorted(run("faults.cu", "three_faults").kinds) == [CONFIG, "misaligned", BOUNDS]


def test_fault_in_a_graph_names_the_captured_launch(run):
    finding = run("faults.cu", "in_graph").assert_finding(BOUNDS, says=r"x\[64\]")
    assert "0, stream>>>" in finding["locations"][1]["source"]


def test_without_line_info_the_launch_is_blamed(cuwhy, nvcc):
    program = nvcc("kernels/faults.cu", "-g", debug=False)
    says = ["element 64 of argument 1, but argument 1 has 64 elements", "-lineinfo"]
    cuwhy.run(program, "past_edge").assert_finding(BOUNDS, at="difference<<<", says=says)


@pytest.mark.virtual
def test_long_grid_depends_on_the_card(cuwhy):
    program, bounds = "kernels/long_add.py", ["--check", "api,bounds"]
    cuwhy.run(program, "faulty", "own_grid", options=bounds).assert_silent(prints="sum 64000000")
    old = cuwhy.run(program, "faulty", device="gt610")
    says = ["125000 blocks along x, but .*GT 610 allows 65535", r"cuda.gridsize\(1\)"]
    old.assert_finding(CONFIG, blame="own_grid", says=says, alone=False)
    says = ["Numba chose this grid", "slices of at most 67107840 elements"]
    old.assert_finding(CONFIG, blame="ufunc_grid", says=says, alone=False)
    fixed = cuwhy.run(program, "fixed", "own_grid", device="gt610", options=bounds)
    fixed.assert_silent(prints="sum 64000000")


@pytest.mark.virtual
def test_program_without_ptx_is_named_once(cuwhy, nvcc):
    program = nvcc("kernels/faults.cu", "-gencode=arch=compute_90,code=sm_90", debug=False)
    result = cuwhy.run(program, "three_faults", "fixed")
    says = ["^faults has machine code only", "needed for difference", "-arch=sm_90"]
    result.assert_finding("unsupported", says=says)
    assert len(result.coverage["unchecked"]) == 3

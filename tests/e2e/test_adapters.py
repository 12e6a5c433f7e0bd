"""What the Python adapters add to a report, and what they leave alone."""

import functools
import importlib.util
import shlex
import shutil
import sys

import pytest
from harness import PROGRAMS, run_process

BOUNDS, ARGUMENTS = "out-of-bounds", "kernel-arguments"
# For each framework's program: a scenario, its finding's kind, and what that must say.
FAULTS = {
    "numba": [
        ("column", BOUNDS, [r"\btable\b", "axis 1", r"\(9, 3\)"]),
        ("fortran_row", BOUNDS, [r"\bvotes\b", "axis 0", "-5"]),
        ("row_in_device_function", BOUNDS, [r"\brow\b", r"\b6\b"]),
        ("local_array", BOUNDS, [r"\bterms\b", r"\b4\b"]),
        ("shared_array", BOUNDS, [r"tile\[24\]", "shared"]),
        ("view", BOUNDS, [r"pair\[1\]", "10 elements"]),
        ("inside_library", BOUNDS, [r"states\[3\]"]),
        ("linked_source", BOUNDS, ["cells"]),
        ("gufunc", BOUNDS, ["samples", r"\b4\b"]),
        ("assertion", "device-assert", ["too many threads", r"thread \(3, 0, 0\)"]),
        ("division", "device-assert", ["share raises ZeroDivisionError"]),
        ("raise_in_callee", "device-assert", ["split raises ZeroDivisionError"]),
        ("grid_sync", "launch-config", ["cooperative", "100000 blocks"]),
        ("dtype", ARGUMENTS, ["vector", "float64", "float32"]),
        ("no_blocks", "launch-config", ["0 blocks along x", "round .*up"]),
        ("rank", ARGUMENTS, ["vector", "dimension"]),
    ],
    "cupy": [
        ("pool_neighbour", BOUNDS, [r"x\[10\]"]),
        ("pointer_in_memory", BOUNDS, [r"\b24\b"]),
        ("freed_block", "use-after-free", ["freed"]),
        ("python_float", ARGUMENTS, ["factor", "Python float", "float32"]),
        ("dtype", ARGUMENTS, ["float64"]),
        ("strided", ARGUMENTS, ["contiguous"]),
        ("reshaped", BOUNDS, ["clear writes", r"shape \(3, 8\)"]),
        ("reborn", BOUNDS, [r"mark writes x\[11\]", "11 elements"]),
        ("by_keyword", BOUNDS, [r"fill writes x\[5\]", "5 elements"]),
        ("subclassed", BOUNDS, [r"trim writes x\[3\]", "3 elements"]),
        ("many_arrays", BOUNDS, [r"x79\[7\]", "7 elements"]),
        ("elementwise", BOUNDS, [r"\b32\b"]),
        ("translated", BOUNDS, [r"repeat writes y\[12\]"]),
        ("translated_callee", BOUNDS, [r"look_ahead reads x\[14\]"]),
        ("reused_block", "uninitialized-read", [r"x\[0\]"]),
        ("full_pool", "out-of-memory", ["free"]),
    ],
    "numba_mlir": [
        ("rows", BOUNDS, [r"mark writes table\[9, 2\]", r"shape \(9, 3\)"]),
        ("view", BOUNDS, [r"pair\[1\]\[10\]", "10 elements"]),
        ("shared_array", BOUNDS, [r"tile\[24\]", "shared"]),
        ("device_function", BOUNDS, [r"source\[6\]"]),
    ],
    "cuda_core": [
        ("template", BOUNDS, [r"fill<float> writes cells\[30\]"]),
        ("buffer", BOUNDS, [r"counts\[12\]"]),
        ("python_float", ARGUMENTS, ["factor", "Python float"]),
    ],
    "pycuda": [
        ("view", BOUNDS, [r"x\[4\]"]),
        ("pool_block", BOUNDS, ["cells", "129|516"]),
        ("freed_block", "use-after-free", ["freed"]),
        ("dtype", ARGUMENTS, ["float64"]),
        ("rebound", BOUNDS, [r"mark writes y\[11\]", "11 elements"]),
        ("prepared", ARGUMENTS, ["factor", "int32"]),
        ("uploaded", ARGUMENTS, ["float64"]),
        ("elementwise", ARGUMENTS, ["cells", "int32"]),
    ],
    "torch": [
        ("missing_mask", BOUNDS, [r"source\[100\]"]),
        ("descriptor", BOUNDS, [r"target\[60\]"]),
        ("transposed", "kernel-arguments", [r"not C-contiguous for left", r"contiguous\(\)"]),
        ("sliced", "kernel-arguments", [r"shape \(5, 16\) and strides \(192, 4\)"]),
        ("replaced", BOUNDS, [r"cells\[15\]", "15 elements"]),
        ("restrided", "kernel-arguments", [r"shape \(6, 16\) and strides \(320, 4\)"]),
        ("given_back", "use-after-free", [r"1200 bytes", "freed into its pool"]),
        ("extension", BOUNDS, ["fill writes", r"\b(10 elements|40 bytes)"]),
    ],
}
# All but the first four are warnings because the program catches the exception, and succeeds.
WARNINGS = {
    "strided",
    "transposed",
    "sliced",
    "restrided",
    "full_pool",
    "assertion",
    "division",
    "raise_in_callee",
}
NO_LINE_OF_ITS_OWN = {"freed_block", "reused_block", "rebound"}
NO_LINE_OF_ITS_OWN |= {"reshaped", "reborn", "by_keyword", "subclassed", "many_arrays"}


def marks(framework, scenario="given_back"):
    """A card's default checks miss CuPy's unwritten read, and a loaded pointer to a freed block."""
    is_virtual = framework == "cupy" or (framework, scenario) == ("torch", "given_back")
    is_absent = framework == "numba_mlir" and not importlib.util.find_spec("numba_cuda_mlir")
    skip = pytest.mark.skip(reason="it is installed only by `make compat-versions`")
    return [pytest.mark.virtual] * is_virtual + [skip] * is_absent


@pytest.fixture(scope="module")
def run_scenarios(cuwhy):
    return functools.cache(
        lambda framework, how: cuwhy.run(f"adapters/with_{framework}.py", how, timeout=600)
    )


@pytest.mark.parametrize(
    ("framework", "scenario", "kind", "says"),
    [
        pytest.param(
            framework, *fault, marks=marks(framework, fault[0]), id=f"{framework}-{fault[0]}"
        )
        for framework, faults in FAULTS.items()
        for fault in faults
    ],
)
def test_a_fault_is_told_in_the_users_words(run_scenarios, framework, scenario, kind, says):
    run_scenarios(framework, "faulty").assert_finding(
        kind,
        says=says,
        blame=None if scenario in NO_LINE_OF_ITS_OWN else scenario,
        severity="warning" if scenario in WARNINGS else "error",
        alone=False,
    )


@pytest.mark.parametrize("framework", [pytest.param(name, marks=marks(name)) for name in FAULTS])
def test_only_the_faults_are_findings(run_scenarios, framework):
    run_scenarios(framework, "corrected").assert_silent("ok")
    faulty = run_scenarios(framework, "faulty")
    assert len(faulty.findings) == len(FAULTS[framework]), str(faulty)


def test_the_core_reads_arrays_as_python_describes_them(cuwhy):
    cuwhy.run("adapters/array_fields.py", timeout=300).assert_silent("ok")


@pytest.mark.parametrize(
    "call", ["import pycuda.autoinit; work()", "t = Thread(target=work); t.start(); t.join()"]
)
def test_a_pycuda_context_that_is_never_popped(cuwhy, tmp_path, call):
    program = tmp_path / "push.py"
    program.write_text(
        "import sys; from threading import Thread; from pycuda import driver\n"
        "def work():\n"
        "    driver.init(); context = driver.Device(0).make_context()\n"
        f"    if sys.argv[1:]: context.pop()\n{call}\n"
    )
    cuwhy.run(program).assert_finding("context", at="make_context", says=r"pop\(\)")
    cuwhy.run(program, "fixed").assert_silent()


@pytest.mark.parametrize("module", ["elementwise", "reduction", "cumath"])
def test_pycudas_adapter_starts_whatever_is_imported_first(cuwhy, module):
    cuwhy.run(sys.executable, "-c", f"import pycuda.{module}, pycuda.autoinit").assert_silent()


def test_a_list_of_arguments_is_described_where_cupy_takes_one(cuwhy):
    code = (
        "import cupy\n"
        "fill = cupy.RawKernel('extern \"C\" __global__ void fill(float *x) {}', 'fill')\n"
        "fill((1,), (1,), [cupy.empty(4, 'float64')])"
    )
    cuwhy.run(sys.executable, "-c", code).assert_finding(ARGUMENTS, says="float64")


def test_everyday_cupy_gives_numpys_results(cuwhy):
    cuwhy.run("adapters/everyday_cupy.py", timeout=300).assert_silent("ok")


@pytest.mark.parametrize("scenario", ["cupy", "numba", "pycuda", "pycuda_pool"])
def test_threads_that_start_together_are_all_checked(cuwhy, tmp_path, scenario):
    program = shutil.copy(PROGRAMS / "adapters/threads.py", tmp_path)
    # With no PTX kept, the threads overlap in the adapter's compile.
    for _ in range(2 if scenario == "numba" else 1):
        result = cuwhy.run(program, scenario, env={"XDG_CACHE_HOME": tmp_path})
        result.assert_silent("ok")
        assert not result.coverage["unchecked"], str(result)


def test_numbas_disk_cache_is_unchanged_and_a_hit_has_lines(cuwhy, tmp_path):
    program = shutil.copy(PROGRAMS / "adapters/cached_kernel.py", tmp_path)
    cuwhy.run(program, "2").assert_silent("hits 0 changed False")
    cached = {path: path.read_bytes() for path in tmp_path.glob("__pycache__/*.nb?")}
    result = cuwhy.run(program, "3")
    result.assert_finding(BOUNDS, blame="cached", says="axis 1")
    assert "hits 1 changed False" in result.stdout
    assert cached and all(path.read_bytes() == data for path, data in cached.items())


def test_numbas_stale_cache_is_named_and_its_code_runs(cuwhy, tmp_path):
    program = shutil.copy(PROGRAMS / "adapters/stale_cache.py", tmp_path)
    cuwhy.run(program, "numba", 1, cwd=tmp_path).assert_silent("value 1")
    result = cuwhy.run(program, "numba", 2, cwd=tmp_path)
    result.assert_finding("module-image", says="Numba's cache", severity="warning")
    assert result.stdout == "value 1\n"


@pytest.mark.parametrize("framework", ["cupy", "pycuda"])
def test_an_entry_from_older_headers_is_named(cuwhy, tmp_path, framework):
    (tmp_path / "theirs").mkdir()

    def run(value, ours="first"):
        folders = dict.fromkeys(["CUPY_CACHE_DIR", "PYCUDA_CACHE_DIR"], tmp_path / "theirs")
        folders["XDG_CACHE_HOME"] = tmp_path / ours
        return cuwhy.run("adapters/stale_cache.py", framework, value, env=folders, cwd=tmp_path)

    run(1).assert_silent("value 1")
    run("1 // only a comment has changed").assert_silent("value 1")
    result = run(2)
    result.assert_finding("module-image", says=r"value\.h, so the old", severity="warning")
    assert result.stdout == "value 1\n"

    # With no PTX kept from before, only a card can run the old code.
    result = run(2, ours="second")
    found = result.assert_finding("module-image", severity="warning")
    assert result.stdout == ("value 1\n" if cuwhy.device == "gpu" else "value 2\n")
    run_process(shlex.split(found["fix"]))
    run(2).assert_silent("value 2")


@pytest.mark.parametrize(
    "start", ["PYTHONPATH=. exec", 'exec env -i HOME="$HOME" LD_PRELOAD="$LD_PRELOAD"']
)
def test_the_adapters_survive_a_changed_environment(cuwhy, start):
    code = "import cupy; print(cupy.arange(4).sum())"
    result = cuwhy.run("sh", "-c", f'{start} "$@"', "-", sys.executable, "-c", code)
    result.assert_silent("6")
    assert result.coverage["gave_up"] == []


@pytest.mark.parametrize("start", ['"$0" -E', 'env -u LD_PRELOAD -u PYTHONPATH "$0"'])
@pytest.mark.parametrize(("imports", "is_lost"), [("pycuda", True), ("sys", False)])
def test_an_adapter_that_cannot_start_is_said(cuwhy, start, imports, is_lost):
    code = f"import ctypes, {imports}; ctypes.CDLL('libcuda.so.1').cuInit(0)"
    result = cuwhy.run("sh", "-c", f'{start} -c "$1"', sys.executable, code, options=["--strict"])
    assert ("adapter: the one for pycuda did not start" in result.stderr) == is_lost
    assert bool(result.status) == is_lost


@pytest.mark.virtual
@pytest.mark.parametrize(
    "code",
    [
        "from cuda.bindings import runtime; assert not runtime.cudaFree(0)[0]",
        "import cupy; cupy.arange(4)",
    ],
)
def test_what_fails_for_want_of_the_adapters_says_so(cuwhy, code):
    result = cuwhy.run(sys.executable, "-I", "-c", code)
    finding = result.assert_finding("unsupported", says="adapters did not load.*without -I")
    assert "rebuild" not in finding["fix"]
    cuwhy.run(sys.executable, "-c", code).assert_silent()


def test_numbas_built_in_target_gets_lines_and_advice(cuwhy):
    result = cuwhy.run("adapters/built_in_numba.py")
    result.assert_finding(BOUNDS, blame="overrun", alone=False)
    result.assert_finding("unsupported", says="pip install numba-cuda", alone=False)


def python_with_module(cuwhy, folder, name, text, code):
    (folder / f"{name}.py").write_text(text)
    return cuwhy.run(sys.executable, "-c", code, env={"PYTHONPATH": folder})


@pytest.mark.virtual
def test_a_failure_of_the_adapter_for_cuda_bindings_stays_out_of_the_program(cuwhy):
    code = "import cuda.bindings as b; b.__version__ = 'new'; import cuda.bindings.runtime"
    result = cuwhy.run(sys.executable, "-c", f"{code}; print('ok')")
    result.assert_finding("unsupported", says="cuda.bindings.*its adapter failed")
    assert result.stdout == "ok\n"


def test_the_programs_own_sitecustomize_runs(cuwhy, tmp_path):
    code = "import sys, sitecustomize; print(sitecustomize.MINE, 'ctypes' in sys.modules, sys.path)"
    result = python_with_module(cuwhy, tmp_path, "sitecustomize", "MINE = 42", code)
    assert result.stdout.startswith("42 False") and "bootstrap" not in result.stdout, str(result)


@pytest.mark.parametrize(
    ("version", "says"), [("99.1", "Triton 99.1"), ("3.6.0", "its adapter failed")]
)
def test_an_adapter_steps_aside_and_the_program_goes_on(cuwhy, tmp_path, version, says):
    module = f"__version__ = {version!r}"
    result = python_with_module(cuwhy, tmp_path, "triton", module, "import triton; print('ok')")
    assert (result.status, result.stdout) == (0, "ok\n") and says in result.stderr, str(result)


@pytest.mark.parametrize(
    ("size", "says"),
    [(20, [r"py:4 holds \d+ MiB in 6\d", "set_limit"]), (30, ["more than the whole limit"])],
)
def test_cupys_pool_reaches_its_limit(cuwhy, tmp_path, size, says):
    (program := tmp_path / "program.py").write_text(
        "import cupy\ncupy.get_default_memory_pool().set_limit(64 << 20)\nkept = []\n"
        f"while True: kept.append(cupy.empty(1 << {size}, 'uint8'))\n"
    )
    cuwhy.run(program).assert_finding("out-of-memory", at="while", says=["limit of 64 MiB", *says])


def test_a_moved_triton_kernel_is_blamed_in_its_own_file(cuwhy, tmp_path):
    env = {"TRITON_CACHE_DIR": tmp_path / "cache"}
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        for file in ("with_torch.py", "scenarios.py"):
            shutil.copy(PROGRAMS / "adapters" / file, folder)
        result = cuwhy.run(folder / "with_torch.py", "faulty", "missing_mask", env=env)
        finding = result.assert_finding(BOUNDS, blame="missing_mask")
        assert finding["locations"][0]["file"] == str(folder / "with_torch.py")

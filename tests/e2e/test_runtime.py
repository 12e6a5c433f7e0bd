"""Our runtime API, and each way in which a program may have linked NVIDIA's."""

import os
import shutil
import subprocess

import pytest
from harness import FAILED, toolkit

pytestmark = pytest.mark.virtual
SOURCE = "runtime/scenarios.cu"
AS_LIBRARY = ("-shared", "-Xcompiler=-fPIC")


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-cudart=shared",),
        ("-rdc=true", "-arch=sm_75", "-Xcompiler=-no-pie", "-Xlinker=--gc-sections"),
    ],
    ids=["static", "shared", "separate"],
)
def test_executable_runs_unchanged(cuwhy, nvcc, flags):
    result = cuwhy.run(nvcc(SOURCE, *flags), "works")
    result.assert_silent(prints="ok")
    assert result.coverage["launches"] == 1


def test_graph_from_general_nodes(cuwhy, nvcc):
    cuwhy.run(nvcc(SOURCE), "graph").assert_silent(prints="ok")


def test_threads_on_two_devices(cuwhy, nvcc):
    cuwhy.run(nvcc(SOURCE), "threads", options=["--device-count", "2"]).assert_silent(prints="ok")


@pytest.mark.parametrize("step", ["release", "reset"])
def test_primary_context_that_the_program_made_current(cuwhy, nvcc, step):
    cuwhy.run(nvcc("runtime/primary.cu", "-lcuda"), step).assert_silent(prints="cudaSuccess")


def test_per_thread_default_stream(cuwhy, nvcc):
    program = nvcc(SOURCE, "--default-stream=per-thread")
    cuwhy.run(program, "works").assert_silent(prints="ok")
    cuwhy.run(program, "per-thread").assert_silent(prints="ok")


def test_library_found_through_the_callers_runpath(cuwhy, nvcc, cc, tmp_path):
    (tmp_path / "plug ins").mkdir()
    shutil.copy(nvcc(SOURCE, *AS_LIBRARY), tmp_path / "plug ins" / "libscenarios.so")
    loader = shutil.copy(cc("runtime/loader.c", "-Wl,-rpath,$ORIGIN/plug ins"), tmp_path)
    cuwhy.run(loader, "libscenarios.so").assert_silent(prints="ok\nok")


@pytest.mark.parametrize(
    ("library", "version"),
    [("libcudart.so.12", 12), ("libcudart.so.13", 13), ("{toolkit}/lib64/libcudart.so.13", 13)],
)
def test_shared_runtime_by_name_or_path(cuwhy, cc, library, version):
    result = cuwhy.run(cc("runtime/by_name.c"), library.format(toolkit=toolkit()), version)
    result.assert_silent(prints=f"runtime {version}, major 9, shared 232448")


def test_cuda_12s_batch_of_copies(cuwhy, cc):
    result = cuwhy.run(cc("runtime/by_name.c"), "libcudart.so.12", "batch")
    result.assert_finding("invalid-copy", says="128 bytes")
    assert result.stdout == "ok\n"


def test_stripped_executable_says_how_to_rebuild(cuwhy, nvcc, tmp_path):
    subprocess.run(["strip", nvcc(SOURCE), "-o", tmp_path / "solver"], check=True)
    result = cuwhy.run(tmp_path / "solver", "device", "fixed")
    result.assert_finding("unsupported", says=["solver", "stripped", "-cudart shared"])
    assert result.status == FAILED


@pytest.mark.parametrize(
    ("library", "create"),
    [("libcudnn.so.9", "cudnnCreate")],
)
def test_a_library_needs_a_card_once_it_is_used(cuwhy, cc, library, create):
    program, path = cc("runtime/library.c"), f"{toolkit()}/lib64/{library}"
    if not os.path.exists(path):
        pytest.skip(f"this toolkit has no {library}")
    assert cuwhy.run(program, path).findings == []
    result = cuwhy.run(program, path, create)
    result.assert_finding("unsupported", says=["libcudnn", "real GPU"])
    assert result.status == FAILED


def test_missing_call_is_named(cuwhy, nvcc):
    result = cuwhy.run(nvcc(SOURCE), "missing")
    result.assert_finding("unsupported", blame="missing", says="cudaImportExternalMemory")
    assert (result.status, result.stdout) == (FAILED, "cudaErrorNotSupported\n")


@pytest.mark.parametrize(
    ("name", "kind", "error", "says"),
    [
        ("string", "symbol-not-found", "InvalidSymbol", 'string "weights".*without quotes'),
        ("address", "symbol-not-found", "InvalidSymbol", "pass weights, without &"),
        ("interior", "symbol-not-found", "InvalidSymbol", "8 bytes into weights.*offset"),
        ("long", "invalid-copy", "InvalidValue", "32 bytes runs past .* weights, which has 16"),
        ("stand-in", "invalid-copy", "InvalidValue", "weights is a device var.*MemcpyToSymbol"),
        ("direction", "invalid-copy", "InvalidMemcpyDirection", "destination is on the host"),
        ("pitch", "invalid-copy", "InvalidPitchValue", "source's pitch is 4 bytes.*row's 16"),
        ("channels", "api-error", "InvalidChannelDescriptor", "float4 in place of float3"),
        ("device", "api-error", "InvalidDevice", "42"),
    ],
)
def test_mistake_that_never_reaches_the_driver(cuwhy, nvcc, name, kind, error, says):
    result = cuwhy.run(nvcc(SOURCE), name)
    result.assert_finding(kind, blame=name, says=says)
    assert result.stdout == f"cudaError{error}\n"
    cuwhy.run(nvcc(SOURCE), name, "fixed").assert_silent(prints="ok")


def test_cuda_bindings_whose_runtime_is_stripped(cuwhy):
    cuwhy.run("runtime/bindings.py").assert_finding("invalid-copy", blame=True, says="65 bytes")
    per_thread = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": 1}
    cuwhy.run("runtime/bindings.py", "fixed", env=per_thread).assert_silent(prints="ok")

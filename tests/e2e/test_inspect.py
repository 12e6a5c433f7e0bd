"""`cuwhy inspect` on each kind of file."""

import json
import re
import shutil
import subprocess

import pytest
from harness import FAILED, toolkit

SOURCE = "doctor/kernels.cu"
ONLY_SM_80 = "-gencode=arch=compute_80,code=sm_80"


@pytest.fixture
def inspect(cuwhy):
    return lambda *words, device="h200": cuwhy.reporting("inspect", "--device", device, *words)


def test_kernels_of_a_cubin(inspect, nvcc):
    result = inspect(nvcc(SOURCE, "-cubin"))
    (file,) = result.report["files"]
    reverse, fill = file["kernels"]
    assert (result.status, file["format"], file["loads"]) == (0, "cubin", True)
    assert (reverse["shared"], reverse["largest_block"], reverse["local"]) == (256, 256, 0)
    assert (fill["parameter_sizes"], fill["largest_block"]) == ([8, 1], 1024)
    assert re.search(r"sm_90 +\d+ +256 +0 +256  reverse<64>\(float\*, int\)", result.stdout)
    assert "fill(8 bytes, 1 byte)" in result.stdout
    (file,) = inspect("--kernel", "rev.*<", nvcc(SOURCE, "-cubin")).report["files"]
    assert [kernel["name"] for kernel in file["kernels"]] == [reverse["name"]]


def test_default_executable_loads_on_newer_cards_through_ptx(inspect, nvcc):
    program = nvcc(SOURCE, "-arch=sm_80")
    result = inspect(program)
    assert not result.findings, result
    assert re.search(r"executable.*machine code: sm_80.*compute_80 \(ISA", result.stdout, re.S)
    assert len(result.report["files"][0]["kernels"]) == 2
    says = ["sm_80", "-gencode arch=compute_75,code=sm_75"]
    inspect(program, device="t4").assert_finding("module-image", says=says)
    inspect(program, device="gt610").assert_finding("module-image", says="older than CUDA 13")


def test_object_archive_and_folder(inspect, nvcc, tmp_path):
    narrow = shutil.copy(nvcc(SOURCE, "-c", ONLY_SM_80), tmp_path / "a_name_too_long_for_ar.o")
    wide = shutil.copy(nvcc(SOURCE, "-dc"), tmp_path / "wide.o")
    inspect(narrow).assert_finding("module-image", says="sm_80 and no PTX, and the card is sm_90")
    assert not inspect(narrow, device="rtx3060").findings

    subprocess.run(["ar", "rc", tmp_path / "both.a", narrow, wide], check=True)
    says = "1 of its 2 images; the first, in a_name_too_long_for_ar.o"
    inspect(tmp_path / "both.a").assert_finding("module-image", says=says, severity="warning")

    (tmp_path / "notes.txt").write_text("no device code")
    files = inspect(tmp_path).report["files"]
    assert [(file["format"], file["loads"]) for file in files] == [
        ("object", False),
        ("archive", False),
        ("object", True),
    ]


@pytest.mark.parametrize("names", [b"", b"\x93CUPYNE\0\1\0\0\0\2\0\0\0_Z"])
def test_an_entry_of_cupys_cache_is_read_past_its_header(inspect, nvcc, tmp_path, names):
    (tmp_path / "a.cubin").write_bytes(b"0f" * 20 + names + nvcc(SOURCE, "-cubin").read_bytes())
    result = inspect(tmp_path)
    assert (result.findings, result.report["files"][0]["kernel_count"]) == ([], 2), result


def test_json_on_stdout_is_alone_there(cuwhy, nvcc):
    done = cuwhy.command("inspect", "--device", "h200", "--json", "-", nvcc(SOURCE, "-cubin"))
    assert json.loads(done.stdout)["files"][0]["loads"]
    assert "machine code: sm_90" in done.stderr


def test_ptx_too_new(inspect, nvcc, tmp_path):
    text = nvcc(SOURCE, "-ptx").read_text()
    (tmp_path / "k.ptx").write_text(re.sub(r"\.version .*", ".version 12.0", text))
    inspect(tmp_path / "k.ptx").assert_finding("module-image", says="its PTX is 12.0.*up to 9")
    assert not inspect(nvcc(SOURCE, "-ptx")).findings


def test_bad_files(cuwhy, inspect, nvcc, tmp_path):
    (tmp_path / "cut.fatbin").write_bytes(nvcc(SOURCE, "-fatbin").read_bytes()[:500])
    inspect(tmp_path / "cut.fatbin").assert_finding("module-image", says="only 500 are there")
    (tmp_path / "source").write_text("__global__ void f() {}")
    inspect(tmp_path / "source").assert_finding("module-image", says="CUDA C source")
    assert "with no device code" in inspect(cuwhy.executable).stdout
    done = cuwhy.command("inspect", "--device", "t4", tmp_path / "absent")
    assert (done.returncode, "No such file" in done.stderr) == (FAILED, True)


def test_large_library_is_summarised(inspect):
    library = toolkit() / "lib64" / "libcusparse.so.12"
    if not library.exists():
        pytest.skip("this toolkit has no cuSPARSE")
    result = inspect(library)
    assert not result.findings, result
    assert "--kernel" in result.stdout
    assert len(result.stdout.splitlines()) < 50

"""Our libcuda as a stand-in: what it exports, the lines it finds, and the calls it traces."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pytest

PER_THREAD = 2


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_exports_are_the_drivers_and_little_else(cuwhy):
    ours = exports(cuwhy.executable.parent.parent / "lib/cuwhy/libcuda.so.1")
    theirs = exports(harness.toolkit() / "lib64/stubs/libcuda.so")
    assert {name for name in theirs if re.match("cu[A-Z]", name)} - ours == set()
    others = {name for name in ours if not re.match("cu[A-Z]|cuwhy_", name)}
    replaced = (harness.ROOT / "src/host/libc.def").read_text()
    assert others == {"__gmon_start__", *re.findall(r"LIBC_FUNCTION\((\w+)\)", replaced)}


def test_entry_points_by_name_version_and_flags(cuwhy, cc):
    expected = {
        ("cuMemAlloc", 2000, 0): "cuMemAlloc",
        ("cuMemAlloc", 13000, 0): "cuMemAlloc_v2",
        ("cuMemAlloc", 13000, PER_THREAD): "cuMemAlloc_v2",
        ("cuCtxCreate", 11030, 0): "cuCtxCreate_v2",
        ("cuCtxCreate", 11040, 0): "cuCtxCreate_v3",
        ("cuCtxCreate", 12050, 0): "cuCtxCreate_v4",
        ("cuMemcpyHtoD", 12000, PER_THREAD): "cuMemcpyHtoD_v2_ptds",
        ("cuLaunchKernel", 12000, 1): "cuLaunchKernel",
        ("cuLaunchKernel", 12000, PER_THREAD): "cuLaunchKernel_ptsz",
        ("cuLaunchKernelEx", 11000, 0): "none",
        ("cuMemAlloc_v2", 13000, 0): "none",
    }
    result = cuwhy.run(cc("host/entry_points.c"), *[word for key in expected for word in key])
    result.assert_silent()
    assert result.stdout.split() == list(expected.values())


def test_a_known_stack_is_not_unwound_again(cuwhy, cc):
    result = cuwhy.run(cc("host/known_stack.c", "-rdynamic"))
    result.assert_silent()
    assert 0 < int(result.stdout) < 20


def find_python(version):
    """Return a working interpreter of that version: from `make compat`, PATH or pyenv, or None."""
    fetched = harness.BUILD / "pythons" / version / "bin/python"
    if fetched.exists():
        return fetched
    candidates = [sys.executable, shutil.which(f"python{version}")]
    candidates += Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    for candidate in filter(None, candidates):
        answer = subprocess.run([candidate, "-V"], capture_output=True, text=True, check=False)
        if answer.stdout.startswith(f"Python {version}."):
            return candidate
    return None


KNOWN_PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


@pytest.mark.parametrize("version", KNOWN_PYTHONS)
def test_python_lines_of_calls_that_succeed(cuwhy, version):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    result = cuwhy.run(python, "-I", harness.PROGRAMS / "host/python_allocation.py")
    finding = result.assert_finding("invalid-copy", blame="copy")
    assert "BLAME allocation" in finding["locations"][1]["source"], str(result)


@pytest.mark.parametrize("version", KNOWN_PYTHONS)
def test_python_lines_when_code_is_freed_and_its_address_reused(cuwhy, version):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    result = cuwhy.run(python, "-I", harness.PROGRAMS / "host/python_cells.py")
    addresses, sites = map(int, result.stdout.split())
    # A free-threaded Python may keep its code for ever.
    assert sites == 20 and (addresses < 20 or version.endswith("t"))
    _, caller, *_ = (f for f in result.findings[0]["stacks"][1]["frames"] if "file" in f)
    assert (Path(caller["file"]).name, caller["line"]) == ("cell-19.py", 20)


# The layout of 3.9's frames is not known, so it stands for any future version.
@pytest.mark.parametrize("version", ["3.9", *KNOWN_PYTHONS])
def test_python_lines(cuwhy, version):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    result = cuwhy.run(python, "-I", harness.PROGRAMS / "host/python_lines.py")
    assert ("get no Python line" in result.stderr) == (version == "3.9"), str(result)
    for line in ["module", "generator", "thread"]:
        result.assert_finding("api-error", blame=line, severity="warning", alone=False)
    cells = [finding["locations"][0] for finding in result.findings[3:]]
    assert [(Path(at["file"]).name, at["line"]) for at in cells] == [
        (f"céll-{number}-∑.py", number + 1) for number in range(3)
    ]


@pytest.mark.parametrize("version", KNOWN_PYTHONS)
def test_a_launcher_passes_its_call_on(cuwhy, version):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    result = cuwhy.run(python, harness.PROGRAMS / "adapters/stand_ins.py")
    assert result.stdout == "ok\n", str(result)
    result.assert_finding(
        "unsupported", says=r"failed at stand_ins.py:\d+ with ValueError: its own"
    )


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_trace_names_buffers_and_lines(cuwhy, cc, optimisation):
    result = cuwhy.run(cc("host/driver_calls.c", optimisation), "interior", options=["--trace"])
    for call in [
        r"cuMemAlloc\(dptr=\[buffer1\], bytesize=1024\)",
        r"cuMemcpyHtoD\(dstDevice=buffer1, srcHost=0x\w+, ByteCount=1024\)",
        r"cuMemFree\(dptr=buffer1\+16\) = CUDA_ERROR_INVALID_VALUE",
    ]:
        assert re.search(call + r".*driver_calls\.c:\d+", result.stderr), str(result)


@pytest.mark.gpu
@pytest.mark.parametrize("framework", ["cupy", "numba", "torch", "triton"])
def test_correct_programs_on_a_card(cuwhy, framework):
    result = cuwhy.run("host/correct.py", framework, options=["--check", "all"])
    result.assert_silent(prints="ok")
    assert result.coverage["launches"]


def test_timeline_has_streams_and_memory_in_use(cuwhy, cc, tmp_path):
    options = ["--html", tmp_path / "report.html"]
    result = cuwhy.run(cc("host/driver_streams.c"), "free", "fixed", options=options)
    events = result.report["timeline"]["events"]
    assert [(event["call"], event.get("stream"), event["device_bytes"]) for event in events] == [
        ("cuMemAlloc", None, 4096),
        ("cuMemAlloc", None, 8192),
        ("cuMemAllocHost", None, 8192),
        ("cuMemsetD8Async", 2, 8192),
        ("cuMemAlloc", None, 12288),
        ("cuMemFree", None, 8192),
        ("cuMemcpyDtoDAsync", 3, 8192),
        ("cuCtxSynchronize", None, 8192),
    ]

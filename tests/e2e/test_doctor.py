"""`cuwhy doctor` on this machine, with real faults put in its way."""

import ctypes
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import clean_environment, toolkit, words

try:
    has_driver = bool(ctypes.CDLL("libcuda.so.1"))
except OSError:
    has_driver = False
ELF_32 = b"\x7fELF\x01\x01\x01" + bytes(100)


@pytest.fixture
def home(tmp_path):
    """Variables for a user with no caches, and with neither Python nor nvcc, which take seconds."""
    places = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path / ".cache", "PATH": tmp_path / "bin"}
    return places | {f"{name}_CACHE_DIR": "" for name in ("PYCUDA", "CUPY", "TRITON", "NUMBA")}


@pytest.fixture
def doctor(cuwhy, home, tmp_path):
    return lambda **variables: cuwhy.reporting("doctor", env=home | variables, cwd=tmp_path)


@pytest.fixture
def one_card(cc):
    return {"CUWHY_DRIVER": cc("doctor/one_card.c", "-shared", "-fPIC", suffix=".so")}


def about_software(result):
    return [finding for finding in result.findings if "no NVIDIA card" not in finding["title"]]


def test_this_machine_is_healthy_and_left_unchanged(doctor, tmp_path):
    result = doctor(PATH=clean_environment()["PATH"])
    assert (about_software(result), result.status) == ([], 0), result
    assert "Numba compiles" in result.stdout
    assert "kernel   ran" in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(has_driver, reason="this machine has a driver")
def test_missing_driver(doctor):
    result = doctor()
    assert "driver   none" in result.stdout
    assert "kernel   ran on the virtual GPU" in result.stdout
    (finding,) = result.findings
    assert "driver" in words(finding)


def test_stub(cuwhy, doctor, cc, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(toolkit() / "lib64/stubs/libcuda.so")
    variables = {"LD_LIBRARY_PATH": f"/nowhere:{tmp_path}/"}
    fix = f"remove {tmp_path}/ from LD_LIBRARY_PATH"
    doctor(**variables).assert_finding("environment", says=["stub", fix])
    program = cc("doctor/start.c")
    cuwhy.run(program, device="gpu", env=variables).assert_finding("environment", says=fix)
    fallen_back = cuwhy.run(program, device="auto", env=variables)
    fallen_back.assert_finding("environment", says=[fix, "virtual GPU"], severity="warning")


@pytest.mark.skipif(has_driver, reason="the loader would go on to this machine's driver")
def test_32_bit_library(doctor, tmp_path):
    (tmp_path / "libcuda.so.1").write_bytes(ELF_32)
    doctor(LD_LIBRARY_PATH=tmp_path).assert_finding("environment", says="32-bit")


@pytest.mark.parametrize("card", ["made-up", pytest.param("real", marks=pytest.mark.gpu)])
def test_hidden_card(cuwhy, doctor, cc, one_card, card):
    variables = {"CUDA_VISIBLE_DEVICES": ""} | (one_card if card == "made-up" else {})
    says = "CUDA_VISIBLE_DEVICES hides every card"
    doctor(**variables).assert_finding("environment", says=says)
    result = cuwhy.run(cc("doctor/start.c"), device="gpu", env=variables)
    result.assert_finding("environment", says=says)
    result = cuwhy.run(cc("doctor/start.c"), "anyway", device="gpu", env=variables)
    result.assert_finding("environment", says=says, severity="warning")
    assert "on a real GPU" in result.stderr


def test_exclusive_card_under_run(cuwhy, cc, one_card):
    result = cuwhy.run(cc("doctor/start.c"), device="gpu", env=one_card)
    result.assert_finding("environment", says="exclusive mode", blame="context")


def test_a_generated_rule_hides_a_fault_of_the_machine(cuwhy, cc, one_card, tmp_path):
    def run(flag):
        options = [flag, tmp_path / "rules"]
        return cuwhy.run(cc("doctor/start.c"), device="gpu", env=one_card, options=options)

    assert run("--generate-suppressions").kinds == ["environment"]
    hidden = run("--suppress")
    assert (hidden.findings, hidden.report["suppressed"]) == ([], 1)


def test_driver_that_hangs(doctor, cc):
    driver = cc("command/fake_driver.c", "-shared", "-fPIC", suffix=".so")
    result = doctor(CUWHY_DRIVER=driver, FAKE_DRIVER="hang", CUWHY_PROBE_TIMEOUT=1)
    result.assert_finding("environment", says="did not answer within 1 seconds")


def test_nvcc_with_no_host_compiler(doctor):
    result = doctor(PATH=toolkit() / "bin")
    result.assert_finding("environment", says="cannot run its host compiler", alone=False)


def test_damaged_pycuda_cache(cuwhy, doctor, tmp_path):
    variables = {"PYCUDA_CACHE_DIR": tmp_path / "my cache"}
    variables["PYCUDA_CACHE_DIR"].mkdir()
    cuwhy.run("doctor/cached.py", env=variables).assert_silent(prints="ok")
    assert not about_software(doctor(**variables))

    (entry,) = variables["PYCUDA_CACHE_DIR"].glob("*.cubin")
    entry.write_bytes(entry.read_bytes()[:40] + bytes(24))
    finding = doctor(**variables).assert_finding("environment", says=entry.name, alone=False)
    result = cuwhy.run("doctor/cached.py", env=variables)
    assert result.kinds == ["module-image", "environment"], result
    assert result.findings[1]["fix"] == finding["fix"]

    subprocess.run(finding["fix"], shell=True, check=True)
    assert not entry.exists()


def test_other_caches(doctor, nvcc, tmp_path):
    cubin = nvcc("doctor/kernels.cu", "-cubin", "-arch=sm_75", debug=False).read_bytes()
    entries = {
        ".cupy/kernel_cache/a.cubin": b"0" * 40 + cubin[:-1],
        ".cupy/kernel_cache/b.cubin": b"0" * 40 + b"\x93CUPYNE\0\1\0\0\0\2\0\0\0_Z" + cubin,
        ".triton/cache/ABC/add.cubin": cubin,
        "__pycache__/bayes.classify-9.py311.nbi": pickle.dumps({"index": 1}),
    }
    for name, content in entries.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    result = doctor()
    assert "4 entries checked" in result.stdout
    assert not about_software(result)

    del entries[".cupy/kernel_cache/b.cubin"]
    for name, content in entries.items():
        os.truncate(tmp_path / name, len(content) // 2)
    fixes = [Path(finding["fix"].split()[-1]).name for finding in about_software(doctor())]
    assert fixes == ["a.cubin", "bayes.classify-9.py311.nbi", "ABC"]


def test_framework_that_cannot_compile(doctor, tmp_path):
    """A package on PYTHONPATH hides Numba, and fails as numba-cuda 0.30 does under NumPy 2.5."""
    (tmp_path / "site").mkdir()
    failure = "raise AttributeError(\"module 'numpy' has no attribute 'row_stack'\")"
    (tmp_path / "site" / "numba.py").write_text(failure)
    python = Path(shutil.which("python", path=clean_environment()["PATH"]))
    result = doctor(PATH=python.parent, PYTHONPATH=tmp_path / "site")
    result.assert_finding("environment", says=["Numba cannot", "row_stack", "numpy<"], alone=False)

"""Builds that do not suit the card or the driver, and a broken library under the driver's name."""

import os
import sys

import pytest
from harness import toolkit

LOAD = """import ctypes, sys
driver, handle = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
driver.cuCtxSetCurrent(handle)
for path in sys.argv[2:]:
    sys.exit(driver.cuModuleLoadData(ctypes.byref(handle), open(path, "rb").read()) != 0)
"""


@pytest.fixture
def machine(cc, tmp_path):
    """Variables for a made-up card, and a Python whose only package is a made-up PyTorch."""

    def machine(capability, version=13000):
        flags = ["-w", "-shared", "-fPIC", f"-DCAPABILITY={capability}", f"-DVERSION={version}"]
        folder = tmp_path / f"{capability}-{version}"
        (folder / "torch-2.11.0.dist-info").mkdir(parents=True)
        (folder / "torch-2.11.0.dist-info/METADATA").write_text("Name: torch\nVersion: 2.11.0\n")
        (folder / "torch").mkdir()
        (folder / "torch/version.py").write_text("cuda: Optional[str] = '13.0'\n")
        (folder / "torch/__init__.py").write_text(
            "class _C:\n    def _cuda_getArchFlags(): return 'sm_75 sm_80 sm_90'\n"
        )
        (folder / "python").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
        (folder / "python").chmod(0o755)
        driver = cc("doctor/old_card.c", *flags, "-Wl,-Bsymbolic,--as-needed", suffix=".so")
        (folder / "libcuda.so.1").symlink_to(driver)
        places = ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "HOME", "XDG_CACHE_HOME"]
        return dict.fromkeys(places, folder)

    return machine


@pytest.fixture
def cubin(nvcc):
    return nvcc("doctor/kernels.cu", "-cubin", "-arch=sm_75", debug=False)


def load(cuwhy, variables, *arguments):
    return cuwhy.run("python", "-c", LOAD, *arguments, device="auto", env=variables)


@pytest.mark.parametrize(("capability", "index"), [(120, "cu130"), (61, "cu126")])
def test_a_pytorch_with_no_code_for_the_card(cuwhy, machine, cubin, capability, index):
    variables = machine(capability)
    says = [f"the card is sm_{capability}", rf"pip install .*'torch==2\.11\.\*' .*/whl/{index}"]
    cuwhy.reporting("doctor", env=variables).assert_finding("environment", says=says)
    result = load(cuwhy, variables, "libcuda.so.1", cubin)
    result.assert_finding("environment", says=says, alone=False)


def test_a_program_whose_name_begins_with_python_runs_once(cuwhy, machine, cubin, tmp_path):
    program = tmp_path / "python_job.sh"
    program.write_text(f'#!/bin/sh\necho run >>{tmp_path}/runs\nexec python "$@"\n')
    program.chmod(0o755)
    cuwhy.run(program, "-c", LOAD, "libcuda.so.1", cubin, device="auto", env=machine(120))
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_pytorch_that_suits_the_card(cuwhy, machine):
    result = cuwhy.reporting("doctor", env=machine(86))
    assert not result.findings and "PyTorch loads" in result.stdout, str(result)


def test_each_command_names_a_driver_that_is_too_old(cuwhy, machine, cubin):
    old, says = machine(75, 12040), ["the driver is too old", r"up to CUDA 12\.4"]
    cuwhy.reporting("doctor", env=old).assert_finding("environment", says=says)
    cuwhy.reporting("inspect", cubin, env=old).assert_finding("module-image", says=says)
    load(cuwhy, old, "libcuda.so.1", cubin).assert_finding("module-image", says=says)
    assert not cuwhy.reporting("inspect", cubin, env=machine(75)).findings


def test_a_stub_under_the_drivers_plain_name(cuwhy, machine, tmp_path):
    variables = machine(86)
    (variables["HOME"] / "libcuda.so").symlink_to("libcuda.so.1")
    assert not cuwhy.reporting("doctor", env=variables).findings
    assert "environment" not in load(cuwhy, variables, "libcuda.so").kinds

    (tmp_path / "libcuda.so").symlink_to(toolkit() / "lib64/stubs/libcuda.so")
    variables["LD_LIBRARY_PATH"] = f"{tmp_path}{os.pathsep}{variables['HOME']}"
    fault = {"says": ["stub", f"remove {tmp_path} from"], "severity": "warning"}
    cuwhy.reporting("doctor", env=variables).assert_finding("environment", **fault)
    load(cuwhy, variables, "libcuda.so").assert_finding("environment", **fault)
    assert "environment" not in load(cuwhy, variables, "libcuda.so.1").kinds

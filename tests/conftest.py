"""The fixtures and markers of the end-to-end tests.

def test_double_free(cuwhy, cc):
    program = cc("memory.c")
    cuwhy.run(program, "twice").assert_finding("invalid-free", blame="twice", says="already")
    cuwhy.run(program, "twice", "fixed").assert_silent()
"""

import shutil
from pathlib import Path

import harness
import pytest


def pytest_addoption(parser):
    parser.addoption("--on-gpu", action="store_true", help="run programs on the real card")
    parser.addoption("--installed", action="store_true", help="test the cuwhy that is on PATH")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real card, and so --on-gpu")
    config.addinivalue_line("markers", "virtual: holds only on the virtual GPU")
    config.addinivalue_line("markers", "desktop: tests a browser, shell, debugger or manual only")


def pytest_runtest_setup(item):
    on_gpu = item.config.getoption("--on-gpu")
    if item.get_closest_marker("gpu") and not on_gpu:
        pytest.skip("needs a real GPU: make test-gpu")
    if item.get_closest_marker("virtual") and on_gpu:
        pytest.skip("holds only on the virtual GPU")
    if item.get_closest_marker("desktop") and on_gpu:
        pytest.skip("a card has no part in it")


@pytest.fixture(scope="session")
def cuwhy(pytestconfig):
    executable = harness.BUILD / "bin" / "cuwhy"
    if pytestconfig.getoption("--installed"):
        executable = shutil.which("cuwhy")
    assert executable and Path(executable).exists(), "cuwhy is not built or not installed"
    device = "gpu" if pytestconfig.getoption("--on-gpu") else "virtual"
    return harness.Cuwhy(Path(executable), device)


@pytest.fixture(scope="session")
def nvcc():
    return harness.nvcc


@pytest.fixture(scope="session")
def cc():
    return harness.cc

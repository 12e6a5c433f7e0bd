"""An installed tree works wherever it is put."""

import os
import re
import sys

import pytest
from harness import BUILD, Cuwhy, run_process


@pytest.fixture(scope="module")
def installed(cuwhy, pytestconfig, tmp_path_factory):
    if pytestconfig.getoption("--installed"):
        pytest.skip("there is no build tree to install")
    folder = tmp_path_factory.mktemp("install")
    done = run_process(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    assert done.returncode == 0, done.stderr
    prefix = (folder / "first").rename(folder / "moved hére")
    (folder / "link").symlink_to(prefix / "bin/cuwhy")
    return Cuwhy(folder / "link", cuwhy.device)


def test_a_moved_tree_explains_a_program(installed, cc):
    installed.run(cc("command/process.c"), "once").assert_finding("invalid-free", blame="release")


def test_a_running_process_gets_both_names_of_the_driver(cuwhy):
    # A collector serves all that descend from its parent, so that must not be pytest.
    collect = [cuwhy.executable, "collect", "--quiet", "--device", cuwhy.device]
    variables = run_process(["sh", "-c", '"$@"; exit', "sh", *collect]).stdout
    libraries = re.search("^CUWHY_LIBRARIES=(.*)", variables, re.M)[1].split(":")
    script = f"import ctypes; [ctypes.CDLL(name) for name in {[*libraries, 'libcuda.so']}]"
    done = run_process([sys.executable, "-c", f"{script}; print(open('/proc/self/maps').read())"])
    loaded = set(re.findall(r"/.*/libcuda\.so.*", done.stdout))
    assert {os.path.dirname(path) for path in loaded} == {os.path.dirname(libraries[0])}


def test_both_names_of_the_driver_are_one_library(installed):
    script = """if True:
        from ctypes import CDLL, c_void_p, cast
        import cuwhy
        first, second = (cast(CDLL(n).cuInit, c_void_p) for n in ["libcuda.so", "libcuda.so.1"])
        print(first.value == second.value, cuwhy.__file__, open("/proc/self/maps").read())
    """
    output = installed.run(sys.executable, "-c", script).stdout
    assert output.startswith("True ")
    assert "moved hére/lib/cuwhy/libcuda.so.1" in output
    assert str(BUILD / "lib") not in output

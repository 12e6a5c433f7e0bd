"""Libraries on a card, where their real code runs and cuwhy sees only their calls."""

import shutil

import pytest


@pytest.mark.virtual
@pytest.mark.parametrize("memory", ["pooled", "unpooled"])
def test_a_kernel_may_read_a_librarys_result(cuwhy, cc, tmp_path, memory):
    library = tmp_path / "libcublas.so.13"
    shutil.copy(cc("libraries/idle_blas.c", "-shared", "-fPIC"), library)
    options = {"options": ["--check", "all"], "env": {"CUWHY_SIMULATED_CARD": 1}}
    program = "libraries/result_then_kernel.py", library, memory
    cuwhy.run(*program, **options).assert_silent(prints="ok")
    cuwhy.run(*program, "half", **options).assert_finding("uninitialized-read", says=r"\[32\]|t 32")


@pytest.mark.virtual
def test_only_a_librarys_own_calls_come_to_bypass_cuwhy(cuwhy, cc, tmp_path):
    blas, stock = tmp_path / "libcublas.so.13", tmp_path / "libcusolver.so.12"
    shutil.copy(cc("libraries/idle_blas.c", "-shared", "-fPIC"), blas)
    shutil.copy(cc("libraries/stock_caller.c", "-shared", "-fPIC"), stock)
    options = {"options": ["--check", "api,bounds"], "env": {"CUWHY_SIMULATED_CARD": 1}}
    program = "libraries/after_stock_calls.py", blas, stock
    cuwhy.run(*program, "64", **options).assert_silent(prints="direct")
    cuwhy.run(*program, "65", **options).assert_finding("out-of-bounds", blame=True)


@pytest.mark.virtual
def test_a_repeated_call_is_checked_again_after_a_change(cuwhy, cc, tmp_path):
    library = tmp_path / "libcublas.so.13"
    shutil.copy(cc("libraries/idle_blas.c", "-shared", "-fPIC"), library)
    options = {"options": ["--check", "api,bounds"], "env": {"CUWHY_SIMULATED_CARD": 1}}
    program = "libraries/repeated_call.py", library
    cuwhy.run(*program, "nothing", **options).assert_silent(prints="ok")
    kinds = {"memory": "use-after-free", "count": "out-of-bounds", "mode": "kernel-arguments"}
    for change, kind in kinds.items():
        cuwhy.run(*program, change, **options).assert_finding(kind, blame=True)

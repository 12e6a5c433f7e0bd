"""On a card, what a library's call writes counts as written in the kernels that are replayed."""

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

"""Builds for Blackwell on its profiles, and builds for other cards there."""

import re

import pytest

pytestmark = pytest.mark.virtual

# The operands include infinities, whose differences are NaN.
CHECKS = ["--check", "api,bounds,init,race,sync"]


@pytest.mark.parametrize(("profile", "target"), [("b200", "sm_100a"), ("rtx5090", "sm_120")])
def test_new_instructions_give_the_hosts_results(cuwhy, nvcc, profile, target):
    program = nvcc("blackwell.cu", f"-arch={target}")
    result = cuwhy.run(program, device=profile, options=CHECKS)
    result.assert_silent(prints="ok")
    assert not result.coverage["unchecked"]
    overrun = cuwhy.run(program, "overrun", device=profile, options=CHECKS)
    overrun.assert_finding("out-of-bounds", blame="overrun", says="copy_wide reads")


def test_the_build_for_one_architecture_has_them_all(nvcc):
    ptx = nvcc("blackwell.cu", "-arch=sm_100a", "-ptx", suffix=".ptx").read_text()
    for word in ["f32x2", "e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2.bf16x2", r"redux\S*f32"]:
        assert re.search(word, ptx)


def test_tensor_memory_is_unsupported_by_name(cuwhy, nvcc):
    result = cuwhy.run(
        nvcc("blackwell.cu", "-arch=sm_100a"), "tensor-memory", device="b200", options=CHECKS
    )
    result.assert_finding("unsupported", blame="tcgen05", says=r"uses tcgen05\.relinquish")


def test_an_instruction_that_the_fallback_ptx_lacks(cuwhy, nvcc):
    program = nvcc("hopper/multicast.cu", "-arch=sm_90a")
    result = cuwhy.run(program, device="rtx5090")
    result.assert_finding("module-image", blame="multicast", says="cp_async_bulk in a form")
    cuwhy.run(program).assert_silent(prints="ok")


@pytest.mark.parametrize(
    ("code", "profile", "says"),
    [
        ("compute_90,code=sm_90", "rtx5090", r"-arch=sm_120; this card needs CUDA 12\.8"),
        ("compute_90a,code=compute_90a", "b200", "sm_90a, even as PTX, runs only on sm_90\n"),
        ("compute_100f,code=compute_100f", "rtx5090", "later cards of its family"),
        ("compute_100f,code=compute_100f", "b200", None),
        ("compute_90,code=compute_90", "rtx5090", None),
    ],
)
def test_which_builds_load(cuwhy, nvcc, code, profile, says):
    result = cuwhy.run(nvcc("card_tuned.cu", f"-gencode=arch={code}"), device=profile)
    if says:
        result.assert_finding("module-image", says=says)
    else:
        result.assert_silent()

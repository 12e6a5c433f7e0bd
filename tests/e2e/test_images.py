"""Images that do not load, names that they lack, and launches through the driver API."""

import struct

import pytest

IMAGE, SYMBOL = "module-image", "symbol-not-found"

FAULTS = {
    "too_new": (IMAGE, "load", r"PTX version 99\.0, but this driver takes at most \d+\.\d"),
    "newer_card": (IMAGE, "load", r"holds PTX for sm_120, but .* is sm_90.*-arch=sm_90"),
    "32_bit": (IMAGE, "load", "32-bit code, and this process is 64-bit"),
    "syntax": (IMAGE, "load", "not valid PTX.*line 8"),
    "constants": (IMAGE, "load", "not valid PTX.*__constant__ arrays to global memory"),
    "shared": (IMAGE, "load", "not valid PTX.*within 48 KiB"),
    "truncated": (IMAGE, "load", "is truncated"),
    "source": (IMAGE, "load", "is not PTX, a cubin or a fatbin.*source"),
    "misspelt": (SYMBOL, "misspelt", "no kernel named fil.*its kernel is fill.*ask for fill"),
    "variable": (SYMBOL, "variable", "no variable named sum.*its variable is total"),
    "link": (SYMBOL, "link", "helper"),
    "unloaded": ("use-after-free", "launch", "fill is used after its code was unloaded"),
    "too_few": ("kernel-arguments", "launch", "takes 2 arguments, but is given only 1"),
    "legacy": ("out-of-bounds", "legacy", "fill writes element 0 of argument 1"),
}


@pytest.fixture(scope="module")
def program(cc):
    return cc("kernels/images.c", "-w")


@pytest.fixture(scope="module")
def cubin(nvcc):
    return nvcc("kernels/fill.cu", "-cubin", suffix=".cubin")


@pytest.mark.parametrize("scenario", FAULTS)
def test_fault(cuwhy, program, scenario):
    if scenario == "legacy" and cuwhy.device == "gpu":
        pytest.skip("a card runs such launches unchecked")
    kind, blame, says = FAULTS[scenario]
    cuwhy.run(program, scenario).assert_finding(kind, blame=blame, says=says)


@pytest.mark.parametrize("scenario", [name for name in FAULTS if FAULTS[name][0] == IMAGE])
def test_library_that_fails_on_first_use(cuwhy, program, scenario):
    result = cuwhy.run(program, scenario, env={"AS_LIBRARY": 1})
    result.assert_finding(IMAGE, blame="library", says=FAULTS[scenario][2])


@pytest.mark.parametrize("scenario", ["load", "link", "legacy"])
def test_corrected(cuwhy, program, scenario):
    cuwhy.run(program, scenario, "fixed").assert_silent(prints="ok")


def test_sound_file_loads(cuwhy, program, cubin):
    cuwhy.run(program, "file", cubin).assert_silent(prints="ok")


@pytest.mark.virtual
@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda image: image[: len(image) // 2], r"fill.cubin is truncated.*promises \d+ bytes"),
        (lambda image: image[:4] + b"\1" + image[5:], "fill.cubin is 32-bit code"),
        (lambda image: b"", "is not PTX, a cubin or a fatbin"),
    ],
    ids=["truncated", "32-bit", "empty"],
)
def test_damaged_file(cuwhy, program, cubin, tmp_path, damage, says):
    path = tmp_path / "fill.cubin"
    path.write_bytes(damage(cubin.read_bytes()))
    cuwhy.run(program, "file", path).assert_finding(IMAGE, blame="file", says=says)


def test_missing_file(cuwhy, program, tmp_path):
    result = cuwhy.run(program, "file", "absent.cubin", cwd=tmp_path)
    result.assert_finding(IMAGE, blame="file", says=["no file absent.cubin", tmp_path.name])


@pytest.mark.virtual
def test_cubin_for_another_card(cuwhy, program, cubin):
    result = cuwhy.run(program, "file", cubin, device="t4")
    result.assert_finding(IMAGE, says="machine code for sm_90, but .*T4 is sm_75.*-arch=sm_75")


def test_only_damaged_entries_of_the_callers_cache_are_blamed(cuwhy, program, cubin, tmp_path):
    names = b"\x93CUPYNE\0" + struct.pack("<II", 1, 4) + b"fill"
    (tmp_path / "named.cubin").write_bytes(b"0" * 40 + names + cubin.read_bytes())
    (tmp_path / "short.cubin").write_bytes(b"0" * 40 + names + cubin.read_bytes()[:100])
    env = {"CUPY_CACHE_DIR": tmp_path}
    diagnosis = str(cuwhy.reporting("doctor", env=env).findings)
    assert "short.cubin" in diagnosis
    assert "named.cubin" not in diagnosis
    cuwhy.run(program, "truncated", env=env).assert_finding(IMAGE)

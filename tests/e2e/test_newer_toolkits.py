"""What toolkits after CUDA 13.0 make. `make compat-versions` has such a toolkit."""

import re
import struct
import sysconfig
from pathlib import Path

import harness
import pytest
from test_driver_library import exports

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
needs_wheels = pytest.mark.skipif(not (WHEELS / "bin/nvcc").exists(), reason="no nvcc wheel")


@pytest.mark.virtual
def test_a_later_call_is_answered_or_named(cuwhy, cc):
    program = cc("host/later_calls.c")
    cuwhy.run(program).assert_silent("ok")
    cuwhy.run(program, "other").assert_finding("unsupported", says="cuDeviceGetCliqueCount")


def group(*parts):
    """A fatbin as `nvcc --concat` writes it, from pairs of a target and its PTX."""

    def header(kind, first, size, packed, sm, flags, unpacked):
        fields = (kind, 0x101, first, size, packed, 0, 5, 9, sm, 0, flags, 0, unpacked)
        return struct.pack("<HHIQIIHHIQQQQ", *fields)

    table = texts = b""
    for sm, text in parts:
        table += header(1, len(texts), len(text) + 1, 0, sm, 0x11, 0) + b"options\0" * sm
        texts += text + b"\0"
    # An LZ4 block may be all literals.
    full, rest = divmod(len(texts) - 15, 255)
    packed = b"\xf0" + b"\xff" * full + bytes([rest]) + texts
    table = struct.pack("<II", len(parts), len(table) + 8) + table
    entry = header(0x100, 64 + len(table), len(packed), len(packed), 0, 0x2011, len(texts))
    entry += table + packed
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def test_parts_that_are_packed_as_one(cuwhy, tmp_path):
    def ptx(sm):
        return sm, b".version 9.5\n.target sm_%d\n.address_size 64\n.entry on_%d() {}" % (sm, sm)

    def inspect(device, content):
        (tmp_path / "k.fatbin").write_bytes(content)
        return cuwhy.reporting("inspect", "--device", device, tmp_path / "k.fatbin")

    whole = group(ptx(75), ptx(90))
    for device, kernel in [("t4", "on_75"), ("h200", "on_90")]:
        result = inspect(device, whole)
        assert not result.findings, str(result)
        assert [each["name"] for each in result.report["files"][0]["kernels"]] == [kernel]
    with_a_third = whole[:80] + b"\3" + whole[81:]
    inspect("t4", with_a_third).assert_finding("module-image", says="malformed")


@needs_wheels
@pytest.mark.parametrize("flags", [[], ["-arch=sm_90"], ["-arch=all-major", "--concat"], ["-G"]])
def test_a_build_by_the_wheels_nvcc(cuwhy, flags):
    if "--concat" in flags and b"release 13.0" in harness.compiler_version(WHEELS / "bin/nvcc"):
        pytest.skip("this nvcc has no --concat")
    lines = [] if "-G" in flags else ["-lineinfo"]
    program = harness.build(WHEELS / "bin/nvcc", "host/overrun.cu", ["-w", "-g", *lines, *flags])
    cuwhy.run(program).assert_finding("out-of-bounds", blame=True, says=r"cells\[100\]")
    cuwhy.run(program, "fixed", options=["--strict"]).assert_silent("ok")


@needs_wheels
@pytest.mark.parametrize(
    ("header", "library"),
    [("cuda.h", "libcuda.so.1"), ("cuda_runtime_api.h", "virtual/libcudart.so.13")],
)
def test_each_call_of_the_wheels_headers_is_exported(cuwhy, header, library):
    command = ["cc", "-E", "-P", "-D__CUDA_API_VERSION_INTERNAL", f"-I{WHEELS}/include", "-"]
    text = harness.run_process(command, stdin=f"#include <{header}>\n").stdout
    declared = set(re.findall(r"(?:CUresult|cudaError_t) +(cu\w+) *\(", text))
    ours = exports(cuwhy.executable.parent.parent / "lib/cuwhy" / library)
    assert len(declared) > 200 and declared - {name.split("@")[0] for name in ours} == set()

"""Code from NVRTC and nvJitLink is checked at the user's own lines, and their errors are told."""

import shutil

import harness
import pytest

STRICT = ["--check", "all", "--strict"]


def build_program(*flags):
    folder = harness.toolkit() / "lib64"
    linking = f"-L{folder}", f"-Wl,-rpath,{folder}", "-lnvrtc", "-lnvJitLink"
    return harness.cc("libraries/compiled_strings.c", *flags, *linking)


@pytest.fixture(scope="module")
def program():
    return build_program()


@pytest.mark.parametrize(
    ("way", "line"),
    [
        ("cubin", "whole"),
        ("own_lines", "whole"),
        ("ptx", "whole"),
        ("relocatable", "linked"),
        ("lto", "linked"),
    ],
)
def test_a_kernel_in_a_c_string_is_checked_at_its_line(cuwhy, program, way, line):
    cuwhy.run(program, way).assert_finding("out-of-bounds", blame=line, says=r"cells\[32\]")
    cuwhy.run(program, way, "fixed", options=STRICT).assert_silent(prints="ok")


def test_a_compile_error_is_at_its_line(cuwhy, program):
    says = 'identifier "SEVEN" is undefined', "spelling of SEVEN", "NVRTC_ERROR_COMPILATION"
    cuwhy.run(program, "misspelt").assert_finding("module-image", blame="misspelt", says=says)


def test_a_link_error_names_the_missing_function(cuwhy, program):
    says = r"Undefined reference to 'put\(int\*, int\)'", "link the code"
    cuwhy.run(program, "unlinked").assert_finding("module-image", blame="link", says=says)


def test_a_toolkits_header_is_not_blamed_in_any_folder(cuwhy, tmp_path):
    (tmp_path / "include").mkdir()
    for name in "nvJitLink.h", "cuda_runtime_api.h":
        shutil.copy(harness.toolkit() / "include" / name, tmp_path / "include")
    program = build_program(f"-I{tmp_path}/include")
    assert f"{tmp_path}/include".encode() in program.read_bytes()
    cuwhy.run(program, "unlinked").assert_finding("module-image", blame="link")


def test_the_program_gets_the_compilers_own_bytes(cuwhy, program, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(harness.toolkit() / "lib64/stubs/libcuda.so")
    folders = f"{tmp_path}:{harness.toolkit()}/lib64"
    plain = harness.run_process([program, "print"], env={"LD_LIBRARY_PATH": folders})
    assert len(plain.stdout) > 1000
    assert cuwhy.run(program, "print").stdout == plain.stdout


def test_strings_in_python_are_checked_and_their_errors_told(cuwhy):
    result = cuwhy.run("libraries/compiled_strings.py", "faulty")
    expected = [
        ("out-of-bounds", "template", r"cells\[32\]"),
        ("out-of-bounds", "lto", r"cells\[32\]"),
        ("module-image", "header", "stdio.h.*declares printf"),
        ("module-image", "host-function", "mark the function __device__"),
        ("module-image", "call", r"stage\(float\*\).*80000 bytes, 49152 max.*extern __shared__"),
        ("module-image", "raw", "spelling of zero"),
        ("module-image", "elementwise", "spelling of twice"),
    ]
    for kind, line, says in expected:
        result.assert_finding(kind, blame=line, says=says, alone=False)
    assert len(result.findings) == len(expected), str(result)
    cuwhy.run("libraries/compiled_strings.py", "fixed", options=STRICT).assert_silent(prints="ok")

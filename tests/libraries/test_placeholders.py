"""Which copy of a library a program gets on the virtual GPU."""

import shutil

import harness
import pytest

pytestmark = pytest.mark.virtual

SONAME = "libcublas.so.13"


@pytest.mark.parametrize("way", ["runpath", "origin", "variable"])
def test_an_installed_copy_comes_before_the_placeholder(cuwhy, cc, tmp_path, way):
    flags = ["-DLIBRARY", "-shared", "-fPIC", f"-Wl,-soname,{SONAME}"]
    library = cc("libraries/newer_blas.c", *flags, suffix=".so")
    (tmp_path / "lib").mkdir()
    shutil.copy(library, tmp_path / "lib" / SONAME)
    runpath = {"runpath": tmp_path / "lib", "origin": "/nowhere:${ORIGIN}/lib"}.get(way, "/nowhere")
    linking = f"-Wl,-z,now,--enable-new-dtags,-rpath,{runpath}"
    program = shutil.copy(cc("libraries/newer_blas.c", library, linking), tmp_path / "program")
    variables = {"LD_LIBRARY_PATH": tmp_path / "lib" if way == "variable" else ""}
    cuwhy.run(program, env=variables).assert_silent()
    result = cuwhy.run(program, "call", env=variables)
    result.assert_finding("unsupported", says="cublasOfLaterYears", blame=True)


SHOW = """import ctypes
blas, handle = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p()
blas.cublasGetStatusName.restype = ctypes.c_char_p
print(blas.cublasCreate_v2(ctypes.byref(handle)), blas.cublasGetStatusName(7).decode())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcublas.so" in line})
"""


def test_the_placeholder_of_an_outer_run_is_no_installed_copy(cuwhy, tmp_path):
    folder = harness.BUILD / "lib/cuwhy/virtual/placeholders" / SONAME
    (tmp_path / "show.py").write_text(SHOW)
    result = cuwhy.run(tmp_path / "show.py", env={"LD_LIBRARY_PATH": folder})
    result.assert_silent(prints=f"0 CUBLAS_STATUS_INVALID_VALUE\n{folder / SONAME}\n")

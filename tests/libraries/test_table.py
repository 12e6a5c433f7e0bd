"""The table of the libraries' calls: against NVIDIA's headers, the recordings and the docs.

Run this file as a script to write docs/library-calls.md.
"""

import re
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import harness
import pytest

PAGE = harness.ROOT / "docs" / "library-calls.md"
INTRODUCTION = """\
# The libraries' calls that are covered

<!-- `make calls-page` writes this page. -->

These calls are checked on both back ends, and computed on the virtual GPU, as
[NVIDIA's libraries](libraries.md) describes. Braces list a call's forms. cuBLAS's `_v2` and `_64`
forms are covered too.
"""
LIST = """
import ctypes, sys
text = ctypes.c_char_p
show = lambda *fields: print(*((field or b"").decode() for field in fields), sep="\\t")
ctypes.CDLL(sys.argv[1]).cuwhy_list_library_calls(ctypes.CFUNCTYPE(None, *[text] * 4)(show))
"""
HEADERS = "cublas_v2 cublasLt curand cufftXt cusolverDn cusolverSp cusparse nvrtc nvJitLink"
SIZES = {"POINTER": 8, "WIDE": 8, "WIDE_COUNT": 8, "REAL": 8}


@cache
def rows():
    """For each call: its library, its symbol, its row's name and its signature."""
    command = [sys.executable, "-c", LIST, harness.BUILD / "lib/cuwhy/libcuda.so.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return [line.split("\t") for line in done.stdout.splitlines()]


def parameter_types(signature):
    for declaration in filter(str.strip, signature.split(";")):
        kind, *names = re.findall(r"\w+", declaration)
        yield from [kind] * len(names)


def compile_c(source, *flags):
    command = ["cc", "-w", f"-I{harness.toolkit()}/include", *flags, "-xc", "-"]
    done = harness.run_process(command, stdin=source)
    assert done.returncode == 0, "\n".join(re.findall("error.*", done.stderr))
    return done.stdout


def test_signatures_are_those_of_the_headers():
    source = ["".join(f"#include <{name}.h>\n" for name in HEADERS.split())]
    declared = dict(re.findall(r"(\w+)\s*\(([^;{()]*)\)\s*;", compile_c(source[0], "-E", "-P")))
    known = [(symbol, signature) for _, symbol, _, signature in rows() if symbol in declared]
    assert len(known) > 0.9 * len(rows())
    for symbol, signature in known:
        parameters = [each for each in declared[symbol].split(",") if each.strip() != "void"]
        types = list(parameter_types(signature))
        if symbol.endswith("_compress"):
            # The last parameter is kept as the bits of its one or two registers.
            parameters[-1:] = ["double tol"] * (1 + ("Double" in parameters[-1]))
        # A char is passed as an int.
        parameters = [re.sub(r"signed char (?!\*)", "int ", each) for each in parameters]
        assert len(types) == len(parameters), symbol
        for kind, parameter in zip(types, parameters, strict=True):
            is_pointer = re.search(r"[*[]", parameter)
            is_real = not is_pointer and re.search(r"\b(float|double)\b", parameter)
            assert bool(is_real) == (kind in ("REAL", "SINGLE")), f"{symbol}: {parameter}"
            size = 8 if is_pointer else f"sizeof(struct {{ {parameter}; }})"
            source.append(f'_Static_assert({size} == {SIZES.get(kind, 4)}, "{symbol}");')
    compile_c("\n".join(source), "-fsyntax-only")


@pytest.mark.virtual
@pytest.mark.parametrize("library", ["cublas", "cublaslt", "cufft"])
def test_each_call_is_held_to_the_end_of_its_buffers(cuwhy, library):
    result = cuwhy.run(Path(__file__).with_name("recorder.py"), library, "short")
    made = re.findall(r"(?m)^(\w+).*\t\[0,", result.stdout)
    found = {each["kernel"] for each in result.findings if each["kind"] == "out-of-bounds"}
    on_host = re.compile(r"cublas.rotm?g")
    assert {name.replace("_v2", "") for name in made if not on_host.match(name)} == found


@pytest.mark.virtual
@pytest.mark.parametrize("library", ["cusolver", "cusparse"])
def test_each_solver_is_held_to_the_end_of_its_buffers(cuwhy, library):
    result = cuwhy.run(Path(__file__).with_name("recorder.py"), library, "short")
    assert "Traceback" not in result.stderr, result.stderr[-3000:]
    made = set(re.findall(r"(?m)^(\w+).*\t\[0,", result.stdout))
    found = {each["kernel"] for each in result.findings if each["kind"] == "out-of-bounds"}
    has_no_array = re.compile("bufferSize|preprocess|zeroPivot|Host|Get|_get")
    assert {name for name in made if not has_no_array.search(name)} == found


def page():
    names = {}
    for library, _, row, _ in rows():
        names.setdefault(library, {})[row.replace("_v2", "") if "BLAS" in library else row] = None
    parts = [INTRODUCTION]
    for library, calls in names.items():
        listed = ", ".join(f"`{name}`" for name in calls)
        parts.append(f"## {library}\n\n{textwrap.fill(listed, 100, break_long_words=False)}\n")
    return "\n".join(parts)


def test_the_page_lists_the_table():
    assert PAGE.read_text() == page(), "run `make calls-page`"


if __name__ == "__main__":
    PAGE.write_text(page())

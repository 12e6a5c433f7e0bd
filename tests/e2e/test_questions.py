"""--why and --follow."""

import re
import sys
import textwrap

import pytest
from harness import FAILED, PROGRAMS, clean_environment, run_process

BACK_ENDS = [
    pytest.param({}, id="own"),
    pytest.param({"CUWHY_SIMULATED_CARD": 1}, id="simulated", marks=pytest.mark.virtual),
]


def line_of(program, mark):
    lines = (PROGRAMS / "trail" / program).read_text().splitlines()
    return f"{program}:{next(i for i, line in enumerate(lines, 1) if line.endswith(mark))}"


def answers(stderr):
    """The words after each question."""
    parts = re.findall(r"^cuwhy: --\w+ (\S+): (.*?)\n\n", stderr, re.M | re.S)
    return {question: re.sub(r"\S*/", "", text) for question, text in parts}


def asking(*questions):
    return [word for each in questions for word in ("--why" if "[" in each else "--follow", each)]


@pytest.mark.parametrize("environment", BACK_ENDS)
def test_cuda_c(cuwhy, nvcc, environment):
    questions = asking("out[11]", "out[1]", "out[0]", "out[30]", "image[3]", "blur:1:1,3")
    options = ["--check", "all", *questions]
    result = cuwhy.run(nvcc("trail/blur.cu"), options=options, env=environment)
    result.assert_silent(prints="ok")
    said = answers(result.stderr)
    blur, brighten = line_of("blur.cu", "BLUR"), line_of("blur.cu", "BRIGHTEN")
    assert f"is 11, and was last written by thread (3, 1) of block 0 at {blur}" in said["out[11]"]
    assert "sum is image[10] + image[12] = 10 + 12 = 22" in said["out[11]"]
    assert "launch 5 of brighten" in said["out[1]"]
    assert f"{brighten}  pixels[0] * gain is 16 * 2 = 32" in said["out[1]"]
    assert said["out[0]"].startswith("nothing wrote out[0] in launch 1 of blur")
    assert f"by cudaMemset at {line_of('blur.cu', 'CLEAR')}" in said["out[30]"]
    assert f"by cudaMemcpy at {line_of('blur.cu', 'UPLOAD')}" in said["image[3]"]
    for step in ["= 5", "reads image[28] = 28", "reads image[30] = 30", "writes out[29] = 29"]:
        assert step in said["blur:1:1,3"]


def test_numba(cuwhy):
    options = asking("out[5,3]", "scale:1,0:1,3")
    result = cuwhy.run("trail/with_numba.py", "ask", options=options)
    result.assert_silent(prints="ok")
    why, follow = answers(result.stderr).values()
    line = line_of("with_numba.py", "SCALE")
    assert f"is 22, and was last written by thread (1, 3) of block (1, 0) at {line}" in why
    assert "value is table[5, 3] + 1 = 43 + 1 = 44" in why
    assert "reads table[5, 3] = 43" in follow
    assert f"{line}  writes out[5, 3] = 22" in follow


def test_triton(cuwhy):
    result = cuwhy.run("trail/with_triton.py", "ask", options=asking("out[15,3]", "scale:1:3"))
    result.assert_silent(prints="ok")
    why, follow = answers(result.stderr).values()
    assert "out[15, 3] is 77, and was last written by thread 25 of block 1" in why
    assert "factor * x[153] is 0.5 * 154 = 77" in why
    assert f"{line_of('with_triton.py', 'SCALE')}  writes out[131] = 66" in follow


def test_what_does_not_exist_is_an_error_that_lists_what_does(cuwhy, nvcc):
    result = cuwhy.run(nvcc("trail/blur.cu"), options=asking("uot[1]", "out[32]", "blur:2:0"))
    said = answers(result.stderr)
    assert result.status == FAILED
    assert said["uot[1]"].endswith("there are blur(image, out), brighten(pixels)")
    assert said["out[32]"].endswith("its elements are out[0] to out[31]")
    assert said["blur:2:0"].endswith("its blocks are 0 to 1, and their threads 0,0 to 3,3")
    unknown = cuwhy.run(nvcc("trail/blur.cu"), options=asking("sharpen:0:0"))
    assert "there are blur, brighten" in unknown.stderr
    assert "no kernel was launched" in cuwhy.run("true", options=asking("out[1]")).stderr


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--why", "out"),
        ("--why", "out[1"),
        ("--why", "[1]"),
        ("--why", "out[1.5]"),
        ("--why", "out[99999999999999999999]"),
        ("--follow", "blur:1"),
        ("--follow", "blur:-1:0"),
        ("--follow", "blur:0:1,2,3,4"),
    ],
)
def test_a_malformed_question_stops_the_run(cuwhy, option, value):
    done = cuwhy.command("run", option, value, "echo", "ran")
    assert done.returncode == FAILED
    assert f"'{value}' is not" in done.stderr
    assert "ran" not in done.stdout


def test_a_notebook_asks_between_cells(cuwhy, tmp_path):
    cells = [
        f"import cuwhy; cuwhy.enable('--device', '{cuwhy.device}')",
        "import cupy as cp\n"
        "source = 'extern \"C\" __global__ void ramp(int *out) {'\n"
        "source += 'out[threadIdx.x] = 3 * threadIdx.x; }'\n"
        "ramp, out = cp.RawKernel(source, 'ramp'), cp.empty((2, 4), cp.int32)",
        "cuwhy.why('out[1,2]'); cuwhy.follow('ramp:0:1')",
        "ramp((1,), (8,), (out,))",
        "import sys; print('next cell', file=sys.stderr)",
    ]
    script = tmp_path / "cells.py"
    script.write_text(
        textwrap.dedent(f"""
            from IPython.core.interactiveshell import InteractiveShell
            shell = InteractiveShell.instance()
            for cell in {cells!r}:
                shell.run_cell(cell, store_history=True).raise_error()
        """)
    )
    package = cuwhy.executable.parent.parent / "lib/cuwhy/python"
    environment = clean_environment(PYTHONPATH=package, IPYTHONDIR=tmp_path)
    done = run_process([sys.executable, script], env=environment)
    under_the_launch = done.stderr.partition("next cell")[0]
    assert done.returncode == 0, done.stdout + done.stderr
    assert "out[1, 2] is 18, and was last written by thread 6" in under_the_launch
    assert "writes out[1] = 3" in under_the_launch
    assert "launch 1 of ramp, at Cell In[4]" in under_the_launch

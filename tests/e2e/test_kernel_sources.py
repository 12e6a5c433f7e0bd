"""Finding the line of a Python file that holds each line of a kernel's source string."""

import sys

import pytest
from harness import ROOT, run_process

REPORT = """
from cuwhy import sources
origin = sources.find_origin(source, is_all_users=True)
at = next(index for index, line in enumerate(source.split(chr(10))) if "[i]" in line)
print(origin and (origin.file.rpartition("/")[2], origin.lines[at]))
"""
PLAIN = 'source = """\n__global__ void f(int *a, int i) {\n    a[i] = 1;\n}"""'
TWIN = PLAIN.replace("source", "other").replace("a[i] = 1", "a[0] = 2")


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        (PLAIN, 3),
        (PLAIN.replace('"""\n', '"""\\\n', 1), 3),
        (f"{TWIN}\n{PLAIN}\n{TWIN}", 7),
        (PLAIN.replace("= 1", "= %d") + " % 12345", 3),
        ('n = 5\nsource = f"""\n__global__ void f(int *a, int i) {{\n  a[i] = {n};\n}}"""', 4),
        ('source = ("__global__ void f(int *a, int i) {\\n"\n  "a[i] = 1;\\n"\n  "}")', 2),
        ('source = "__global__ void f(int *a, int i) {\\n a[i] = 1;\\n}"', 1),
        (f'{PLAIN}\nsource = "#define UNUSED 1\\n\\n" + source', 3),
    ],
    ids=["plain", "backslash", "twins", "percent", "f-string", "adjacent", "escapes", "joined"],
)
def test_a_string_in_the_program(tmp_path, python, expected):
    assert locate(tmp_path, python) == f"('main.py', {expected})"


HEAD = "__global__ void f(int *a, int i) {"


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        (
            f'source = """{HEAD}\n{{% for k in ks %}}\na[i] += {{{{ k }}}} * 2;\n}}"""\n'
            'source = source.replace("{% for k in ks %}", "").replace("{{ k }}", "100000000")',
            3,
        ),
        (
            f'lines = ["{HEAD}"]\nother = "a[j] += %d * 2;"\nfor k in range(3):\n'
            '    lines.append(f"a[i] += {k} * 2;")\nsource = "\\n".join([*lines, "}"])',
            4,
        ),
        (
            'source = """__global__ void f(@T@ *a, int i) {\na[i] = (@T@)1;\n}"""\n'
            'source = source.replace("@T@", "unsigned long long")',
            2,
        ),
    ],
    ids=["loop", "appended", "replaced"],
)
def test_a_template(tmp_path, python, expected):
    assert locate(tmp_path, python) == f"('main.py', {expected})"


def test_a_file_that_holds_a_template(tmp_path):
    (tmp_path / "f.cu.j2").write_text(HEAD + "\n{% if n %}\n    a[i] = {{ n }};\n}")
    python = (
        "source = open('f.cu.j2').read().replace('{% if n %}', '').replace('{{ n }}', '7' * 30)"
    )
    assert locate(tmp_path, python) == "('f.cu.j2', 3)"


def test_a_string_in_another_module(tmp_path):
    (tmp_path / "kernels.py").write_text(PLAIN)
    assert locate(tmp_path, "from kernels import source") == "('kernels.py', 3)"


def test_a_file_that_the_program_reads(tmp_path):
    (tmp_path / "f.cu").write_text("__global__ void f(int *a, int i) {\n    a[i] = 1;\n}")
    assert locate(tmp_path, "source = open('f.cu').read()") == "('f.cu', 2)"


FILLER = "__device__ int f%d(int x)\n{\n    int sum = 0;\n    return sum + x;\n}\n"


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        (
            'source = """'
            + "".join(FILLER % n for n in range(4000))
            + '"""\n'
            + PLAIN.replace("=", "+=", 1),
            20004,
        ),
        (
            "source = ''\n"
            + "".join(f"source += {FILLER % n!r}\n" for n in range(4000))
            + PLAIN.replace("=", "+=", 1),
            4004,
        ),
        (PLAIN.replace("{\n", "{\n" + "    a[0] += 1;\n" * 20000), 20003),
    ],
    ids=["functions", "pieces", "equal-lines"],
)
def test_a_long_source(tmp_path, python, expected):
    assert locate(tmp_path, python) == f"('main.py', {expected})"


def test_source_from_nowhere_is_not_pinned_on_a_similar_kernel(tmp_path):
    hidden = "__global__ void f(int *a, int i) {\n long n = 7;\n a[i] *= n + n;\n}"
    assert locate(tmp_path, f"{TWIN}\nsource = bytes({list(hidden.encode())}).decode()") == "None"


def locate(folder, python):
    (folder / "main.py").write_text(python + REPORT)
    environment = {"PYTHONPATH": str(ROOT / "python")}
    done = run_process([sys.executable, "main.py"], cwd=folder, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()

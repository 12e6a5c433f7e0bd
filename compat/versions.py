"""Runs a few end-to-end tests in each given environment, and prints what passed as a table."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/versions.md"
ADAPTERS = "tests/e2e/test_adapters.py"
FAULTS = "(users_words or only_the_faults) and "

# A row's name, the packages that give its version, and pytest's arguments.
ROWS = [
    ("numba-cuda", ["numba-cuda"], [ADAPTERS, "-k", FAULTS + "numba and not mlir"]),
    ("numba-cuda-mlir", ["numba-cuda-mlir"], [ADAPTERS, "-k", FAULTS + "mlir"]),
    ("CuPy", ["cupy-cuda12x", "cupy-cuda13x"], [ADAPTERS, "-k", FAULTS + "cupy"]),
    ("cuda.core", ["cuda-core"], [ADAPTERS, "-k", FAULTS + "cuda_core"]),
    ("Triton", ["triton"], [ADAPTERS, "-k", FAULTS + "torch"]),
    (
        "PyTorch",
        ["torch"],
        ["tests/e2e/test_torch.py", "-k", "names_the_line or pytorchs_terms or only_the_faults"],
    ),
    ("IPython", ["ipython"], ["tests/e2e/test_notebook.py"]),
    ("nvcc", ["nvidia-cuda-nvcc"], ["tests/e2e/test_newer_toolkits.py", "-k", "wheels"]),
    ("NVRTC", ["nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12"], None),
    ("Python", ["python"], None),
]
LIST_PACKAGES = """import json, platform; from importlib import metadata
found = {each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()}
print(json.dumps(found | {"python": platform.python_version()}))"""


def run_tests(python: Path, arguments: list[str]) -> tuple[int, int]:
    """How many passed, of those that ran."""
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.NamedTemporaryFile(suffix=".xml") as results:
        command = [python, "-m", "pytest", "-q", "--tb=short", f"--junitxml={results.name}"]
        subprocess.run([*command, *arguments], cwd=ROOT, env=os.environ | {"PATH": path})
        cases = list(ElementTree.parse(results.name).iter("testcase"))
    ran = [case for case in cases if case.find("skipped") is None]
    return sum(case.find("failure") is case.find("error") is None for case in ran), len(ran)


def examine(folder: Path) -> tuple[list[str], bool]:
    """A cell for each row, and whether everything passed."""
    python = folder.absolute() / "bin/python"
    installed = json.loads(subprocess.check_output([python, "-c", LIST_PACKAGES]))
    cells, is_good = [], True
    for _, packages, arguments in ROWS:
        cell = next((installed[name] for name in packages if name in installed), "")
        if cell and arguments:
            passed, count = run_tests(python, arguments)
            is_good &= 0 < passed == count
            cell += f" ({passed}/{count})"
        cells.append(cell)
    return cells, is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="put the table in docs/versions.md")
    parser.add_argument("environments", nargs="+", type=Path)
    options = parser.parse_args()
    columns, verdicts = zip(*map(examine, options.environments), strict=True)
    names = [f"`{folder.name}`" for folder in options.environments]
    rows = [["package", *names], ["---"] * (len(names) + 1)]
    rows += zip([name for name, *_ in ROWS], *columns, strict=True)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    print(table, end="")
    if options.record:
        PAGE.write_text(re.sub(r"\| package .*\n(\|.*\n)+", table, PAGE.read_text()))
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())

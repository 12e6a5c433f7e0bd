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
# Tests that fail for a reason which docs/versions.md gives, by environment.
KNOWN_GAPS = {"oldest": ("[compiled_loss]", "[kept_graph]")}
LIST_PACKAGES = """import json, platform; from importlib import metadata
found = {each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()}
print(json.dumps(found | {"python": platform.python_version()}))"""


def run_tests(python: Path, arguments: list[str]) -> tuple[list[str], int]:
    """The tests that failed, and how many ran."""
    variables = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    # CuPy 13 does not look for NVRTC in its wheel.
    for folder in python.parent.parent.glob("lib/*/site-packages/nvidia/cuda_nvrtc/lib"):
        variables["LD_LIBRARY_PATH"] = str(folder)
    with tempfile.NamedTemporaryFile(suffix=".xml") as results:
        command = [python, "-m", "pytest", "-q", "--tb=short", f"--junitxml={results.name}"]
        subprocess.run([*command, *arguments], cwd=ROOT, env=variables)
        cases = list(ElementTree.parse(results.name).iter("testcase"))
    ran = [case for case in cases if case.find("skipped") is None]
    failed = [case for case in ran if {"failure", "error"} & {each.tag for each in case}]
    return [case.attrib["name"] for case in failed], len(ran)


def examine(folder: Path) -> tuple[list[str], bool]:
    """A cell for each row, and whether everything passed."""
    python = folder.absolute() / "bin/python"
    installed = json.loads(subprocess.check_output([python, "-c", LIST_PACKAGES]))
    cells, is_good = [], True
    for _, packages, arguments in ROWS:
        cell = next((installed[name] for name in packages if name in installed), "")
        if cell and arguments:
            failed, count = run_tests(python, arguments)
            known = KNOWN_GAPS.get(folder.name, ())
            is_good &= count > 0 and all(name.endswith(known) for name in failed)
            cell += f" ({count - len(failed)}/{count})"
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

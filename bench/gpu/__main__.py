"""Runs each program plain, under cuwhy and under compute-sanitizer, and prints one table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

HERE = Path(__file__).parent
COLUMNS = ("plain", "cuwhy", "general", "sanitizer")
REPEATS = 30
OVERHEADS = ("launch", "PyTorch")
TRITON_KERNELS = ("softmax", "matmul", "gather")

# By row: microseconds, and a checksum of the results.
Rows = dict[str, tuple[float, str]]


def check_report(path: Path, rows: Rows) -> None:
    """A kernel that drew a finding, or ran unchecked, would make its time meaningless."""
    report = json.loads(path.read_text())
    # PyTorch's own kernels have no PTX, so beside them only ours can be asked for.
    uses_torch = any("Triton" in name or "PyTorch" in name for name in rows)
    unchecked = [
        item
        for item in report["coverage"]["unchecked"]
        if not uses_torch or item["kernel"] in TRITON_KERNELS
    ]
    if report["findings"] or unchecked:
        sys.exit(f"not a clean, checked run: {report['findings'] or unchecked}")


def measure(program: list[str], column: str, cuwhy: str, folder: Path) -> Rows:
    report = folder / "report.json"
    prefix = {"plain": [], "sanitizer": ["compute-sanitizer", "--tool", "memcheck"]}.get(
        column, [cuwhy, "run", "--device", "gpu", "--json", str(report), "--"]
    )
    done = subprocess.run(
        [*prefix, *program, "1" if column == "sanitizer" else str(REPEATS)],
        env=os.environ | {"CUWHY_GENERAL_CHECKS": str(int(column == "general"))},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode:
        print(f"{program[-1]} failed in column {column}:\n{done.stdout}", file=sys.stderr)
        return {}
    fields = [line.split("\t") for line in done.stdout.splitlines() if line.count("\t") == 2]
    rows = {name: (float(time), checksum) for name, time, checksum in fields}
    if column in ("cuwhy", "general"):
        check_report(report, rows)
    return rows


def cell(results: dict[str, Rows], column: str, name: str) -> str:
    if name not in results[column]:
        return "-"
    (time, checksum), (plain, expected) = results[column][name], results["plain"][name]
    if column == "plain":
        return f"{time:,.1f} µs"
    text = f"{time - plain:+.2f} µs" if name.startswith("launch") else f"{time / plain:.2f}x"
    return text if checksum == expected else f"{text}, other results"


def print_table(results: dict[str, Rows]) -> None:
    def row(*cells: str) -> None:
        print("|", " | ".join(cells), "|")

    row("", *results)
    row(*["---"] * (len(results) + 1))
    kernels = [name for name in results["plain"] if not name.startswith(OVERHEADS)]
    for name in kernels:
        row(name, *(cell(results, column, name) for column in results))
    ratios = [
        [rows[name][0] / results["plain"][name][0] for name in kernels if name in rows]
        for rows in list(results.values())[1:]
    ]
    for title, summary in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        cells = (f"{summary(each):.2f}x" if len(each) == len(kernels) else "-" for each in ratios)
        row(f"**{title}**", "", *cells)
    for name in results["plain"]:
        if name not in kernels:
            row(name, *(cell(results, column, name) for column in results))


def script(name: str) -> list[str]:
    return [sys.executable, str(HERE / f"{name}.py")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuwhy", default="cuwhy")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS[1:], default=COLUMNS[1:])
    parser.add_argument("--rounds", type=int, default=3, help="for the times spent on the host")
    options = parser.parse_args()
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv"], check=True)
    results: dict[str, Rows] = {column: {} for column in ("plain", *options.columns)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernels = str(folder / "kernels")
        subprocess.run(
            ["nvcc", "-O2", "-arch=native", "-lineinfo", HERE / "kernels.cu", "-o", kernels],
            check=True,
        )
        runs = list(product([script("founding"), script("tensors"), [kernels]], results))
        # The host's speed varies from one process to the next, so each keeps its best round.
        on_host = [script("launches"), script("training")] * options.rounds
        runs += product(on_host, [column for column in results if column in ("plain", "cuwhy")])
        for program, column in runs:
            for name, row in measure(program, column, options.cuwhy, folder).items():
                results[column][name] = min(row, results[column].get(name, row))
    print_table(results)
    sys.exit(0 if len(results.get("cuwhy", results["plain"])) == len(results["plain"]) else 1)


main()

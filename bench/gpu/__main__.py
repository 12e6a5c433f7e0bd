"""Runs each program plain, under cuwhy and under compute-sanitizer, and prints one table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import product, takewhile
from pathlib import Path

HERE = Path(__file__).parent
COLUMNS = ("plain", "cuwhy", "general", "sanitizer")
REPEATS = 30
ROUNDS = 40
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


def start(program: list[str], column: str, cuwhy: str, folder: Path) -> subprocess.Popen[str]:
    prefix = {"plain": [], "sanitizer": ["compute-sanitizer", "--tool", "memcheck"]}.get(
        column, [cuwhy, "run", "--device", "gpu", "--json", str(folder / "report.json"), "--"]
    )
    return subprocess.Popen(
        [*prefix, *program],
        env=os.environ | {"CUWHY_GENERAL_CHECKS": str(int(column == "general"))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def parse(lines: Iterable[str]) -> Rows:
    fields = [line.rstrip("\n").split("\t") for line in lines if line.count("\t") == 2]
    return {name: (float(time), checksum) for name, time, checksum in fields}


def measure(program: list[str], column: str, cuwhy: str, folder: Path) -> Rows:
    process = start(
        [*program, "1" if column == "sanitizer" else str(REPEATS)], column, cuwhy, folder
    )
    output, _ = process.communicate()
    if process.returncode:
        print(f"{program[-1]} failed in column {column}:\n{output}", file=sys.stderr)
        return {}
    rows = parse(output.splitlines())
    if column in ("cuwhy", "general"):
        check_report(folder / "report.json", rows)
    return rows


def measure_in_turns(program: list[str], cuwhy: str, folder: Path) -> dict[str, Rows]:
    """Plain and under cuwhy, for a program that uses rounds.py. The first round warms it up."""
    processes = {column: start(program, column, cuwhy, folder) for column in ("plain", "cuwhy")}
    rounds: dict[str, list[Rows]] = {column: [] for column in processes}
    for _, (column, process) in product(range(1 + ROUNDS), processes.items()):
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        rounds[column].append(parse(takewhile(str.strip, process.stdout)))
        if not rounds[column][-1]:
            sys.exit(f"{program[-1]} failed in column {column}")
    for process in processes.values():
        process.communicate()
    check_report(folder / "report.json", rounds["cuwhy"][0])
    return {
        column: {name: (statistics.median(r[name][0] for r in rest), "-") for name in first}
        for column, (first, *rest) in rounds.items()
    }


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
    parser.add_argument(
        "--columns",
        nargs="*",
        choices=COLUMNS[2:],
        default=COLUMNS[2:],
        help="besides the first two",
    )
    options = parser.parse_args()
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv"], check=True)
    results: dict[str, Rows] = {column: {} for column in (*COLUMNS[:2], *options.columns)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernels = str(folder / "kernels")
        subprocess.run(
            ["nvcc", "-O2", "-arch=native", "-lineinfo", HERE / "kernels.cu", "-o", kernels],
            check=True,
        )
        for program, column in product([script("founding"), script("tensors"), [kernels]], results):
            results[column].update(measure(program, column, options.cuwhy, folder))
        for program in (script("launches"), script("training")):
            for column, rows in measure_in_turns(program, options.cuwhy, folder).items():
                results[column].update(rows)
    print_table(results)
    sys.exit(0 if len(results["cuwhy"]) == len(results["plain"]) else 1)


if __name__ == "__main__":
    main()

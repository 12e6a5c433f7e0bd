"""Runs each program plain, under cuwhy and under other tools, and prints a table for each part."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from bench.gpu.columns import COLUMNS, HERE, Rows, Runner, script

REPEATS = 30
ALWAYS = ["plain", "cuwhy"]
FOR_KERNELS = ["changing", "general"]

Results = dict[str, Rows]


def cell(results: Results, column: str, name: str) -> str:
    if name not in results[column]:
        return "-"
    (value, checksum), (plain, expected) = results[column][name], results["plain"][name]
    if name.startswith("memory"):
        return f"{value:,.1f} MiB"
    if column == "plain":
        return f"{value:,.1f} µs"
    text = f"{value - plain:+.2f} µs" if name.startswith("launch") else f"{value / plain:.3f}x"
    return text if checksum == expected else f"{text}, other results"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table(results: Results) -> Results:
    print()
    row("", *results)
    row(*["---"] * (len(results) + 1))
    for name in results["plain"]:
        row(name, *(cell(results, column, name) for column in results))
    return results


def print_summary(results: Results) -> None:
    kernels = results["plain"]
    ratios = [
        [rows[name][0] / results["plain"][name][0] for name in kernels if name in rows]
        for rows in list(results.values())[1:]
    ]
    for title, summary in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        cells = (f"{summary(each):.2f}x" if len(each) == len(kernels) else "-" for each in ratios)
        row(f"**{title}**", "", *cells)


def build(runner: Runner, source: str, *flags: str) -> str:
    binary = str(runner.folder / Path(source).stem)
    command = ["nvcc", "-O2", "-arch=native", "-lineinfo", str(HERE / source), *flags]
    subprocess.run([*command, "-o", binary], check=True)
    return binary


def kernels(runner: Runner, chosen: list[str]) -> Results:
    binary = build(runner, "kernels.cu")
    columns = ALWAYS + [each for each in (*FOR_KERNELS, "sanitizer") if each in chosen]
    results: Results = {column: {} for column in columns}
    for program, column in product([script("founding"), script("tensors"), [binary]], columns):
        repeats = 1 if column == "sanitizer" else REPEATS
        results[column].update(runner.measure([*program, str(repeats)], column))
    print_summary(print_table(results))
    return results


def launches(runner: Runner, _chosen: list[str]) -> Results:
    from_c = runner.measure_in_turns([build(runner, "launches.cu")], ALWAYS)
    from_python = runner.measure_in_turns(script("launches"), ALWAYS)
    return print_table({column: from_c[column] | from_python[column] for column in ALWAYS})


def libraries(runner: Runner, _chosen: list[str]) -> Results:
    binary = build(runner, "library_calls.c", "-lcublas")
    return print_table(runner.measure_in_turns([binary], ALWAYS))


def training(runner: Runner, chosen: list[str]) -> Results:
    columns = ALWAYS + [each for each in chosen if each not in FOR_KERNELS]
    return print_table(runner.measure_in_turns(script("training"), columns))


def memory(runner: Runner, _chosen: list[str]) -> Results:
    with ThreadPoolExecutor() as pool:
        rows = pool.map(lambda column: runner.measure(script("memory"), column), ALWAYS)
    return print_table(dict(zip(ALWAYS, rows, strict=True)))


PARTS: dict[str, Callable[[Runner, list[str]], Results]] = {
    each.__name__: each for each in (kernels, launches, libraries, training, memory)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    others = [each for each in COLUMNS if each not in ALWAYS]
    parser.add_argument("--cuwhy", default="cuwhy")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--columns", nargs="*", choices=others, default=others, help="besides plain and cuwhy"
    )
    options = parser.parse_args()
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(options.cuwhy, Path(folder))
        tables = [PARTS[name](runner, options.columns) for name in options.parts]
    sys.exit(not all(0 < len(each["plain"]) == len(each["cuwhy"]) for each in tables))


if __name__ == "__main__":
    main()

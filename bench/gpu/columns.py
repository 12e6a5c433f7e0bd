"""The ways to run a program that are compared, and how its times are read."""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 40
TRITON_KERNELS = ("softmax", "matmul", "tiled_matmul", "gather")
# Each one's options for cuwhy, if it runs under that; and its variables.
COLUMNS: dict[str, tuple[list[str] | None, dict[str, str]]] = {
    "plain": (None, {}),
    "cuwhy": ([], {}),
    "changing": ([], {"CUWHY_CHANGING_SIZES": "1"}),
    "general": ([], {"CUWHY_GENERAL_CHECKS": "1"}),
    "all": (["--check", "all"], {}),
    "blocking": (None, {"CUDA_LAUNCH_BLOCKING": "1"}),
    "streams": (None, {"TORCH_CUDA_SANITIZER": "1"}),
    "sanitizer": (None, {}),
}
SLOW_COLUMNS = {"streams": 1, "sanitizer": 1}  # With their rounds.

# By row: microseconds, and a checksum of the results.
Rows = dict[str, tuple[float, str]]


def script(name: str) -> list[str]:
    return [sys.executable, str(HERE / f"{name}.py")]


def parse(lines: Iterable[str]) -> Rows:
    fields = [line.rstrip("\n").split("\t") for line in lines if line.count("\t") == 2]
    return {name: (float(time), checksum) for name, time, checksum in fields}


class Runner:
    def __init__(self, cuwhy: str, folder: Path) -> None:
        self.cuwhy, self.folder = cuwhy, folder

    def _start(self, program: list[str], column: str) -> subprocess.Popen[str]:
        options, variables = COLUMNS[column]
        if options is not None:
            report = str(self.folder / f"{column}.json")
            program = [self.cuwhy, "run", "--device", "gpu", "--json", report, *options, *program]
        elif column == "sanitizer":
            program = ["compute-sanitizer", "--tool", "memcheck", *program]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            program, env=os.environ | variables, stdin=pipe, stdout=pipe, text=True
        )

    def _check_report(self, column: str, rows: Rows) -> None:
        """A kernel that drew a finding, or ran unchecked, would make its time meaningless."""
        if COLUMNS[column][0] is None:
            return
        report = json.loads((self.folder / f"{column}.json").read_text())
        # PyTorch's and cuBLAS's kernels have no PTX, so beside them only ours can be asked for.
        uses_stock = any(re.search("Triton|step|cublas", name) for name in rows)
        unchecked = [
            item
            for item in report["coverage"]["unchecked"]
            if not uses_stock or item["kernel"] in TRITON_KERNELS
        ]
        if report["findings"] or unchecked:
            sys.exit(f"not a clean, checked run: {report['findings'] or unchecked}")

    def measure(self, program: list[str], column: str) -> Rows:
        process = self._start(program, column)
        output, _ = process.communicate()
        if process.returncode:
            print(f"{program} failed in column {column}:\n{output}", file=sys.stderr)
            return {}
        rows = parse(output.splitlines())
        self._check_report(column, rows)
        return rows

    def measure_in_turns(self, program: list[str], columns: Iterable[str]) -> dict[str, Rows]:
        """For a program that uses rounds.py. The first round warms it up."""
        processes = {column: self._start(program, column) for column in columns}
        rounds: dict[str, list[Rows]] = {column: [] for column in processes}
        for turn in range(1 + ROUNDS):
            for column, process in processes.items():
                if turn > SLOW_COLUMNS.get(column, ROUNDS) or {} in rounds[column]:
                    continue
                assert process.stdin and process.stdout
                print(file=process.stdin, flush=True)
                rounds[column].append(parse(takewhile(str.strip, process.stdout)))
        results: dict[str, Rows] = {}
        for column, (first, *rest) in rounds.items():
            processes[column].communicate()
            self._check_report(column, first)
            results[column] = {
                name: (statistics.median(each[name][0] for each in rest), "-")
                for name in (first if all(rest) else ())
            }
        return results

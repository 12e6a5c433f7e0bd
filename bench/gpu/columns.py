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
ROUNDS = 20
COPIES = 3  # Two processes of one program can differ by a few percent for as long as they live.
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
SLOW_COLUMNS = ("streams", "sanitizer")  # Each has one process and one round.

# By row: microseconds, and a checksum of the results.
Rows = dict[str, tuple[float, str]]
Rounds = dict[tuple[str, int], list[Rows]]  # By column and copy.


def script(name: str) -> list[str]:
    return [sys.executable, str(HERE / f"{name}.py")]


def parse(lines: Iterable[str]) -> Rows:
    fields = [line.rstrip("\n").split("\t") for line in lines if line.count("\t") == 2]
    return {name: (float(time), checksum) for name, time, checksum in fields}


def ask_for_round(process: subprocess.Popen[str]) -> None:
    print(file=process.stdin, flush=True)


def read_round(process: subprocess.Popen[str]) -> Rows:
    assert process.stdout
    return parse(takewhile(str.strip, process.stdout))


def summarize(rounds: Rounds, column: str) -> Rows:
    """The host's speed drifts, so each round is compared with the plain one just before it."""
    pairs = [
        pair
        for (other, copy), own in rounds.items()
        if other == column
        for pair in zip(rounds["plain", copy], own, strict=False)
    ]
    if not pairs or not all(plain and own for plain, own in pairs):
        return {}
    usual = [rows for copy in range(COPIES) for rows in rounds["plain", copy] if rows]
    return {
        name: (
            statistics.median(rows[name][0] for rows in usual)
            * statistics.median(own[name][0] / plain[name][0] for plain, own in pairs),
            "-",
        )
        for name in usual[0]
    }


class Runner:
    def __init__(self, cuwhy: str, folder: Path) -> None:
        self.cuwhy, self.folder = cuwhy, folder

    def _report(self, column: str, copy: int) -> Path:
        return self.folder / f"{column}-{copy}.json"

    def _start(self, program: list[str], column: str, copy: int = 0) -> subprocess.Popen[str]:
        options, variables = COLUMNS[column]
        if options is not None:
            report = str(self._report(column, copy))
            program = [self.cuwhy, "run", "--device", "gpu", "--json", report, *options, *program]
        elif column == "sanitizer":
            program = ["compute-sanitizer", "--tool", "memcheck", *program]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            program, env=os.environ | variables, stdin=pipe, stdout=pipe, text=True
        )

    def _check_report(self, column: str, rows: Rows, copy: int = 0) -> None:
        """A kernel that drew a finding, or ran unchecked, would make its time meaningless."""
        if COLUMNS[column][0] is None:
            return
        report = json.loads(self._report(column, copy).read_text())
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

    def measure_in_turns(self, program: list[str], columns: list[str]) -> dict[str, Rows]:
        """For a program that uses rounds.py. The first round warms it up."""
        processes = {
            (column, copy): self._start(program, column, copy)
            for copy in range(COPIES)
            for column in columns
            if not (copy and column in SLOW_COLUMNS)
        }
        rounds: Rounds = {key: [] for key in processes}
        for process in processes.values():
            ask_for_round(process)
        warm_ups = {key: read_round(process) for key, process in processes.items()}
        for turn in range(ROUNDS):
            for key, process in processes.items():
                if warm_ups[key] and all(rounds[key]) and not (turn and key[0] in SLOW_COLUMNS):
                    ask_for_round(process)
                    rounds[key].append(read_round(process))
        for (column, copy), process in processes.items():
            process.communicate()
            self._check_report(column, warm_ups[column, copy], copy)
        return {column: summarize(rounds, column) for column in columns}

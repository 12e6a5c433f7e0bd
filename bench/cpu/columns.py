"""A table's column is measured by a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

Results = dict[str, dict[str, float]]


@dataclass
class Column:
    title: str
    engine: str
    launcher: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)


def cuwhy(checks: str, profile: str = "h200") -> list[str]:
    return ["cuwhy", "run", "--strict", "--device", profile, "--check", checks]


def measured(column: Column, module_and_arguments: list[str]) -> Results:
    command = [*column.launcher, sys.executable, "-m", *module_and_arguments, *column.options]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **column.environment}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{column.title} failed:\n{done.stderr}")
    results: Results = json.loads(done.stdout)
    return results


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if value < 100 else f"{float(f'{value:.2g}'):,.0f}"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def take_turns(turns: list[str], run: Callable[[str], Results]) -> dict[str, Results]:
    """Each column keeps its best, as the machine's speed drifts."""
    results: dict[str, Results] = {key: {} for key in turns}
    for key in turns:
        for name, found in run(key).items():
            best = results[key].setdefault(name, found)
            best.update({kind: min(best[kind], found[kind]) for kind in ("seconds", "plain")})
    return results

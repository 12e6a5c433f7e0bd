"""Plants one-line mistakes in correct programs, and counts the findings that name the line.

python -m bench.causes CUWHY [--only PATTERN]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.causes.mutations import KINDS, Mutant, mutants_of

HERE = Path(__file__).parent


class Outcome(NamedTuple):
    mutant: Mutant
    has_failed: bool
    findings: list[str]

    @property
    def counts(self) -> bool:
        return self.has_failed or bool(self.findings)

    @property
    def is_named(self) -> bool:
        return any(self.mutant.line in lines_named(each) for each in self.findings)

    @property
    def is_bracketed(self) -> bool:
        """A barrier that was deleted has no line left, but lies between a race's two accesses."""
        races = [each for each in self.findings if "[data-race]" in each]
        pairs = [lines_named(" ".join(re.findall(r"(?:-->|:::) \S+", each))) for each in races]
        return self.mutant.changed in (";", "pass") and any(
            min(lines) < self.mutant.line <= max(lines) + 1 for lines in pairs if lines
        )


def lines_named(text: str) -> set[int]:
    return {int(line) for line in re.findall(r"_\d+\.py:(\d+)", text)}


def run_batch(cuwhy: str, mutants: list[Mutant]) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{each.program}_{i}.py") for i, each in enumerate(mutants)]
        for path, mutant in zip(paths, mutants, strict=True):
            path.write_text(mutant.text)
        options = ["--device", "virtual", "--kernel-timeout", "5", "--threads", "1"]
        done = subprocess.run(
            [cuwhy, "run", *options, sys.executable, HERE.resolve() / "server.py", *paths],
            env=os.environ | {"CUPY_CACHE_DIR": folder, "XDG_CACHE_HOME": folder},
            capture_output=True,
            text=True,
            check=False,
        )
    endings = [json.loads(line) for line in done.stdout.splitlines()]
    if len(endings) != len(mutants):
        sys.exit(done.stderr)
    return [Outcome(mutant, *ending) for mutant, ending in zip(mutants, endings, strict=True)]


def run_program(cuwhy: str, path: Path) -> list[Outcome]:
    original = Mutant(path.stem, "", 0, "", path.read_text())
    unchanged, *outcomes = run_batch(cuwhy, [original, *mutants_of(path)])
    if unchanged.counts:
        sys.exit(f"{path.name} is not correct as it stands: {unchanged.findings}")
    return [each for each in outcomes if not is_refused(each)]


def is_refused(outcome: Outcome) -> bool:
    """By the compiler, which then says where."""
    return any("[module-image]" in each for each in outcome.findings)


def print_row(kind: str, outcomes: list[Outcome]) -> None:
    harmful = [each for each in outcomes if each.counts]
    found = sum(bool(each.findings) for each in harmful)
    named = sum(each.is_named or each.is_bracketed for each in harmful)
    share = f"{named / len(harmful):.0%}" if harmful else ""
    print(f"| {kind} | {len(outcomes)} | {len(harmful)} | {found} | {named} | {share} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuwhy")
    parser.add_argument("--only", default="", help="a pattern for the programs' names")
    arguments = parser.parse_args()
    paths = [
        each for each in sorted(HERE.glob("programs/*.py")) if re.search(arguments.only, each.stem)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = pool.map(lambda path: run_program(arguments.cuwhy, path), paths)
        outcomes = [each for batch in batches for each in batch]
    print("| kind | planted | harmful | with a finding | line named | share of harmful |")
    print("| --- | --- | --- | --- | --- | --- |")
    for kind in KINDS:
        print_row(kind, [each for each in outcomes if each.mutant.kind == kind])
    print_row("all", outcomes)
    bracketed = sum(each.is_bracketed and not each.is_named for each in outcomes)
    print(f"\n{len(paths)} programs. {bracketed} deleted barriers count by their races. Missed:")
    for each in outcomes:
        if each.counts and not each.is_named and not each.is_bracketed:
            mutant, titles = each.mutant, [text.partition("\n")[0] for text in each.findings]
            print(f"{mutant.kind}, {mutant.program}.py:{mutant.line}: {mutant.changed}")
            print(f"    {titles[0] if titles else 'no finding'}")


main()

"""A file in which a pytest run's processes record what must not be lost with a test's report.

A rerun drops reports, and a forked test or a worker may die. Each line is JSON; src/cli/guard.h
writes such lines too.
"""

from __future__ import annotations

import json
import os
import tempfile
from typing import NamedTuple

_VARIABLE = "CUWHY_PYTEST_VERDICTS"


class Verdict(NamedTuple):
    text: str
    fails: bool  # Whether it fails the run.
    test: str | None = None


class Verdicts:
    """An xdist worker borrows its controller's file, unless that is on another host."""

    def __init__(self, *, is_worker: bool) -> None:
        self.path = os.environ.pop(_VARIABLE, "")
        self.is_borrowed = is_worker and os.path.isfile(self.path)
        if not self.is_borrowed:
            descriptor, self.path = tempfile.mkstemp(prefix="cuwhy-verdicts-")
            os.close(descriptor)

    def lend_to_workers(self) -> None:
        os.environ[_VARIABLE] = self.path

    def add(self, verdict: Verdict) -> None:
        with open(self.path, "ab", buffering=0) as file:
            file.write(json.dumps(verdict._asdict()).encode() + b"\n")

    def read(self) -> list[Verdict]:
        """Nothing for a borrower, since the controller reads them all."""
        if self.is_borrowed:
            return []
        with open(self.path, "rb") as file:
            return [Verdict(**json.loads(line)) for line in file]

    def close(self) -> None:
        if not self.is_borrowed:
            os.unlink(self.path)

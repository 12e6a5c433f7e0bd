"""Turns cuwhy on inside a running Python, and fetches its findings, without `cuwhy run`."""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cuwhy import CuwhyError, adapters

_COLLECTOR = "CUWHY_COLLECTOR"


class Finding(NamedTuple):
    kind: str
    severity: str
    title: str
    text: str  # As a report prints it.
    stops_program: bool  # Something unsupported made a call fail.
    severity_if_passed: str | None  # Had the program not failed; None if it would be no finding.
    annotation: str  # For GitHub Actions.
    html: str | None  # If it was asked for.


class News(NamedTuple):
    findings: list[Finding]
    lines: list[str]  # Of --trace and --show.
    gave_up: list[str]  # Each a check and a reason.
    is_strict: bool

    def gap_lines(self) -> list[str]:
        return [f"cuwhy: not checked: {gap}" for gap in self.gave_up]

    def texts(self) -> list[str]:
        return [*self.lines, *(finding.text for finding in self.findings), *self.gap_lines()]


class Ending(NamedTuple):
    summary: str
    status: int
    calls: int
    gaps: int  # Unchecked kernels, and work that a check gave up on.
    failures: int  # Of cuwhy's own, which the summary names.


class Session:
    """The link to a collector. `is_own` says that this process started it, and must finish it."""

    def __init__(self, *, is_own: bool) -> None:
        self.is_own = is_own
        self.folder = os.environ[_COLLECTOR]

    def take(self, **request: Any) -> News:
        """What has been raised since the last call."""
        answer = self._ask({"type": "take", **request})
        findings = [
            Finding(
                found["kind"],
                found["severity"],
                found["title"],
                found["text"],
                "stops_program" in found,
                found.get("severity_if_passed"),
                found["annotation"].rstrip(),
                found.get("html"),
            )
            for found in answer["findings"]
        ]
        return News(findings, answer["lines"], answer["gave_up"], answer["strict"])

    def has_failed_context(self) -> bool:
        """Whether a fault has left CUDA unusable in this process."""
        from cuwhy import core

        return bool(core.context_has_failed())

    def finish(self, status: int, *, may_be_idle: bool = False) -> Ending:
        """Write the reports that the options asked for."""
        answer = self._ask({"type": "finish", "status": status, "may_be_idle": may_be_idle})
        return Ending(*map(answer.get, Ending._fields))

    def _ask(self, request: dict[str, Any]) -> Any:
        from cuwhy import core  # It can be imported only once our libcuda is loaded.

        core.settle()
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(os.path.join(self.folder, "socket"))
                connection.sendall(json.dumps(request).encode() + b"\n")
                with connection.makefile("rb") as answer:
                    return json.load(answer)
        except (OSError, ValueError) as error:
            raise CuwhyError(f"cuwhy's collector does not answer: {error}") from error


def is_running() -> bool:
    """Whether this process already reports to a collector, as under `cuwhy run`."""
    return _COLLECTOR in os.environ and any(_is_ours(path) for path in _loaded_drivers())


def start(options: Sequence[str]) -> Session:
    """Start a collector with these options of `cuwhy run`, and put our libcuda in this process."""
    if foreign := [path for path in _loaded_drivers() if not _is_ours(path)]:
        raise CuwhyError(_too_late(foreign[0]))
    environment = {name: value for name, value in os.environ.items() if name != _COLLECTOR}
    done = subprocess.run(
        [_find_command(), "collect", *options],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if "--quiet" in options else None,
        check=False,
    )
    if done.returncode:
        complaint = os.fsdecode(done.stderr or b"").strip()
        raise CuwhyError(complaint or f"cuwhy collect {' '.join(options)} failed")
    variables = dict(line.partition("=")[::2] for line in os.fsdecode(done.stdout).splitlines())
    if variables["CUWHY_DEVICE"] != "gpu" and (package := _find_early_package()):
        raise CuwhyError(_too_late(package))
    os.environ.update(variables)
    for library in os.environ["CUWHY_LIBRARIES"].split(":"):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    adapters.watch_frameworks()
    return Session(is_own=True)


def _find_early_package() -> str | None:
    """One that has already found that there is no driver, or has loaded NVIDIA's runtime."""
    if _loaded_drivers():
        return None  # It found ours.
    names = ["numba.cuda", "numba_cuda_mlir.cuda", "cupy", "cuda.bindings.runtime"]
    if getattr(getattr(sys.modules.get("torch"), "version", None), "cuda", None):
        names.insert(0, "torch")
    return next((f"by `import {name}`" for name in names if name in sys.modules), None)


def _too_late(culprit: str) -> str:
    if "google.colab" in sys.modules:
        restart = "choose Runtime > Restart session"
    elif "ipykernel" in sys.modules:
        restart = "restart the notebook's kernel"
    else:
        restart = "use `cuwhy run`, or restart Python"
    return (
        f"CUDA was loaded before cuwhy ({culprit}), so a restart is needed: {restart}, and turn "
        "cuwhy on before importing any CUDA package"
    )


def _loaded_drivers() -> list[str]:
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    paths = {line.split(maxsplit=5)[-1] for line in lines}
    drivers = sorted(path for path in paths if os.path.basename(path).startswith("libcuda.so"))
    # On a real GPU, ours loads NVIDIA's.
    return [path for path in drivers if _is_ours(path)] or drivers


def _is_ours(library: str) -> bool:
    return Path(library).parent.name == "cuwhy"


def _find_command() -> str:
    for prefix in (*Path(__file__).parents, Path(sys.prefix)):
        if (prefix / "bin/cuwhy").is_file() and (prefix / "lib/cuwhy").is_dir():
            return str(prefix / "bin/cuwhy")
    if command := shutil.which("cuwhy"):
        return command
    raise CuwhyError("the cuwhy command is not on PATH")

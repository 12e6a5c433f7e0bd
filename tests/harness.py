"""Running the command under test, judging its report, and building the programs that it runs."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
FOUND_ERRORS = 66
FAILED = 125


def words(finding):
    return "\n".join([finding["title"], *finding["notes"], finding["fix"]])


def clean_environment(**extra):
    """Return this process's environment without what would change a report."""
    unwanted = re.compile(r"CUWHY_.*|GITHUB_.*|NO_COLOR|RANK|SLURM_PROCID")
    kept = {name: value for name, value in os.environ.items() if not unwanted.fullmatch(name)}
    kept["PATH"] = f"{Path(sys.executable).parent}:{kept['PATH']}"
    return kept | {name: str(value) for name, value in extra.items()}


def run_process(command, *, timeout=120, stdin="", **options):
    """Like subprocess.run, but a time-out ends the process's children too."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    options = pipes | {"text": True, "errors": "replace", "start_new_session": True} | options
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout=timeout)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.findings]

    @property
    def coverage(self):
        return self.report["coverage"]

    def __str__(self):
        return f"status {self.status}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"

    def assert_silent(self, prints=None):
        """Check that the program used CUDA, exited 0, drew no finding, and printed `prints`."""
        __tracebackhide__ = True
        assert not self.findings, str(self)
        assert self.status == 0, str(self)
        assert self.coverage["calls"], str(self)
        assert prints is None or prints in self.stdout, str(self)

    def assert_finding(self, kind, *, says=(), blame=None, at=None, severity="error", alone=True):
        """Return the one finding that fits, after checking that it has a fix.

        `says` is one or more regular expressions over the title, notes and fix. The main
        location's line must have the comment `BLAME tag` for blame="tag" (any BLAME for True), or
        contain the text `at`. With alone=False, the report may hold other findings too.
        """
        __tracebackhide__ = True
        tests = [(f"is of kind {kind}", lambda finding: finding["kind"] == kind)]
        if blame:
            line = "BLAME" if blame is True else rf"BLAME\b.*(?<![\w-]){re.escape(blame)}(?![\w-])"
            tests.append((f"is at BLAME {blame}", lambda f: re.search(line, main_source(f))))
        if at:
            tests.append((f"is at {at!r}", lambda finding: at in main_source(finding)))
        for pattern in [says] if isinstance(says, str) else says:
            tests.append((f"says /{pattern}/", lambda f, p=pattern: re.search(p, words(f), re.S)))
        fitting = self.findings
        for demand, holds in tests:
            fitting = [finding for finding in fitting if holds(finding)]
            assert fitting, f"no finding {demand}\n{self}"
        assert len(self.findings if alone else fitting) == 1, f"too many findings\n{self}"
        finding = fitting[0]
        about_cuwhy = kind in ("unsupported", "internal-error")
        assert finding["severity"] == ("warning" if about_cuwhy else severity), str(self)
        assert finding["fix"] or about_cuwhy or kind == "api-error", f"no fix\n{self}"
        assert finding["severity"] != "error" or self.status == FOUND_ERRORS, str(self)
        return finding


def main_source(finding):
    """Return the text of the first line of the user's that a finding names."""
    return next((place["source"] for place in finding["locations"] if "source" in place), "")


@dataclass
class Cuwhy:
    executable: Path
    device: str

    def command(self, *arguments, env=None, **options):
        """Run any subcommand, and return the CompletedProcess."""
        environment = clean_environment(**(env or {}))
        return run_process([self.executable, *arguments], env=environment, **options)

    def reporting(self, subcommand, *arguments, **options):
        """Run a subcommand that takes --json, and return a Result."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report.json")
            done = self.command(subcommand, "--json", path, *arguments, **options)
            assert path.exists(), f"no report; status {done.returncode}\n{done.stderr}"
            return Result(done.returncode, done.stdout, done.stderr, json.loads(path.read_text()))

    def run(self, program, *arguments, options=(), device=None, **process_options):
        """Run a program. A .py file runs under this Python, and may be named from PROGRAMS."""
        if str(program).endswith(".py"):
            program, arguments = sys.executable, (PROGRAMS / program, *arguments)
        flags = ["--device", device or self.device, *options]
        return self.reporting("run", *flags, "--", program, *arguments, **process_options)


@cache
def toolkit():
    nvcc = shutil.which("nvcc")
    assert nvcc, "nvcc is not on PATH"
    return Path(nvcc).resolve().parent.parent


@cache
def compiler_version(compiler):
    return subprocess.run([compiler, "--version"], capture_output=True, check=True).stdout


def build(compiler, source, flags, suffix=""):
    """Compile once for each content of the source, the headers beside it, and the flags."""
    source = PROGRAMS / source
    flags = [str(flag) for flag in flags]
    inputs = [source, *sorted(source.parent.glob("*.h")), *sorted(source.parent.glob("*.cuh"))]
    inputs += [Path(flag) for flag in flags if os.path.isfile(flag)]
    digest = hashlib.sha256(compiler_version(compiler) + repr([str(source), flags]).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    output = BUILD / "test-programs" / digest.hexdigest()[:16] / (source.stem + suffix)
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output.parent) as folder:
            partial = Path(folder, output.name)
            done = run_process([compiler, source, *flags, "-o", partial], timeout=600)
            assert done.returncode == 0, done.stdout + done.stderr
            partial.rename(output)
    return output


def driver_flags():
    return [f"-L{toolkit()}/lib64/stubs", "-lcuda"]


def nvcc(source, *flags, debug=True, suffix=""):
    """Build a .cu with nvcc's defaults and line info, for sm_90 unless the flags name a target."""
    names_target = any(str(flag).startswith(("-arch", "-gencode")) for flag in flags)
    flags = [*flags, *([] if names_target else ["-arch=sm_90"])]
    flags += ["-g", "-lineinfo"] if debug else []
    flags += driver_flags() if "<cuda.h>" in (PROGRAMS / source).read_text() else []
    return build("nvcc", source, ["-w", *flags], suffix)


def cc(source, *flags, debug=True, suffix=""):
    """Build a .c against the driver API, which is far quicker than nvcc."""
    flags = [*(["-g"] if debug else []), *flags, f"-I{toolkit()}/include", *driver_flags()]
    return build("cc", source, ["-pthread", *flags], suffix)

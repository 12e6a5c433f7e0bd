"""Runs numba-cuda's and PyCUDA's own tests under cuwhy, and compares them with a real card's.

With --record it runs them without cuwhy, and writes down which pass as the new baseline.
"""

import argparse
import collections
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SUITES = ["numba-cuda", "pycuda"]
# Tests to a shard, in the files whose tests are far slower or quicker than most.
SHARD_SIZES = {
    "cudapy.test_ufuncs": 5,
    "cudapy.test_print": 5,
    "cudapy.test_caching": 6,
    "cudapy.test_libdevice": 110,
    "test_cumath": 1,
}
LEAST_SHARE = 0.97
CRASHED = "crashed or hung"
NOT_RUN = {"outcome": "not run"}


class Shard(NamedTuple):
    """Every `count`th test of some files, from the one at `index`."""

    suite: str
    targets: list[str]
    index: int
    count: int
    weight: float  # About 1 for a full shard.
    tests: list[str]  # Empty for all.


def test_files(suite, pycuda_tests):
    """Each file's short name, its path, how pytest is told of it, and the tests to a shard."""
    if suite == "pycuda":
        for path in sorted(pycuda_tests.resolve().glob("test_*.py")):
            yield path.stem, path, str(path), 8
        return
    root = Path(importlib.util.find_spec("numba_cuda").origin).parent / "numba/cuda/tests"
    for path in sorted(root.rglob("test_*.py")):
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        if not name.startswith("benchmarks."):
            yield name, path, f"numba.cuda.tests.{name}", 20


def plan(suite, options, done):
    """Shards for the whole suite, or with --only or --resume for some of the baseline's tests."""
    is_whole = not (options.only or options.resume)
    chosen = collections.defaultdict(list)
    for test in () if is_whole else read_baseline(suite, options):
        if re.search(options.only, test) and done.get(test, NOT_RUN)["outcome"] == "not run":
            chosen[test.partition("::")[0]].append(test)
    # Starting a process costs as much as several tests, so small files share one.
    targets, tests, weight = [], [], 0
    for name, path, target, shard_size in test_files(suite, options.pycuda_tests):
        if not is_whole and name not in chosen:
            continue
        test_count = len(chosen[name]) or path.read_text().count("def test")
        size = test_count / SHARD_SIZES.get(name, shard_size)
        if size >= 1:
            for index in range(int(size) + 1):
                yield Shard(suite, [target], index, int(size) + 1, size, chosen[name])
            continue
        targets, tests, weight = [*targets, target], tests + chosen[name], weight + size
        if weight >= 1:
            yield Shard(suite, targets, 0, 1, weight, tests)
            targets, tests, weight = [], [], 0
    if targets:
        yield Shard(suite, targets, 0, 1, weight, tests)


def run_shard(shard, options, deadline):
    """Each test's record. The shard is started again for as long as that gets more tests run."""
    launcher = [] if options.record else ["cuwhy", "run", "--device", options.device, "--"]
    command = [
        *(*launcher, sys.executable, "-m", "pytest", "-q", "-p", "recorder"),
        *("-c", os.devnull),  # This project's own settings are not for these tests.
        *("-p", "no:cacheprovider", "-o", "consider_namespace_packages=true"),
        *("--continue-on-collection-errors", "--pyargs", *shard.targets),
        *("-p", "pytest_timeout", f"--timeout={options.timeout}", "--timeout-method=thread"),
    ]
    records, output = {}, ""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        job = {
            "log": str(log),
            "shard": [shard.index, shard.count],
            "tests": shard.tests,
        }
        environment = {
            **os.environ,
            "COMPAT_JOB": json.dumps(job),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", folder)]),
        }
        while time.monotonic() < deadline:
            output = run_until(command, folder, environment, deadline)
            entries = [json.loads(line) for line in log.read_text().splitlines()]
            before, records = len(records), {entry["test"]: entry for entry in entries}
            if len(records) > before and entries[-1]["outcome"] == CRASHED:
                outcome = CRASHED if time.monotonic() < deadline else "not run"
                with log.open("a") as file:
                    records[entries[-1]["test"]].update(outcome=outcome, why=output[-1500:])
                    file.write(json.dumps(entries[-1]) + "\n")
            elif len(records) == before or re.search(r" in \d+\.\d+s", output):
                break
    if "ERROR collecting" in output:
        print(f"could not collect from {shard.targets}:\n{output[-1500:]}", file=sys.stderr)
    return records


def run_until(command, folder, environment, deadline):
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(deadline - time.monotonic())
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return output.read()


def read_baseline(suite, options):
    """A line is a module or a class, and then its passing tests, all separated by tabs."""
    lines = (options.baselines / f"{suite}.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return [f"{scope}::{test}" for scope, *tests in rows for test in tests]


def write_baseline(suite, records, options):
    scopes = collections.defaultdict(list)
    for test in sorted(name for name, record in records.items() if record["outcome"] == "passed"):
        scope = test.partition("[")[0].rpartition("::")[0]
        scopes[scope].append(test.removeprefix(f"{scope}::"))
    rows = ["\t".join([scope, *tests]) for scope, tests in scopes.items()]
    heading = "# The tests that pass on a real card; docs/compatibility.md says which."
    (options.baselines / f"{suite}.tsv").write_text("\n".join([heading, *rows, ""]))
    print(suite, dict(collections.Counter(record["outcome"] for record in records.values())))


def compare(suite, records, options):
    """Print what differs from the baseline, and return whether the suite is compatible."""
    expected = [test for test in read_baseline(suite, options) if re.search(options.only, test)]
    outcomes, kinds = collections.Counter(), collections.Counter()
    for test in expected:
        record = records.get(test, NOT_RUN)
        outcomes[record["outcome"]] += 1
        if record["outcome"] not in ("passed", "not run"):
            print(f"{record['outcome']}: {test}\n    {record.get('why', '')}")
        for finding in record.get("findings", ()):
            kinds[finding.partition(":")[0]] += 1
            print(f"finding: {test}\n    {finding if options.only else finding.splitlines()[0]}")
    print(f"{suite}: of {len(expected)} tests that pass on a card, {dict(outcomes)}; {dict(kinds)}")
    return outcomes["passed"] >= LEAST_SHARE * len(expected) and not outcomes[CRASHED]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pycuda-tests", type=Path, help="test/ of PyCUDA's source package")
    parser.add_argument("--suite", choices=SUITES, help="default: both")
    parser.add_argument("--device", default="h100", help="as for cuwhy run")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--only", default="", help="a regular expression over the tests' names")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one test")
    parser.add_argument("--deadline", type=int, default=86400, help="seconds for the whole run")
    parser.add_argument("--baselines", type=Path, default=HERE / "baselines")
    parser.add_argument("--json", type=Path, help="where to save every test's record")
    parser.add_argument("--load", type=Path, help="compare saved records, and run nothing")
    parser.add_argument("--resume", type=Path, help="run only the tests that saved records lack")
    options = parser.parse_args()
    if options.suite != "numba-cuda" and not options.load and not options.pycuda_tests:
        parser.error("PyCUDA's suite needs --pycuda-tests")
    if options.record and options.only:
        parser.error("a baseline is of a whole suite: leave out --only")
    return options


def run_suites(options):
    deadline = time.monotonic() + options.deadline
    saved = json.loads(options.resume.read_text()) if options.resume else {}
    records = {
        suite: saved.get(suite, {}) for suite in ([options.suite] if options.suite else SUITES)
    }
    shards = [shard for suite, done in records.items() for shard in plan(suite, options, done)]
    shards.sort(key=lambda shard: -shard.weight)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda shard: run_shard(shard, options, deadline), shards)
        for shard, result in zip(shards, results, strict=True):
            records[shard.suite].update(result)
    return records


def main():
    options = parse_options()
    records = json.loads(options.load.read_text()) if options.load else run_suites(options)
    if options.json:
        options.json.write_text(json.dumps(records))
    if options.record:
        for suite, results in records.items():
            write_baseline(suite, results, options)
        return 0
    verdicts = [compare(suite, results, options) for suite, results in records.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

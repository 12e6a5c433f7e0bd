"""Run from tests/, as `make fuzz` does. A target's corpus, log and failures are in BUILD/TARGET."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import seeds

LONGEST_INPUT = {
    "ptx": 6000,
    "instrument": 6000,
    "names": 1100,
    "suppressions": 256,
    "messages": 4096,
}
# The product must limit what an input sizes, or else survive being refused the memory.
SANITIZER = "max_allocation_size_mb=256:allocator_may_return_null=1:quarantine_size_mb=32"


def plant_seeds(target, corpus):
    made = list(getattr(seeds, target)(corpus.parent))
    corpus.mkdir()
    for number, seed in enumerate(made):
        (corpus / f"seed-{number}").write_bytes(seed)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(process, seconds):
    """libFuzzer's own limit is on wall time, which says little on a busy machine."""
    used = 0
    while process.poll() is None:
        used = cpu_seconds(process)
        if used >= seconds:
            process.send_signal(signal.SIGUSR1)
            process.wait()
        time.sleep(0.5)
    return used


def fuzz(build, target, seconds):
    folder = build / target
    folder.mkdir(exist_ok=True)
    if not (folder / "corpus").exists():
        plant_seeds(target, folder / "corpus")
    command = [build / f"tests/fuzz/fuzz_{target}", "corpus", "-timeout=60", "-print_final_stats=1"]
    command += [f"-max_len={LONGEST_INPUT.get(target, 65536)}", "-malloc_limit_mb=4096"]
    environment = os.environ | {"ASAN_OPTIONS": SANITIZER, "UBSAN_OPTIONS": "print_stacktrace=1"}
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stderr=log)
        used = run_for(process, seconds)
    runs = re.findall(rb"number_of_executed_units: (\d+)", (folder / "log").read_bytes()) or [0]
    outcome = f"FAILED, see {folder}/log" if process.returncode else "no failure"
    print(f"{target}: {used:.0f} CPU-seconds, {int(runs[-1])} executions, {outcome}", flush=True)
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time, for each target")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda t: fuzz(options.build, t, options.seconds), options.targets))
    return 0 if all(passed) else 1


sys.exit(main())

"""How time and memory grow with the job, and what the smallest jobs cost. Prints Markdown."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

# For each job, of jobs.c or a script of its name: its size at 1x, what that counts, and the
# findings that it must give.
JOBS = {
    "launches": (1_000_000, "launches", []),
    "allocations": (100_000, "live allocations", []),
    "module": (10_000_000, "bytes of PTX in many kernels", []),
    "kernel": (1_000_000, "bytes of PTX in one kernel", []),
    "faults": (100_000_000, "faulting threads", ["out-of-bounds"]),
    "contexts": (1_000, "live contexts", []),
    "resets": (1_000, "resets", []),
    "modules": (2_000, "live modules", []),
    "kernels": (2_000, "kernels of one module, all launched", []),
    "streams": (2_000, "live streams", []),
    "events": (10_000, "live events", []),
    "chain": (2_000, "graph nodes in a chain", []),
    "wide_graph": (2_000, "graph nodes side by side", []),
    "managed": (10_000, "live managed allocations", []),
    "pinned": (10_000, "live pinned allocations", []),
    "mappings": (5_000, "adjacent mappings", []),
    "textures": (10_000, "live textures", []),
    "threads": (1_000, "threads, one after another", []),
    "slices": (20_000, "launches, each on its own slice", []),
    "columns": (5_000, "fills, each of its own column", []),
    "growing_reads": (5_000, "appends, each read with all before it", []),
    "callbacks": (10_000, "callbacks between launches", []),
    "held_streams": (2_000, "streams behind one callback", []),
    "values": (5_000, "turns of two streams that wait on values", []),
    "captured_forks": (2_000, "forks of one capture", []),
    "graphs": (2_000, "live executable graphs", []),
    "source_lines": (20_000, "lines of CUDA C to find in a Python file", []),
    # Last, since a child's peak memory starts at that of this process, which reads their report.
    "warnings": (1_000, "different warnings", ["symbol-not-found"]),
}
STARTS = 41


def under_cuwhy(build: Path, *words: object) -> list[str]:
    return [str(word) for word in (build / "bin/cuwhy", "run", "--device", "virtual", *words)]


def measure(build: Path, job: str, size: int, scratch: Path) -> dict[str, float]:
    report = scratch / "report.json"
    script = Path(__file__).with_name(f"{job}.py")
    program = (
        [sys.executable, script] if script.exists() else [build / "bench/scale/scale_jobs", job]
    )
    command = under_cuwhy(build, "--json", report, *program, size)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found: Counter[str] = Counter()
    for finding in json.loads(report.read_text())["findings"]:
        found[finding["kind"]] += finding["count"]
    if not done.stdout or found != dict.fromkeys(JOBS[job][2], size):
        raise SystemExit(f"{job} {size} went wrong:\n{done.stderr}")
    figures: dict[str, float] = json.loads(done.stdout)
    return figures


def print_growth(build: Path, jobs: list[str], scratch: Path) -> None:
    print("| job | wall s | CPU s | CPU ns each | peak MB |\n| --- | ---: | ---: | ---: | ---: |")
    for job in jobs:
        size, unit, _ = JOBS[job]
        for count in (size, 10 * size):
            figures = measure(build, job, count, scratch)
            wall, cpu, memory = figures["wall"], figures["cpu"], figures["kilobytes"] * 1.024e-3
            each = cpu / count * 1e9
            row = f"{count:,} {unit} | {wall:.2f} | {cpu:.2f} | {each:,.1f} | {memory:,.0f}"
            print(f"| {row} |", flush=True)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_start(build: Path, scratch: Path) -> None:
    program = scratch / "trivial"
    source = Path(__file__).with_name("trivial.cu")
    subprocess.run(["nvcc", "-arch=sm_90", "-g", "-lineinfo", source, "-o", program], check=True)
    walls, cpus = [], []
    for _ in range(STARTS):
        wall, cpu = time.perf_counter(), children_cpu_seconds()
        subprocess.run(under_cuwhy(build, program), capture_output=True, check=True)
        walls.append(1000 * (time.perf_counter() - wall))
        cpus.append(1000 * (children_cpu_seconds() - cpu))
    print(
        f"\nA trivial CUDA C program, start to finish: {statistics.median(walls):.1f} ms of wall"
        f" time and {statistics.median(cpus):.1f} ms of CPU (medians of {STARTS})."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.scale", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_growth(options.build, options.jobs, Path(scratch))
        print_start(options.build, Path(scratch))


main()

"""The second table: kernels from Triton and CUB, and one that reads a texture."""

import os
import subprocess
from pathlib import Path

from ..columns import Column, Results, cuwhy, figure, measured, print_row, take_turns
from .workloads import WORKLOADS

TITLES = {
    "bounds": "cuwhy, bounds",
    "all": "cuwhy, all checks",
    "interpreter": "TRITON_INTERPRET=1",
}
CHECKS = {"bounds": "api,bounds", "all": "all"}


def build_cuda() -> Path:
    """CUB is slow to compile, so the library is kept in the build folder."""
    source = Path(__file__).with_name("device.cu")
    library = Path(os.environ.get("BUILD", "build")).absolute() / "bench" / "device.so"
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        library.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-arch=compute_90", "-lineinfo", "-cudart=shared", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    return library


def run_column(key: str, libraries: list[str], names: list[str]) -> Results:
    def run(column: Column, chosen: list[str]) -> Results:
        return (
            measured(column, ["bench.cpu.applied.measure", *libraries, *chosen]) if chosen else {}
        )

    if key == "interpreter":
        column = Column(TITLES[key], "", [], {"TRITON_INTERPRET": "1"}, ["--repeats", "0"])
        # It knows no profile, so one run serves all the rows of a kernel.
        rows = {WORKLOADS[name].make: name for name in names if WORKLOADS[name].in_triton}
        found = run(column, list(rows.values()))
        return {n: found[rows[WORKLOADS[n].make]] for n in names if WORKLOADS[n].in_triton}
    results: Results = {}
    for profile in sorted({WORKLOADS[name].profile for name in names}):
        column = Column(TITLES[key], "", cuwhy(CHECKS[key], profile), {"CUWHY_THREADS": "1"})
        results |= run(column, [name for name in names if WORKLOADS[name].profile == profile])
    return results


def compare(columns: list[str], names: list[str], plain: Path, rounds: int) -> None:
    needs_cuda = not all(WORKLOADS[name].in_triton for name in names)
    libraries = [str(plain), str(build_cuda()) if needs_cuda else ""]
    keys = [key for key in TITLES if key in columns]
    turns = keys + [key for key in keys if key in CHECKS] * (rounds - 1)
    results = take_turns(turns, lambda key: run_column(key, libraries, names))
    print("Time relative to NumPy's float32 for Triton, and to plain C for the rest:\n")
    print_row("kernel", "baseline, ms", *(TITLES[key] for key in results))
    print_row("---", *["---:"] * (len(results) + 1))
    for name in names:
        found = [column.get(name) for column in results.values()]
        if any(found):
            baseline = min(each["plain"] for each in found if each)
            ratios = (figure(each["seconds"] / baseline) if each else "" for each in found)
            print_row(f"{name} ({WORKLOADS[name].description})", figure(1000 * baseline), *ratios)

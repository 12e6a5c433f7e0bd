"""Compares the virtual GPU with plain C, PoCL, Oclgrind and Numba's simulator, in one run."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .applied import table as applied
from .chart import draw
from .columns import Column, Results, cuwhy, figure, measured, print_row, take_turns
from .measure import best_time, prepare_plain
from .workloads import WORKLOADS

# Hides AVX-512 from the executor, glibc, OpenBLAS and NumPy.
AVX2 = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_NUM_THREADS": "1",
}
POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd", "POCL_MAX_PTHREAD_COUNT": "1"}
SLOW = ["--size", "small", "--repeats", "0"]
COLUMNS = {
    "bounds": Column("cuwhy, bounds", "cuda", cuwhy("api,bounds"), {"CUWHY_THREADS": "1"}),
    "all": Column("cuwhy, all checks", "cuda", cuwhy("all"), {"CUWHY_THREADS": "1"}),
    "pocl": Column("PoCL", "opencl", environment=POCL),
    "oclgrind": Column("Oclgrind", "opencl", environment=OCLGRIND, options=SLOW),
    "simulator": Column(
        "Numba's simulator", "numba", environment={"NUMBA_ENABLE_CUDASIM": "1"}, options=SLOW
    ),
}
LARGE = ["--size", "large", "--wall", "--repeats"]
ONE_CORE = Column("one core", "cuda", cuwhy("api,bounds"), {"CUWHY_THREADS": "1"}, [*LARGE, "2"])
ALL_CORES = Column("all cores", "cuda", cuwhy("api,bounds"), options=[*LARGE, "10"])


def run_column(column: Column, plain: Path, names: list[str]) -> Results:
    names = [name for name in names if column.engine != "numba" or WORKLOADS[name].in_numba]
    if not names:
        return {}
    return measured(column, ["bench.cpu.measure", column.engine, str(plain), *names])


def print_table(ratios: dict[str, dict[str, float]], plain: dict[str, float]) -> None:
    print_row("kernel", "plain C, ms", *(COLUMNS[key].title for key in ratios))
    print_row("---", *["---:"] * (len(ratios) + 1))
    for name, seconds in plain.items():
        print_row(
            f"{name} ({WORKLOADS[name].description})",
            figure(1000 * seconds),
            *(figure(column.get(name)) for column in ratios.values()),
        )
    print_row(
        "**geometric mean**",
        "",
        *(
            figure(statistics.geometric_mean(c.values()) if len(c) == len(plain) else None)
            for c in ratios.values()
        ),
    )


def print_comparison(results: dict[str, Results], slower: str, faster: str, label: str) -> None:
    if slower in results and faster in results:
        each = {
            name: results[slower][name]["seconds"] / r["seconds"]
            for name, r in results[faster].items()
        }
        most = max(each, key=lambda name: each[name])
        mean = statistics.geometric_mean(each.values())
        print(f"{label}: {mean:,.2f}× by geometric mean, at most {figure(each[most])}× ({most})")


def print_memory(results: Results) -> None:
    """Small workloads are left out: a process's own growth would drown them."""
    large = {name: r for name, r in results.items() if r["device_bytes"] > 16 << 20}
    shares = (
        f"{name} {1 + r['added_bytes'] / r['device_bytes']:.1f}×" for name, r in large.items()
    )
    print("Memory with all checks, against the device memory used:", ", ".join(shares))


def run_columns(options: argparse.Namespace, plain: Path) -> dict[str, Results]:
    quick = [key for key in options.columns if not COLUMNS[key].options]
    return take_turns(
        options.columns + quick * (options.rounds - 1),
        lambda key: run_column(COLUMNS[key], plain, options.kernels),
    )


def compare_engines(options: argparse.Namespace, library: Path) -> None:
    results = run_columns(options, library)
    full = [results[key] for key in results if not COLUMNS[key].options]
    plain = {name: min(column[name]["plain"] for column in full) for name in options.kernels}
    ratios = {
        key: {name: r["seconds"] / plain[name] for name, r in column.items()}
        for key, column in results.items()
    }
    print("Time relative to plain C, on one core:\n")
    print_table(ratios, plain)
    print()
    print_comparison(results, "pocl", "bounds", "PoCL against bounds alone")
    print_comparison(results, "all", "bounds", "All checks against bounds alone")
    print_comparison(results, "oclgrind", "all", "Oclgrind against all checks")
    if "all" in results:
        print_memory(results["all"])
    if options.chart:
        series = {COLUMNS[key].title: column for key, column in ratios.items()}
        options.chart.write_text(draw(series, options.kernels))


def machine_gain(library: Path, cores: int) -> float:
    """What the cores give plain C's matmul, each with a job of its own: the most to hope for."""
    job = WORKLOADS["matmul"].make(np.random.default_rng(1), 4 * WORKLOADS["matmul"].size)
    runs = [prepare_plain(str(library), "matmul", job)[0] for _ in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        together = best_time(lambda: list(pool.map(lambda run: run(), runs)), 5, time.perf_counter)
    return cores * best_time(runs[0], 5, time.perf_counter) / together


def compare_cores(kernels: list[str], library: Path) -> None:
    names = [name for name in kernels if WORKLOADS[name].large_size]
    one, many = (run_column(column, library, names) for column in (ONE_CORE, ALL_CORES))
    gains = {name: one[name]["seconds"] / many[name]["seconds"] for name in names}
    cores = len(os.sched_getaffinity(0))
    print(f"Gain from {cores} cores on a large grid, with bounds checks:")
    print(", ".join(f"{name} {figure(gain)}×" for name, gain in gains.items()))
    print(f"Geometric mean: {figure(statistics.geometric_mean(gains.values()))}×")
    print(f"Separate copies of plain C's matmul: {figure(machine_gain(library, cores))}×")


def main() -> None:
    tables = {"first": list(WORKLOADS), "second": list(applied.WORKLOADS)}
    columns, kernels = list(COLUMNS | applied.TITLES), tables["first"] + tables["second"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", nargs="+", choices=columns, default=columns)
    parser.add_argument("--kernels", nargs="+", choices=kernels)
    parser.add_argument("--table", choices=tables, help="instead of --kernels")
    parser.add_argument("--avx2", action="store_true", help="cuwhy's columns, without AVX-512")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    parser.add_argument("--cores", action="store_true", help="compare all cores with one instead")
    options = parser.parse_args()
    kernels = options.kernels or tables.get(options.table, kernels)
    columns = [key for key in options.columns if key in applied.CHECKS or not options.avx2]
    options.kernels = [name for name in kernels if name in WORKLOADS]
    options.columns = [key for key in columns if key in COLUMNS]
    others = [name for name in kernels if name not in WORKLOADS]
    if options.avx2:
        os.environ.update(AVX2)
        print("With AVX2 and no AVX-512.")
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder) / "plain.so", Path(__file__).with_name("plain.c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC", *["-mno-avx512f"] * options.avx2]
        subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
        if options.cores:
            compare_cores(options.kernels, library)
            return
        if options.kernels and options.columns:
            compare_engines(options, library)
            print()
        if others and applied.TITLES.keys() & columns:
            applied.compare(columns, others, library, options.rounds)


if __name__ == "__main__":
    main()

"""Checks workloads' results against their baselines, times both, and prints JSON."""

import argparse
import ctypes
import json
import os
import time

import numpy as np

from ..measure import best_time
from .workloads import WORKLOADS, Setting


def measure(options: argparse.Namespace, name: str) -> dict[str, float]:
    device = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"
    setting = Setting(np.random.default_rng(1), device, ctypes.CDLL(options.plain), options.cuda)
    job = WORKLOADS[name].make(setting)
    first = best_time(job.launch, 1, time.process_time)
    expected = job.baseline().astype(np.float64)
    if not np.abs(job.result() - expected).max() <= job.tolerance * np.abs(expected).max():
        raise SystemExit(f"{name} gives a wrong result")
    repeats = options.repeats
    return {
        "seconds": best_time(job.launch, repeats, time.process_time) if repeats else first,
        "plain": best_time(job.baseline, 5, time.process_time),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plain", help="plain.c as a shared library")
    parser.add_argument("cuda", help="device.cu as a shared library")
    parser.add_argument("names", nargs="+", choices=WORKLOADS)
    parser.add_argument("--repeats", type=int, default=3, help="after one launch to warm up")
    options = parser.parse_args()
    print(json.dumps({name: measure(options, name) for name in options.names}))


if __name__ == "__main__":
    main()

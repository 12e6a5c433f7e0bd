"""Runs cases through the driver API.

A case has a `name`, `declarations` for its module, `kernel(name)` which gives its PTX,
`run(device, function)` which gives its results as bytes, and a `tolerance`, or None if it is exact.
It may have a `header` that asks for a later version of PTX.
"""

import functools
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from .driver import Device, DriverError

SUITES = [
    "arithmetic",
    "cooperation",
    "memory",
    "control",
    "printing",
    "matrices",
    "textures",
    "bulk_copies",
    "warpgroups",
    "random_kernels",
]
HEADER = ".version 8.5\n.target sm_90\n.address_size 64\n"
CASES_PER_MODULE = 32


@functools.cache
def load_suite(suite):
    cases = {}
    for case in importlib.import_module(f"{__package__}.{suite}").cases():
        if cases.setdefault(case.name, case) is not case:
            raise ValueError(f"two cases are called {case.name}")
    return cases


def module_text(cases):
    declarations = dict.fromkeys(case.declarations for case in cases)
    kernels = (case.kernel(f"case{i}") for i, case in enumerate(cases))
    header = max(getattr(case, "header", HEADER) for case in cases)
    return "\n".join([header, *declarations, *kernels])


def run_until_failure(keys):
    """A failed kernel spoils its process's context, so a failure is the last result."""
    device, results = Device(), {}
    for start in range(0, len(keys), CASES_PER_MODULE):
        batch = keys[start : start + CASES_PER_MODULE]
        cases = [load_suite(suite)[name] for suite, name in batch]
        module = device.create("cuModuleLoadData", module_text(cases).encode())
        for i, (key, case) in enumerate(zip(batch, cases, strict=True)):
            try:
                function = device.create("cuModuleGetFunction", module, f"case{i}".encode())
                results[key] = case.run(device, function)
            except DriverError as error:
                return results | {key: error}
        device.call("cuModuleUnload", module)
    return results


def run(keys, jobs):
    """Gives bytes or a DriverError for each (suite, name). CUDA is used in child processes only."""
    results = {}
    while pending := [key for key in keys if key not in results]:
        shares = [pending[i::jobs] for i in range(min(jobs, len(pending)))]
        with ProcessPoolExecutor(len(shares), multiprocessing.get_context("fork")) as pool:
            for share in pool.map(run_until_failure, shares):
                results |= share
    return results

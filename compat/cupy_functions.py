"""Holds CuPy's functions to NumPy's and SciPy's, on seeded data of several types and layouts.

    cuwhy run --check all --strict python compat/cupy_functions.py [--jobs N] [NAME...]

A NAME is a pattern such as 'cupy.linalg.*'. cupy_table.py lists the functions and their uses.
"""

import argparse
import fnmatch
import importlib
import multiprocessing
import sys
import traceback
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import reduce

import numpy as np
import scipy.sparse
from cupy_table import USES

LAYOUTS = "C", "F", "strided"


def resolve(name):
    """Return what a dotted name stands for, importing as much of it as is a module."""
    parts = name.split(".")
    for count in range(len(parts) - 1, 0, -1):
        try:
            return reduce(getattr, parts[count:], importlib.import_module(".".join(parts[:count])))
        except ModuleNotFoundError:
            continue
    raise LookupError(name)


def twin_of(name):
    return name.replace("cupyx.scipy", "scipy").replace("cupy.", "numpy.")


class Data:
    """Makes the same arrays for either library, whatever their layout."""

    def __init__(self, on_device, dtype, layout):
        self.xp = importlib.import_module("cupy" if on_device else "numpy")
        self.sparse_module = importlib.import_module("cupyx." * on_device + "scipy.sparse")
        self.dtype, self.layout = np.dtype(dtype), layout
        self.random = np.random.default_rng(1)

    def place(self, values):
        if self.layout != "strided":
            return self.xp.asarray(values, order=self.layout)
        return self.xp.asarray(np.repeat(values[::-1], 2, axis=-1))[::-1][..., ::2]

    def values(self, *shape):
        """From 0.1 to 0.9, or small integers."""
        real, imaginary = self.random.uniform(0.1, 0.9, (2, *shape))
        if self.dtype.kind in "iu":
            return (real * 12).astype(self.dtype)
        return (real + 1j * imaginary if self.dtype.kind == "c" else real).astype(self.dtype)

    def __call__(self, *shape):
        return self.place(self.values(*shape))

    def indices(self, limit, count):
        return self.place(self.random.integers(0, limit, count))

    def regular(self, *shape):
        """A matrix, or a batch of them, that is far from singular."""
        return self.place(self.values(*shape) + 3 * np.eye(*shape[-2:], dtype=self.dtype))

    def definite(self, *shape):
        values = self.values(*shape)
        square = values @ values.conj().swapaxes(-1, -2)
        return self.place(square + np.eye(shape[-1], dtype=self.dtype))

    def sparse(self, rows, columns, form="csr", is_definite=False):
        values = self.values(rows, columns) * (self.random.random((rows, columns)) < 0.3)
        if is_definite:
            values = values + values.conj().T + rows * np.eye(rows, dtype=self.dtype)
        on_host = scipy.sparse.coo_matrix(values).asformat(form)
        return getattr(self.sparse_module, f"{form}_matrix")(on_host)


def on_host(result):
    """Return a list of NumPy arrays."""
    if isinstance(result, tuple | list):
        return [array for each in result for array in on_host(each)]
    if hasattr(result, "get"):
        result = result.get()
    return [np.asarray(result.toarray() if scipy.sparse.issparse(result) else result)]


def compare(name, use, dtype, layout):
    found = on_host(use.call(resolve(name), Data(True, dtype, layout)))
    expected = on_host(use.call(resolve(use.twin or twin_of(name)), Data(False, dtype, layout)))
    tolerance = use.tolerance or {"e": 5e-3, "d": 1e-9, "D": 1e-9}.get(dtype, 1e-4)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape, f"the shape is {ours.shape}, and not {theirs.shape}"
        ours, theirs = ours.astype(complex), theirs.astype(complex)
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


def check(name):
    """Return how many runs a function had, and whether all agreed."""
    warnings.simplefilter("ignore")
    turn, count, agrees = zlib.crc32(name.encode()), 0, True
    for use in USES[name]:
        for dtype in use.choose_types(turn):
            layout = LAYOUTS[(turn + count) % len(LAYOUTS)]
            count += 1
            try:
                compare(name, use, dtype, layout)
            except Exception:
                print(f"{name} with {np.dtype(dtype)}, {layout}: {traceback.format_exc(-1)}")
                agrees = False
    print(name, "agrees" if agrees else "DIFFERS", flush=True)
    return count, agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("patterns", nargs="*", default=["*"])
    options = parser.parse_args()
    names = [name for name in USES if any(fnmatch.fnmatch(name, p) for p in options.patterns)]
    if options.jobs > 1:
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            results = list(pool.map(check, names))
    else:
        results = list(map(check, names))
    agreed, runs = sum(agrees for _, agrees in results), sum(count for count, _ in results)
    print(f"{agreed} of {len(names)} functions agree, in {runs} runs")
    return not names or agreed != len(names)


if __name__ == "__main__":
    sys.exit(main())

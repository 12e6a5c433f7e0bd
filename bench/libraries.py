"""cublasSgemm on the virtual GPU against NumPy's product, in one process, taking turns.

Run it under cuwhy.
"""

import time

import cupy
import cupy.cublas
import numpy as np

SIDE, ROUNDS = 2048, 15

on_host = np.random.default_rng(1).random((2, SIDE, SIDE), np.float32)
on_device = cupy.asarray(on_host)
expected, result = np.empty_like(on_host[0]), cupy.empty_like(on_device[0])


def with_cublas() -> None:
    cupy.cublas.gemm("N", "N", on_device[0], on_device[1], out=result)
    cupy.cuda.Device().synchronize()


def with_numpy() -> None:
    np.matmul(*on_host, out=expected)


best = dict.fromkeys([with_numpy, with_cublas], float("inf"))
for _ in range(ROUNDS):
    for multiply in best:
        # Each has a pool of threads, which spin for a while after their work.
        time.sleep(0.2)
        start = time.perf_counter()
        multiply()
        best[multiply] = min(best[multiply], time.perf_counter() - start)
np.testing.assert_allclose(result.get(), expected, rtol=1e-4)
plain, checked = best.values()
print(f"A {SIDE}² product: NumPy {plain * 1e3:.0f} ms, cublasSgemm {checked / plain:.2f}×")

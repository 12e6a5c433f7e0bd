"""Looks rows up in a table."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void look_up(const int *ids, const float *table, float *out, int width) {
    int id = ids[blockIdx.x];
    if (threadIdx.x < width)
        out[blockIdx.x * width + threadIdx.x] = table[id * width + threadIdx.x];
}"""
look_up = cp.RawKernel(SOURCE, "look_up")
rng = np.random.default_rng(1)
n, rows, w = 40, 10, 24
chosen, values = rng.integers(0, rows, n), rng.random((rows, w))
ids = cp.asarray(chosen, np.int32)
table = cp.asarray(values, np.float32)
out = cp.empty((n, w), np.float32)
look_up((n,), (32,), (ids, table, out, np.int32(w)))
assert np.allclose(out.get(), values[chosen])

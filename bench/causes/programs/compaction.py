"""Keeps the positive values, in any order."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void keep(const float *x, float *kept, int *count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] > 0) {
        int place = atomicAdd(&count[0], 1);
        kept[place] = x[i];
    }
}"""
keep = cp.RawKernel(SOURCE, "keep")
rng = np.random.default_rng(1)
n = 500
xs = rng.random(n) - 0.5
m = int((xs > 0).sum())
x = cp.asarray(xs, np.float32)
kept = cp.empty(m, np.float32)
count = cp.asarray(np.zeros(1), np.int32)
keep(((n + 63) // 64,), (64,), (x, kept, count, np.int32(n)))
assert np.allclose(np.sort(kept.get()), np.sort(xs[xs > 0]))

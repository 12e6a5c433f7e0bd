"""Squares an array in a loop over the grid."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void square(const float *x, float *out, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < n; i += gridDim.x * blockDim.x)
        out[i] = x[i] * x[i];
}"""
square = cp.RawKernel(SOURCE, "square")
rng = np.random.default_rng(1)
n = 3000
xs = rng.random(n)
x = cp.asarray(xs, np.float32)
out = cp.empty(n, np.float32)
square((4,), (64,), (x, out, np.int32(n)))
assert np.allclose(out.get(), xs * xs)

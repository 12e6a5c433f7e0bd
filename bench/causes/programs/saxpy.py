"""y += a * x, in place."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}"""
saxpy = cp.RawKernel(SOURCE, "saxpy")
rng = np.random.default_rng(1)
n = 1000
xs, ys = rng.random((2, n))
x = cp.asarray(xs, np.float32)
y = cp.asarray(ys, np.float32)
saxpy(((n + 127) // 128,), (128,), (np.float32(2), x, y, np.int32(n)))
assert np.allclose(y.get(), ys + 2 * xs)

"""The pull of all bodies on each, a tile at a time."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void pull(const float *x, float *force, int n) {
    __shared__ float tile[64];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < n; start += 64) {
        tile[threadIdx.x] = x[start + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < 64; k++)
            sum += (tile[k] - x[i]) / (fabsf(tile[k] - x[i]) + 0.1f);
        __syncthreads();
    }
    force[i] = sum;
}"""
pull = cp.RawKernel(SOURCE, "pull")
rng = np.random.default_rng(1)
n = 192
xs = rng.random(n)
x = cp.asarray(xs, np.float32)
force = cp.empty(n, np.float32)
pull((n // 64,), (64,), (x, force, np.int32(n)))
gaps = xs[None] - xs[:, None]
assert np.allclose(force.get(), (gaps / (abs(gaps) + 0.1)).sum(1), atol=1e-3)

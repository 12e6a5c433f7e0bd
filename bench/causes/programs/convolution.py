"""A one-dimensional filter with a halo."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void smooth(const float *x, float *out, int n) {
    __shared__ float window[66];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int t = threadIdx.x + 1;
    window[t] = i < n ? x[i] : 0;
    if (threadIdx.x == 0) {
        window[0] = i > 0 ? x[i - 1] : 0;
        window[65] = i + 64 < n ? x[i + 64] : 0;
    }
    __syncthreads();
    if (i < n)
        out[i] = window[t - 1] + 2 * window[t] + window[t + 1];
}"""
smooth = cp.RawKernel(SOURCE, "smooth")
rng = np.random.default_rng(1)
n = 300
xs = rng.random(n)
x = cp.asarray(xs, np.float32)
out = cp.empty(n, np.float32)
smooth(((n + 63) // 64,), (64,), (x, out, np.int32(n)))
assert np.allclose(out.get(), np.convolve(xs, [1, 2, 1], "same"))

"""Sums an array by a tree in shared memory."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void add_up(const float *x, float *total, int n) {
    __shared__ float part[128];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        if (t < step)
            part[t] += part[t + step];
        __syncthreads();
    }
    if (t == 0)
        atomicAdd(&total[0], part[0]);
}"""
add_up = cp.RawKernel(SOURCE, "add_up")
rng = np.random.default_rng(1)
n = 1000
xs = rng.random(n)
x = cp.asarray(xs, np.float32)
total = cp.asarray(np.zeros(1), np.float32)
add_up(((n + 127) // 128,), (128,), (x, total, np.int32(n)))
assert np.allclose(total.get(), xs.sum())

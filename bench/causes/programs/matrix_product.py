"""Multiplies square matrices by tiles."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void multiply(const float *a, const float *b, float *c, int n) {
    __shared__ float left[8][8];
    __shared__ float right[8][8];
    int row = blockIdx.y * 8 + threadIdx.y;
    int column = blockIdx.x * 8 + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < n; start += 8) {
        left[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}"""
multiply = cp.RawKernel(SOURCE, "multiply")
rng = np.random.default_rng(1)
n = 32
first, second = rng.random((2, n, n))
a = cp.asarray(first, np.float32)
b = cp.asarray(second, np.float32)
c = cp.empty((n, n), np.float32)
multiply((n // 8, n // 8), (8, 8), (a, b, c, np.int32(n)))
assert np.allclose(c.get(), first @ second)

"""Row sums, and then each row divided by its sum."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void sum_rows(const float *a, float *sums, int height, int width) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= height)
        return;
    float sum = 0;
    for (int k = 0; k < width; k++)
        sum += a[row * width + k];
    sums[row] = sum;
}
extern "C" __global__ void divide(float *a, const float *sums, int width) {
    if (threadIdx.x < width)
        a[blockIdx.x * width + threadIdx.x] /= sums[blockIdx.x];
}"""
sum_rows = cp.RawKernel(SOURCE, "sum_rows")
divide = cp.RawKernel(SOURCE, "divide")
rng = np.random.default_rng(1)
h, w = 70, 20
values = rng.random((h, w))
a = cp.asarray(values, np.float32)
sums = cp.empty(h, np.float32)
sum_rows(((h + 31) // 32,), (32,), (a, sums, np.int32(h), np.int32(w)))
divide((h,), (32,), (a, sums, np.int32(w)))
assert np.allclose(a.get(), values / values.sum(1, keepdims=True))

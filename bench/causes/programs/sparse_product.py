"""A matrix in CSR form times a vector."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void multiply(const int *starts, const int *columns, const float *x,
                                    float *y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += x[columns[k]];
    y[row] = sum;
}"""
multiply = cp.RawKernel(SOURCE, "multiply")
rng = np.random.default_rng(1)
n = 100
pattern, xs = rng.random((n, n)) < 0.1, rng.random(n)
starts = cp.asarray(np.append(0, pattern.sum(1).cumsum()), np.int32)
columns = cp.asarray(pattern.nonzero()[1], np.int32)
x = cp.asarray(xs, np.float32)
y = cp.empty(n, np.float32)
multiply(((n + 31) // 32,), (32,), (starts, columns, x, y, np.int32(n)))
assert np.allclose(y.get(), pattern @ xs)

"""A running sum in one block."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void scan(const int *x, int *out) {
    extern __shared__ int sums[];
    int t = threadIdx.x;
    sums[t] = x[t];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int earlier = t >= step ? sums[t - step] : 0;
        __syncthreads();
        sums[t] += earlier;
        __syncthreads();
    }
    out[t] = sums[t];
}"""
scan = cp.RawKernel(SOURCE, "scan")
rng = np.random.default_rng(1)
n = 128
values = rng.integers(1, 9, n)
x = cp.asarray(values, np.int32)
out = cp.empty(n, np.int32)
scan((1,), (128,), (x, out), shared_mem=n * 4)
assert (out.get() == values.cumsum()).all()

"""Counts bytes, first in shared memory."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void count(const unsigned char *data, int *bins, int n) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&own[data[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}"""
count = cp.RawKernel(SOURCE, "count")
rng = np.random.default_rng(1)
n = 2000
values = rng.integers(0, 256, n)
data = cp.asarray(values, np.uint8)
bins = cp.asarray(np.zeros(256), np.int32)
count(((n + 255) // 256,), (256,), (data, bins, np.int32(n)))
assert (bins.get() == np.bincount(values, minlength=256)).all()

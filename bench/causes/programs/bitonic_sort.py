"""Sorts one block's worth of keys."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void sort(int *keys) {
    __shared__ int own[64];
    int t = threadIdx.x;
    own[t] = keys[t];
    __syncthreads();
    for (int size = 2; size <= 64; size *= 2)
        for (int step = size / 2; step > 0; step /= 2) {
            int other = t ^ step;
            if (other > t && (own[t] > own[other]) == !(t & size)) {
                int kept = own[t];
                own[t] = own[other];
                own[other] = kept;
            }
            __syncthreads();
        }
    keys[t] = own[t];
}"""
sort = cp.RawKernel(SOURCE, "sort")
rng = np.random.default_rng(1)
values = rng.permutation(64)
keys = cp.asarray(values, np.int32)
sort((1,), (64,), (keys,))
assert (keys.get() == np.sort(values)).all()

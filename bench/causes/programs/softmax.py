"""A softmax with a warp for each row."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void softmax(const float *scores, float *out, int width) {
    int start = blockIdx.x * width;
    float sum = 0;
    for (int k = threadIdx.x; k < width; k += 32)
        sum += expf(scores[start + k]);
    for (int step = 16; step > 0; step /= 2)
        sum += __shfl_xor_sync(0xffffffff, sum, step);
    for (int k = threadIdx.x; k < width; k += 32)
        out[start + k] = expf(scores[start + k]) / sum;
}"""
softmax = cp.RawKernel(SOURCE, "softmax")
rng = np.random.default_rng(1)
h, w = 12, 50
values = rng.random((h, w))
scores = cp.asarray(values, np.float32)
out = cp.empty((h, w), np.float32)
softmax((h,), (32,), (scores, out, np.int32(w)))
assert np.allclose(out.get(), np.exp(values) / np.exp(values).sum(1, keepdims=True))

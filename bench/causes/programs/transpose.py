"""Transposes a matrix through a tile."""

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void transpose(const float *a, float *out, int height, int width) {
    __shared__ float tile[16][17];
    int x = blockIdx.x * 16 + threadIdx.x;
    int y = blockIdx.y * 16 + threadIdx.y;
    if (x < width && y < height)
        tile[threadIdx.y][threadIdx.x] = a[y * width + x];
    __syncthreads();
    int column = blockIdx.y * 16 + threadIdx.x;
    int row = blockIdx.x * 16 + threadIdx.y;
    if (column < height && row < width)
        out[row * height + column] = tile[threadIdx.x][threadIdx.y];
}"""
transpose = cp.RawKernel(SOURCE, "transpose")
rng = np.random.default_rng(1)
h, w = 40, 70
values = rng.random((h, w))
a = cp.asarray(values, np.float32)
out = cp.empty((w, h), np.float32)
transpose(((w + 15) // 16, (h + 15) // 16), (16, 16), (a, out, np.int32(h), np.int32(w)))
assert np.allclose(out.get(), values.T)

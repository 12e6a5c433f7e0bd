import math
import sys

import numpy as np
from numba import cuda

FIXED = "fixed" in sys.argv


@cuda.jit
def scale(table, factors, out):
    row, column = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        value = table[row, column] + 1
        out[row, column] = value * factors[column]  # SCALE


@cuda.jit
def shifted(table, out, shift):
    row = cuda.grid(1)
    column = row * 2 + shift
    out[row] = table[row, column]  # BLAME shifted


@cuda.jit
def softmax(scores, out, top):
    row = cuda.grid(1)
    total = np.float32(0)
    for k in range(scores.shape[1]):
        out[row, k] = math.exp(scores[row, k] - top)  # INFINITY
        total += out[row, k]
    for k in range(scores.shape[1]):
        out[row, k] /= total  # BLAME softmax


@cuda.jit
def count(values, bins):
    i = cuda.grid(1)
    cuda.atomic.add(bins, int(values[i] * bins.size), 1)  # BLAME count


table = cuda.to_device(np.arange(48, dtype=np.float32).reshape(6, 8))
out = cuda.device_array_like(table)
scale[(2, 2), (4, 4)](table, cuda.to_device(np.full(8, 0.5, np.float32)), out)
if "ask" not in sys.argv:
    shifted[1, 4](table, cuda.device_array(4, np.float32), 0 if FIXED else 2)
    scores = np.full((4, 8), 2000, np.float32)
    softmax[1, 4](cuda.to_device(scores), cuda.device_array_like(scores), np.float32(2000 * FIXED))
    values = cuda.to_device(np.array([0.5, 0.5 if FIXED else np.nan]))
    count[1, 2](values, cuda.to_device(np.zeros(8, np.int32)))
cuda.synchronize()
print("ok")

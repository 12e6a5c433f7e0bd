"""Each block's largest value."""

import numpy as np
from numba import cuda


@cuda.jit
def largest(x, out):
    part = cuda.shared.array(64, np.float32)
    t = cuda.threadIdx.x
    i = cuda.blockIdx.x * cuda.blockDim.x + t
    part[t] = x[i] if i < x.size else 0
    cuda.syncthreads()
    step = 32
    while step > 0:
        if t < step:
            part[t] = max(part[t], part[t + step])
        cuda.syncthreads()
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


n = 300
xs = np.random.default_rng(1).random(n, np.float32)
x = cuda.to_device(xs)
out = cuda.device_array(5, np.float32)
largest[((n + 63) // 64,), (64,)](x, out)
assert (out.copy_to_host() == np.maximum.reduceat(xs, range(0, n, 64))).all()

"""Two kernels each make a mistake of their own in one allocation."""

import sys

import cupy as cp
import numpy as np

SOURCE = 'extern "C" __global__ void %s(int *a, int n) { a[n] = 1; }'
first, second = (cp.RawKernel(SOURCE % name, name) for name in ("first", "second"))
whole = cp.zeros(4096, np.int32)
first((1,), (1,), (whole[1024:1025], np.int32(1)))
if sys.argv[1] == "before":
    second((1,), (1,), (whole[1024:1030], np.int32(-1)))
else:
    second((1,), (1,), (whole[1020:1022], np.int32(2)))

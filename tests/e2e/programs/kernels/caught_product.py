"""Calls cuBLAS through CuPy with a wrong leading dimension, and hides the error."""

import contextlib

import cupy as cp
import numpy as np
from cupy_backends.cuda.libs import cublas

matrix, out = cp.ones((4, 4), np.float32), cp.zeros((4, 4), np.float32)
scalar = np.ones(1, np.float32)
one, a, c = scalar.ctypes.data, matrix.data.ptr, out.data.ptr
handle = cp.cuda.device.get_cublas_handle()
with contextlib.suppress(Exception):
    cublas.sgemm(handle, 0, 0, 4, 4, 4, one, a, 2, a, 4, one, c, 4)  # BLAME

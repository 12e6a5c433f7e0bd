"""Reads a managed array after a launch:  unwaited.py [fixed]"""

import faulthandler
import sys

import numpy as np
from numba import cuda


@cuda.jit
def fill(out):
    out[cuda.grid(1)] = 7


faulthandler.enable()
values = cuda.managed_array(1024, dtype=np.float32)
fill[4, 256](values)
if "fixed" in sys.argv:
    cuda.synchronize()
print(np.asarray(values).sum())  # BLAME

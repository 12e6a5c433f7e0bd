"""Runs a kernel whose value comes from where its framework's cache does not look."""

import os
import sys
from pathlib import Path

import numpy as np

SOURCE = """
# include "outer.h"
extern "C" __global__ void store(int *out) {
    assert(out);
    *out = VALUE;
}
"""
framework, value = sys.argv[1:]
Path("outer.h").write_text('#include "value.h"\n')
Path("value.h").write_text(f"#define VALUE {value}\n")
options = ["-I" + os.getcwd(), "-lineinfo"]
out = np.zeros(1, np.int32)

if framework == "cupy":
    import cupy

    on_device = cupy.asarray(out)
    cupy.RawKernel(SOURCE, "store", options=tuple(options))((1,), (1,), (on_device,))
    out = on_device.get()
elif framework == "pycuda":
    import pycuda.autoinit  # noqa: F401
    from pycuda import compiler, driver

    module = compiler.SourceModule("# include <assert.h>" + SOURCE, options=options)
    module.get_function("store")(driver.Out(out), block=(1, 1, 1))
else:
    from numba import config, cuda

    config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    VALUE = int(value)

    @cuda.jit(cache=True)
    def store(out):
        out[0] = VALUE

    store[1, 1](out)
print("value", out[0])

"""Outputs that a framework's kernel leaves partly unwritten. Each twin applies the printed fix."""

import cupy as cp
import numpy as np
from numba import cuda
from scenarios import FIXED, main, scenario


@scenario
def numba_grid():
    @cuda.jit
    def ones(image):
        y, x = cuda.grid(2)
        if y < image.shape[0] and x < image.shape[1]:
            image[y, x] = 1

    image = cuda.device_array((40, 50), np.float32)
    ones[(3, 4) if FIXED else (2, 3), (16, 16)](image)  # BLAME numba_grid
    assert image.copy_to_host().all()


@scenario
def numba_forall():
    @cuda.jit
    def ones(values):
        i = cuda.grid(1)
        if i < values.size:
            values[i] = 1

    values = cuda.device_array(300, np.float32)
    ones.forall(300 if FIXED else 100, tpb=64)(values)  # BLAME numba_forall
    assert values.copy_to_host().all()


@scenario
def numba_used_in_part():
    @cuda.jit
    def ones(values):
        values[cuda.grid(1)] = 1

    values = cuda.device_array(300, np.float32)
    ones[2, 64](values)
    assert values.copy_to_host()[:128].all()


@scenario
def cupy_template():
    source = """
    template <typename T> __global__ void total(T *out, const T *row, int n) {
        %s
        for (int c = 0; c < n; c++) sum += row[c];  // BLAME cupy_template
        out[0] = sum;
    }"""
    code = source % ("T sum = 0;" if FIXED else "T sum;")
    module = cp.RawModule(code=code, name_expressions=["total<float>"])
    out = cp.empty(1, np.float32)
    module.get_function("total<float>")((1,), (1,), (out, cp.ones(5, np.float32), np.int32(5)))
    assert out.get()[0] == 5


main()

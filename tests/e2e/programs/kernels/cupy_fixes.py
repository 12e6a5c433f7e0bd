"""Faults that show in kernels which CuPy wrote or translated, and its own deliberate races."""

import cupy as cp
import numpy as np
from cupyx import jit
from cupyx.scipy import ndimage
from scenarios import FIXED, main, scenario


def numbers(count=64):
    return cp.asarray(np.arange(count, dtype=np.float32))


@scenario
def races_on_purpose():
    assert ndimage.label(numbers(101) > 3)[1] == 1
    assert cp.asarray(np.arange(300.0)[::-1]).argpartition(7)[7] == 292


@scenario
def integer_product_with_a_transpose():
    table = cp.asarray(np.ones((3, 4), int))
    assert (table @ table.T).get().tolist() == [[4] * 3] * 3


@scenario
def repeated_indices():
    sums, places = numbers(8), cp.asarray(np.arange(64) % 8)
    sums[places] = 0
    if FIXED:
        cp.add.at(sums, places, numbers())
    else:
        sums[places] = numbers()  # BLAME repeated_indices


@scenario
def output_is_input():
    x, places = numbers(), cp.asarray(np.arange(64)[::-1])
    x[places] = x.copy() if FIXED else x  # BLAME output_is_input


@scenario
def never_written():
    total = cp.zeros(10) if FIXED else cp.empty(10)
    total += 1  # BLAME never_written


@scenario
def partly_written():
    x = cp.empty(64, np.float32)
    x[:32] = 1
    (x[:32] if FIXED else x) * 2  # BLAME partly_written


@scenario
def own_elementwise():
    total = cp.ElementwiseKernel(
        "T x",
        "raw T out",
        "atomicAdd(&out[0], x);" if FIXED else "out[0] += x;",  # BLAME own_elementwise
    )
    total(numbers(), numbers(1))


@scenario
def built_elementwise():
    code = "".join(["out[", "i" if FIXED else "0", "]", "+", "=x"])
    cp.ElementwiseKernel("T x", "raw T out", code, "built")(numbers(), numbers())


@scenario
def unwritten_input():
    double = cp.ElementwiseKernel("T x", "T y", "y = x + x", "twice")
    double(numbers() if FIXED else cp.empty(64, np.float32))


@scenario
def jit_barrier():
    @jit.rawkernel()
    def reverse(x, waits):
        tile = jit.shared_memory(cp.float32, 64)
        tile[jit.threadIdx.x] = x[jit.threadIdx.x]
        if waits:
            jit.syncthreads()
        x[jit.threadIdx.x] = tile[63 - jit.threadIdx.x]  # BLAME jit_barrier

    reverse[1, 64](numbers(), FIXED)


@scenario
def jit_update():
    @jit.rawkernel()
    def add_up(x, total, is_atomic):
        if is_atomic:
            jit.atomic_add(total, 0, x[jit.grid(1)])
        else:
            total[0] += x[jit.grid(1)]  # BLAME jit_update

    add_up[1, 64](numbers(), numbers(1), FIXED)


main()

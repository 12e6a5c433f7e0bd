import warnings

import numpy as np
from numba_cuda_mlir import cuda
from scenarios import main, scenario

warnings.simplefilter("ignore")


def zeros(*shape):
    return cuda.to_device(np.zeros(shape, np.float32))


@scenario
def rows(faulty):
    @cuda.jit
    def mark(scale, table):
        table[cuda.grid(1), 2] = scale  # BLAME rows

    table = zeros(9, 3)
    mark[1, 9 + faulty](2.0, table)
    assert table.copy_to_host().sum() == 18


@scenario
def view(faulty):
    @cuda.jit
    def fill(pair):
        pair[1][cuda.grid(1)] = 1  # BLAME view

    whole = zeros(40)
    fill[1, 10 + faulty]((whole, whole[4:24:2]))
    assert whole.copy_to_host().sum() == 10


@scenario
def shared_array(faulty):
    @cuda.jit
    def rotate(out):
        tile = cuda.shared.array(24, np.float32)
        i = cuda.threadIdx.x
        tile[i] = i  # BLAME shared_array
        cuda.syncthreads()
        out[i] = tile[(i + 1) % 24]

    out = zeros(32)
    rotate[1, 24 + faulty](out)
    assert out[0] == 1


@scenario
def device_function(faulty):
    @cuda.jit(device=True)
    def element(row, j):
        return row[j]  # BLAME device_function

    @cuda.jit("void(float32[::1], float32[::1], int64)")
    def pick(source, out, j):
        out[0] = element(source, j)

    pick[1, 1](zeros(6), zeros(1), 5 + faulty)


main()

"""Faults in Numba kernels where the obvious fix would be wrong. Each twin applies the right one."""

import numpy as np
from numba import cuda, float32
from scenarios import FIXED, main, scenario

VALUES = np.random.default_rng(1).permutation(64) + 1.0


def reduced(kernel, start):
    best = cuda.to_device(np.array([start]))
    kernel[2, 32](cuda.to_device(VALUES.astype(best.dtype)), best)
    return best[0]


@scenario
def tested_max():
    @cuda.jit
    def kernel(values, best):
        i = cuda.grid(1)
        if FIXED:
            cuda.atomic.max(best, 0, values[i])
        elif values[i] > best[0]:  # BLAME tested_max
            best[0] = values[i]

    assert reduced(kernel, 0.0) == 64


@scenario
def tested_min():
    @cuda.jit
    def kernel(values, best):
        i = cuda.grid(1)
        if FIXED:
            cuda.atomic.min(best, 0, values[i])
        elif best[0] >= values[i]:  # BLAME tested_min
            best[0] = values[i]

    assert reduced(kernel, np.int32(99)) == 1


@scenario
def called_max():
    @cuda.jit
    def kernel(values, best):
        if FIXED:
            cuda.atomic.max(best, 0, values[cuda.grid(1)])
        else:
            best[0] = max(best[0], values[cuda.grid(1)])  # BLAME called_max

    assert reduced(kernel, np.float32(0)) == 64


@scenario
def bits():
    @cuda.jit
    def kernel(values, best):
        if FIXED:
            cuda.atomic.or_(best, 0, values[cuda.grid(1)])
        else:
            best[0] |= values[cuda.grid(1)]  # BLAME bits

    assert reduced(kernel, 0) == 127


@scenario
def product():
    @cuda.jit
    def kernel(values, best):
        if FIXED:
            factor = 2 if values[cuda.grid(1)] < 4 else 1
            old, found = 0, 1
            while found != old:
                old = found
                found = cuda.atomic.cas(best, 0, old, old * factor)
        else:
            best[0] *= values[cuda.grid(1)]  # BLAME product

    assert reduced(kernel, 1) == 8


@scenario
def aliased():
    @cuda.jit
    def smooth(u, out):
        i = cuda.grid(1)
        if 0 < i < u.size - 1:
            out[i] = (u[i - 1] + u[i + 1]) / 2  # BLAME aliased

    u = cuda.to_device(VALUES)
    smooth[1, 64](u, cuda.to_device(VALUES) if FIXED else u)


def paint(kernel, shape):
    image = cuda.to_device(np.zeros(shape, np.uint8))
    kernel[(4, 4), (16, 16)](image)
    assert image.copy_to_host().all()


@scenario
def swapped_wide():
    @cuda.jit
    def kernel(image):
        x, y = cuda.grid(2)
        if x < image.shape[1] and y < image.shape[0]:
            image[(y, x) if FIXED else (x, y)] = 1  # BLAME swapped_wide

    paint(kernel, (40, 60))


@scenario
def swapped_tall():
    @cuda.jit
    def kernel(image):
        x, y = cuda.grid(2)
        if x < image.shape[1] and y < image.shape[0]:
            row, column = (y, x) if FIXED else (x, y)
            image[row, column, 0] = 1  # BLAME swapped_tall

    paint(kernel, (60, 40, 1))


@scenario
def unguarded():
    @cuda.jit
    def kernel(image):
        x, y = cuda.grid(2)
        if y < image.shape[0] and (x < image.shape[1] or not FIXED):
            image[y, x] = 1  # BLAME unguarded

    paint(kernel, (60, 40))


@scenario
def tiles():
    @cuda.jit
    def multiply(a, b, c):
        left, right = cuda.shared.array((8, 8), float32), cuda.shared.array((8, 8), float32)
        x, y = cuda.grid(2)
        i, j = cuda.threadIdx.x, cuda.threadIdx.y
        size, total = len(a) if FIXED else 16, 0.0
        for k in range(0, 16, 8):
            left[i, j] = a[x, k + j] if x < size and k + j < size else 0  # BLAME tiles
            right[i, j] = b[k + i, y] if y < size and k + i < size else 0
            cuda.syncthreads()
            for step in range(8):
                total += left[i, step] * right[step, j]
            cuda.syncthreads()
        if x < size and y < size:
            c[x, y] = total

    a, b, c = (cuda.to_device(np.ones((11, 11), np.float32)) for _ in range(3))
    multiply[(2, 2), (8, 8)](a, b, c)
    assert (c.copy_to_host() == 11).all()


main()

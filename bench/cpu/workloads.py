"""Each kernel's arguments. The work is proportional to `size`, so slow tools can run a part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Job:
    grid: tuple[int, int]
    block: tuple[int, int]
    arguments: list[Any]
    """Arrays and ints. The first array is the result."""


@dataclass
class Workload:
    make: Callable[[np.random.Generator, int], Job]
    size: int
    small_size: int
    large_size: int  # 0 if it cannot use more cores.
    description: str
    in_numba: bool = False


def add(random: np.random.Generator, blocks: int) -> Job:
    count = 256 * blocks
    return Job(
        (blocks, 1), (256, 1), [np.zeros(count), random.random(count), random.random(count), count]
    )


def bayes(random: np.random.Generator, rows: int) -> Job:
    classes, words = 8, 1000
    row_start = np.concatenate([[0], np.cumsum(random.integers(8, 57, rows))])
    word, count = random.integers(0, words, row_start[-1]), random.random(row_start[-1])
    arrays = [np.zeros(rows, np.int64), row_start, word, count, random.random((classes, words))]
    threads = min(rows, 256)
    return Job((rows // threads, 1), (threads, 1), [*arrays, rows, classes, words])


def matmul(random: np.random.Generator, tiles: int) -> Job:
    rows, size = 16 * tiles, 256
    a, b = random.random((rows, size), np.float32), random.random((size, size), np.float32)
    return Job((size // 16, tiles), (16, 16), [np.zeros_like(a), a, b, rows, size])


def particles(random: np.random.Generator, events: int) -> Job:
    x = random.normal(size=(events, 100))
    return Job((events, 1), (100, 1), [np.zeros_like(x), np.zeros_like(x), x, events, 100])


def stencil(random: np.random.Generator, strips: int) -> Job:
    image = random.random((8 * strips, 2048), np.float32)
    return Job((64, strips), (32, 8), [np.zeros_like(image), image, *image.shape])


def gravity(random: np.random.Generator, blocks: int) -> Job:
    x, y = random.random((2, 1024), np.float32)
    return Job(
        (blocks, 1), (256, 1), [np.zeros(256 * blocks, np.float32), x, y, 256 * blocks, 1024]
    )


def mandelbrot(random: np.random.Generator, strips: int) -> Job:
    rows, columns = 16 * strips, 1024
    heights = np.linspace(0, 1.2, rows, dtype=np.float32)
    return Job(
        (columns // 16, strips),
        (16, 16),
        [np.zeros((rows, columns), np.int32), heights, rows, columns],
    )


def gather(random: np.random.Generator, blocks: int) -> Job:
    count = 256 * blocks
    table, index = random.random(count, np.float32), random.integers(0, count, count, np.int32)
    return Job((blocks, 1), (256, 1), [np.zeros_like(table), table, index, count])


def histogram(random: np.random.Generator, blocks: int) -> Job:
    values = random.integers(0, 4096, 256 * blocks, np.int32)
    return Job((blocks, 1), (256, 1), [np.zeros(4096, np.int32), values, values.size])


def reduce(random: np.random.Generator, blocks: int) -> Job:
    return Job(
        (blocks, 1),
        (256, 1),
        [np.zeros(blocks, np.float32), random.random(256 * blocks, np.float32), blocks],
    )


def one_lane(random: np.random.Generator, rounds: int) -> Job:
    return Job(
        (1, 1),
        (1, 1),
        [np.zeros(1, np.uint32), random.integers(0, 1 << 32, 1024, np.uint32), rounds],
    )


WORKLOADS = {
    "add": Workload(add, 125_000, 100, 125_000, "32M float64", in_numba=True),
    "bayes": Workload(bayes, 8192, 128, 131_072, "8,192 rows, 8 classes", in_numba=True),
    "matmul": Workload(matmul, 16, 1, 256, "256², 16×16 tiles", in_numba=True),
    "particles": Workload(particles, 4000, 8, 32_000, "4,000 events of 100", in_numba=True),
    "stencil": Workload(stencil, 512, 1, 2048, "5 points, 4096×2048"),
    "gravity": Workload(gravity, 64, 1, 1024, "16,384 × 1,024 bodies"),
    "mandelbrot": Workload(mandelbrot, 32, 1, 512, "1024×512, divergent"),
    "gather": Workload(gather, 16_384, 100, 65_536, "4M random reads"),
    "histogram": Workload(histogram, 16_384, 100, 131_072, "4M atomics"),
    "reduce": Workload(reduce, 16_384, 20, 131_072, "4M floats, 9 barriers a block"),
    "one_lane": Workload(one_lane, 4_000_000, 50_000, 0, "one thread, 4M rounds"),
}

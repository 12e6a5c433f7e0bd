"""Times Triton kernels: tensors.py REPEATS."""

import statistics
import sys
import zlib
from itertools import pairwise

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

REPEATS = int(sys.argv[1])


@triton.jit
def softmax(out, x, stride, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * stride + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + offsets, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def matmul(c, a, b, m, n, k, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inner = tl.arange(0, DEPTH)
    left = a + (rows % m)[:, None] * k + inner[None, :]
    right = b + inner[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for step in range(tl.cdiv(k, DEPTH)):
        remaining = k - step * DEPTH
        x = tl.load(left, mask=inner[None, :] < remaining, other=0.0)
        y = tl.load(right, mask=inner[:, None] < remaining, other=0.0)
        total = tl.dot(x, y, total)
        left += DEPTH
        right += DEPTH * n
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16), mask=inside)


@triton.jit
def tiled_matmul(c, a, b, m, n, k, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for inner in range(0, k, DEPTH):
        total = tl.dot(a.load([row, inner]), b.load([inner, column]), total)
    rows, columns = row + tl.arange(0, BLOCK), column + tl.arange(0, BLOCK)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16), mask=inside)


def report(name, microseconds, result):
    print(f"{name}\t{microseconds:.3f}\t{zlib.crc32(result.cpu().numpy()):08x}")


def measure(name, result, run):
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPEATS + 1)]
    for mark in marks:
        run()
        mark.record()
    torch.cuda.synchronize()
    times = (a.elapsed_time(b) for a, b in pairwise(marks))
    report(name, statistics.median(times) * 1e3, result)


def main():
    torch.manual_seed(1)
    x = torch.randn(16384, 4000, device="cuda")
    out = torch.empty_like(x)
    measure(
        "Triton softmax", out, lambda: softmax[(len(x),)](out, x, 4000, 4000, 4096, num_warps=8)
    )
    size = 4096
    a, b = torch.randn(2, size, size, device="cuda", dtype=torch.float16)
    c = torch.empty_like(a)
    launch = matmul[(size // 128, size // 128)]
    measure("Triton matmul", c, lambda: launch(c, a, b, size, size, size, 128, 64, num_warps=8))
    # Its last tile is part full, so its masks matter.
    depth = size - 16
    left, right = a[:, :depth].contiguous(), b[:depth].clone()
    measure(
        "Triton matmul, ragged",
        c,
        lambda: launch(c, left, right, size, size, depth, 128, 64, num_warps=8),
    )
    if torch.cuda.get_device_capability() >= (9, 0):
        tiles = (
            TensorDescriptor.from_tensor(a, [128, 64]),
            TensorDescriptor.from_tensor(b, [64, 128]),
        )
        tiled = tiled_matmul[(size // 128, size // 128)]
        c = torch.empty_like(a)
        measure(
            "Triton matmul, TMA",
            c,
            lambda: tiled(c, *tiles, size, size, size, 128, 64, num_warps=8),
        )


if __name__ == "__main__":
    main()

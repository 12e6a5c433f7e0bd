import sys

import torch
import triton
import triton.language as tl

FIXED = "fixed" in sys.argv


@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    values = tl.load(x + offsets, mask=mask)  # BLAME scale
    tl.store(out + offsets, values * factor, mask=mask)  # SCALE


@triton.jit
def softmax(scores, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    row = tl.load(scores + columns, mask=columns < n, other=-float("inf"))
    shifted = row - tl.max(row, axis=0)  # BLAME softmax
    weights = tl.exp(shifted)
    tl.store(out + columns, weights / tl.sum(weights, axis=0), mask=columns < n)


@triton.jit
def masked(x, out, n, BLOCK: tl.constexpr):
    """Its spare lanes divide 0 by 0, and store nothing."""
    offsets = tl.arange(0, BLOCK)
    values = tl.load(x + offsets, mask=offsets < n, other=0.0)
    tl.store(out + offsets, values / values, mask=offsets < n)


@triton.jit
def total(x, out, BLOCK: tl.constexpr, IS_ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)), axis=0)
    if IS_ATOMIC:
        tl.atomic_add(out, part)
    else:
        tl.store(out, tl.load(out) + part)  # BLAME total


@triton.jit
def number(out, step, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0) * step + places, places)  # BLAME number


@triton.jit
def unmasked(x, out, n, IS_MASKED: tl.constexpr):
    columns = tl.arange(0, 16)
    start = tl.program_id(0) * n
    inside = columns < n
    row = tl.load(x + start + columns, mask=inside, other=0.0)
    tl.store(out + start + columns, row, mask=inside if IS_MASKED else None)  # BLAME unmasked


@triton.jit
def swapped(out, rows, columns, step):
    row, column = tl.program_id(0), tl.arange(0, 16)
    inside = (row < rows) & (column < columns)
    tl.store(out + row * step + column, 1.0, mask=inside)  # BLAME swapped


@triton.jit
def one_axis(out, columns):
    column = tl.arange(0, 16)
    inside = column < columns
    tl.store(out + tl.program_id(0) * 10 + column, 1.0, mask=inside)  # BLAME one_axis


@triton.jit
def head(out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0) * n + columns, 1.0, mask=columns < n)


x = torch.arange(1, 201, dtype=torch.float32, device="cuda").reshape(20, 10)
out = torch.zeros_like(x)
is_right = FIXED or "ask" in sys.argv
scale[(2,)](x, out, 200 if is_right else 201, 0.5, BLOCK=128)
if "ask" not in sys.argv:
    total[(2,)](x, torch.zeros(1, device="cuda"), BLOCK=64, IS_ATOMIC=FIXED)
    number[(2,)](torch.zeros(256, device="cuda"), 128 if FIXED else 1, BLOCK=128)
    unmasked[(20,)](x, out, 10, IS_MASKED=FIXED)
    swapped[(20,)](out, 20, 10, 10 if FIXED else 20)
    one_axis[(20 if FIXED else 24,)](out, 10)
    heads = torch.empty(7, 13, device="cuda")
    head[(7,)](heads, 13, BLOCK=16 if FIXED else 8)
    heads.sum()  # BLAME short_rows
    masked[(1,)](x, out, 200, BLOCK=256)
    scores = torch.full((200,), 1.0 if FIXED else -float("inf"), device="cuda")
    softmax[(1,)](scores, torch.empty_like(scores), 200, BLOCK=256)
torch.cuda.synchronize()
print("ok")

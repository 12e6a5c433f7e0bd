"""Triton's overruns through unusual arguments, and through a mask that lacks an axis."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def poke(cells, place):
    tl.store(cells + place, 1.0)  # BLAME reinterpreted


@triton.jit
def fill(table, height, width):
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    columns = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
    tl.store(table + rows * width + columns, rows + columns, mask=rows < height)  # BLAME axis


cells = torch.empty(30 * 50, dtype=torch.int32, device="cuda")
if sys.argv[1] == "reinterpreted":
    poke[(1,)](triton.reinterpret(cells, tl.float32), len(cells))
elif sys.argv[1] == "empty":
    poke[(1,)](cells[5:5], 0)
else:
    fill[(2, 4)](cells, 30, 50)
torch.cuda.synchronize()

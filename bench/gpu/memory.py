"""Trains a tiny model, and prints the resident memory of this process and its parent."""

import os
from pathlib import Path

import torch


def resident_mebibytes():
    files = (Path(f"/proc/{each}/statm") for each in (os.getpid(), os.getppid()))
    return (
        sum(int(each.read_text().split()[1]) for each in files) * os.sysconf("SC_PAGESIZE") / 2**20
    )


table = torch.zeros(10, 10, device="cuda", requires_grad=True)
ids = torch.arange(10, device="cuda")
for step in range(1, 100_001):
    torch.nn.functional.cross_entropy(torch.embedding(table, ids), ids).backward()
    table.data.sub_(table.grad, alpha=0.01)
    table.grad = None
    if step in (10_000, 50_000, 100_000):
        print(f"memory after {step:,} steps\t{resident_mebibytes()}\t-")

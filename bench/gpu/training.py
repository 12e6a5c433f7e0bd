"""Times a four-layer transformer's training step in PyTorch, by the clock: training.py REPEATS."""

import statistics
import sys
import time

import torch

REPEATS = int(sys.argv[1])


def measure(batch):
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(batch, 128, 512, device="cuda")
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        optimizer.zero_grad()
        model(data).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(f"PyTorch step, batch {batch}\t{statistics.median(times[1:]) * 1e6:.3f}\t-")


torch.manual_seed(1)
measure(128)
measure(2)  # Its time is all spent launching kernels.

"""Times a four-layer transformer's training step in PyTorch, by the clock and in rounds."""

import torch
from rounds import seconds, serve


def prepare(batch):
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(batch, 128, 512, device="cuda")

    def step():
        optimizer.zero_grad()
        model(data).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()

    return lambda: seconds(step)


torch.manual_seed(1)
# The small batch's time is all spent launching kernels.
serve({"PyTorch step, batch 128": (prepare(128), 1), "PyTorch step, batch 2": (prepare(2), 5)})

"""Times a four-layer language model's training step in PyTorch, by the clock and in rounds."""

import torch
from rounds import seconds, serve
from torch import nn

WORDS, WIDTH, LENGTH = 1000, 512, 128


def prepare(batch):
    layer = nn.TransformerEncoderLayer(WIDTH, 8, 2048, dropout=0.0, batch_first=True)
    layers = nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 4), nn.Linear(WIDTH, WORDS)
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    ids, labels = torch.randint(WORDS, (2, batch, LENGTH), device="cuda")

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(ids).flatten(0, 1), labels.flatten()).backward()
        optimizer.step()
        torch.cuda.synchronize()

    return lambda: seconds(step)


torch.manual_seed(1)
# The small batch's time is all spent launching kernels.
serve({"step, batch 128": (prepare(128), 1), "step, batch 2": (prepare(2), 5)})

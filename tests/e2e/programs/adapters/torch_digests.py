"""Trains a small language model in each of PyTorch's ways, and prints a digest of the weights."""

import hashlib
import os
import tempfile

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

torch.use_deterministic_algorithms(True)
torch._inductor.config.deterministic = True


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(200, 64), nn.Linear(64, 200)
        self.mix, self.norm = nn.Conv1d(16, 16, 3, padding=1), nn.BatchNorm1d(16)
        self.layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)

    def forward(self, ids):
        hidden = self.layer(self.norm(self.mix(self.table(ids))))
        return F.cross_entropy(self.head(hidden).flatten(0, 1), ids.roll(1, 1).flatten())


def captured(step):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def train(name, wrap_model=lambda model: model, wrap_step=lambda step: step):
    torch.manual_seed(0)
    model, ids = Model().cuda(), torch.zeros(8, 16, dtype=torch.int64, device="cuda")
    optimizer, wrapped = torch.optim.AdamW(model.parameters(), capturable=True), wrap_model(model)

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = wrapped(ids)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    run = wrap_step(step)
    for _ in range(6):
        ids.copy_(torch.randint(200, ids.shape).pin_memory(), non_blocking=True)
        run()
    weights = nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
    assert weights.isfinite().all()
    print("digest", name, hashlib.sha256(weights.numpy().tobytes()).hexdigest())


train("eager")
train("compiled", torch.compile)
train("captured", wrap_step=captured)
with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("nccl", f"file://{folder}/store", world_size=1, rank=0)
    train("distributed", nn.parallel.DistributedDataParallel)
    dist.destroy_process_group()

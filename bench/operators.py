"""PyTorch on the virtual GPU against its CPU device, in one process, taking turns.

Run it under cuwhy. Start-up is timed in new processes, with and without cuwhy.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable

import torch
import torchvision
import transformers

Step = Callable[[], object]
START = "import torch; (torch.ones(8, device={!r}) + 1).sum().item()"


def best_times(steps: list[Step], repeats: int, rounds: int) -> list[float]:
    best = [float("inf")] * len(steps)
    for _ in range(rounds):
        for i, step in enumerate(steps):
            start = time.perf_counter()
            for _ in range(repeats):
                step()
            best[i] = min(best[i], (time.perf_counter() - start) / repeats)
    return best


def operators(device: str) -> dict[str, Step]:
    matrix, index = torch.ones(8, 8, device=device), torch.arange(8, device=device)
    return {
        "add": lambda: matrix + matrix,
        "add_": lambda: matrix.add_(1),
        "sum": lambda: matrix.sum(0),
        "mm": lambda: matrix @ matrix,
        "index_select": lambda: matrix.index_select(0, index),
        "layer_norm": lambda: torch.layer_norm(matrix, (8,)),
    }


def training(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def models(device: str) -> dict[str, Step]:
    settings = transformers.GPT2Config(vocab_size=4096, n_embd=256, n_layer=4, n_head=4)
    gpt = transformers.GPT2LMHeadModel(settings).to(device)
    tokens = torch.randint(4096, (8, 128), device=device)
    resnet = torchvision.models.resnet18(num_classes=10).to(device)
    images, labels = torch.randn(16, 3, 64, 64, device=device), tokens[:2, :8].flatten() % 10
    return {
        "GPT, 4 layers of 256, 8 × 128 tokens": training(
            gpt, lambda: gpt(tokens, labels=tokens).loss
        ),
        "ResNet-18, 16 images of 64 × 64": training(
            resnet, lambda: torch.nn.functional.cross_entropy(resnet(images), labels)
        ),
    }


def start(device: str) -> Step:
    ours = ("LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH", "CUWHY_")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    launcher = ["cuwhy", "run", "--device", "virtual"] * (device == "cuda")
    command = [*launcher, sys.executable, "-c", START.format(device)]
    return lambda: subprocess.run(command, env=plain, check=True, capture_output=True)


def main() -> None:
    transformers.logging.set_verbosity_error()
    print("| | CPU device | virtual GPU | |\n| --- | ---: | ---: | ---: |")
    on_cpu = operators("cpu")
    for name, step in operators("cuda").items():
        cpu, ours = (each * 1e6 for each in best_times([on_cpu[name], step], 200, 100))
        print(f"| `{name}`, 8 × 8 | {cpu:.1f} µs | {ours:.1f} µs | +{ours - cpu:.0f} µs |")
    on_cpu = models("cpu")
    for name, step in models("cuda").items():
        cpu, ours = (each * 1e3 for each in best_times([on_cpu[name], step], 1, 8))
        print(f"| a training step: {name} | {cpu:.0f} ms | {ours:.0f} ms | {ours / cpu:.2f}× |")
    cpu, ours = best_times([start("cpu"), start("cuda")], 1, 3)
    print(f"| start-up, to a first result | {cpu:.2f} s | {ours:.2f} s | {ours - cpu:+.2f} s |")


if __name__ == "__main__":
    main()

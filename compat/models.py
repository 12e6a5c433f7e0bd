"""Trains a GPT and a ResNet, eager and compiled, and compares their losses with the CPU's."""

import copy
import os
from collections.abc import Callable
from typing import Any

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import torch
import torchvision
import transformers

STEPS = 4
Loss = Callable[[Any, str], torch.Tensor]


def gpt() -> tuple[Any, Loss]:
    dropouts = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0)
    settings = transformers.GPT2Config(vocab_size=200, n_embd=32, n_layer=2, n_head=2, **dropouts)
    tokens = torch.randint(200, (4, 24))

    def loss(model: Any, device: str) -> Any:
        return model(tokens.to(device), labels=tokens.to(device)).loss

    return transformers.GPT2LMHeadModel(settings), loss


def resnet() -> tuple[Any, Loss]:
    images, labels = torch.randn(8, 3, 64, 64), torch.arange(8)

    def loss(model: Any, device: str) -> Any:
        return torch.nn.functional.cross_entropy(model(images.to(device)), labels.to(device))

    block = torchvision.models.resnet.BasicBlock
    return torchvision.models.ResNet(block, [1, 1, 1, 1], num_classes=8), loss


def train(original: Any, loss: Loss, device: str, is_compiled: bool) -> torch.Tensor:
    model = copy.deepcopy(original).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.003, momentum=0.9)
    model = torch.compile(model) if is_compiled else model
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(loss(model, device))
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach().cpu()


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    for make in (gpt, resnet):
        model, loss = make()
        wanted = train(model, loss, "cpu", False)
        for is_compiled in (False, True):
            found = train(model, loss, "cuda", is_compiled)
            print(make.__name__, "compiled" if is_compiled else "eager", found.tolist(), flush=True)
            torch.testing.assert_close(found, wanted, atol=1e-3, rtol=1e-2)


if __name__ == "__main__":
    main()

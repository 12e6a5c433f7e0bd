"""Puts cuwhy in place of PyTorch's CUDA kernels, on the virtual GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from cuwhy.adapters.support import guarded, wrap
from cuwhy.adapters.torch import computation, detours, dispatch, operators
from cuwhy.imports import when_imported


def install() -> None:
    if not dispatch.is_possible("its operators run on the virtual GPU"):
        return
    _replace("aten")
    dispatch.replace("aten", detours.others())
    dispatch.hide_from_dynamo(operators.Operator.run, computation.replay, *detours.ENTRIES)
    dispatch.note_graph_calls()
    computation.install()
    when_imported("torchvision", lambda _: _replace_guarded("torchvision"))
    torch._C._jit_override_can_fuse_on_gpu(False)  # TorchScript's fused kernels have no PTX.

    @wrap(torch._C, "_cuda_sleep")
    def sleep(_original: Callable[[int], None], _cycles: int) -> None:
        pass

    _copy_without_nccl()


def _copy_without_nccl() -> None:
    """For DataParallel."""

    def broadcast(tensors: list[Any], devices: list[int], _buffer_size: int) -> list[list[Any]]:
        return [[each.to(torch.device("cuda", index)) for each in tensors] for index in devices]

    torch._C._broadcast_coalesced = broadcast
    torch.cuda.nccl.is_available = lambda _tensors: False


def _replace_guarded(namespace: str) -> None:
    with guarded("torch"):
        _replace(namespace)


def _replace(namespace: str) -> None:
    names = dispatch.operators(namespace)
    dispatch.replace(
        namespace,
        ((name, "CUDA", detours.choose(name) or operators.Operator(name).run) for name in names),
    )

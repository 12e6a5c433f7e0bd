"""Puts cuwhy in place of PyTorch's CUDA kernels, on the virtual GPU."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from cuwhy import core
from cuwhy.adapters.support import guarded, wrap
from cuwhy.adapters.torch import computation, detours, operators
from cuwhy.imports import when_imported

# These launch nothing, so PyTorch's own code serves.
_LEFT_ALONE = re.compile(
    r"aten::(empty|empty_strided|resize_|set_|view(_as_\w+)?|as_strided|unfold|_reshape_alias"
    r"|is_set_to|record_stream|_local_scalar_dense|_efficientzerotensor|_fused_sdp_choice"
    r"|_use_miopen_ctc_loss|_nested_view_from_buffer|_nested_compute_contiguous_strides_offsets"
    r"|_make_per_\w+_quantized_tensor)(\..*)?"
)
# These have one kernel for all devices, which launches without going through the dispatcher, or
# which loses what a finding should say.
_COMPOSITES = ("copy_", "convolution", "_convolution", "embedding", "ldexp.Tensor", "ldexp_")
_libraries: list[Any] = []  # Their registrations last as long as they do.


def install() -> None:
    if not hasattr(torch.library, "get_kernel"):
        reason = "its operators run on the virtual GPU only from PyTorch 2.9 on"
        core.step_aside(f"PyTorch {torch.__version__}", reason, "upgrade PyTorch")
        return
    _replace("aten", [f"aten::{name}" for name in _COMPOSITES])
    computation.install()
    when_imported("torchvision", lambda _: _replace_guarded("torchvision"))
    when_imported("torch._dynamo", lambda _: _hide_from_dynamo())

    @wrap(torch._C, "_cuda_sleep")
    def sleep(_original: Callable[[int], None], _cycles: int) -> None:
        pass

    for method in ("capture_begin", "replay"):
        wrap(torch.cuda.CUDAGraph, method)(_without_fills)
    _copy_without_nccl()


def _without_fills(original: Callable[..., None], *args: Any, **keywords: Any) -> None:
    """These store the generators' states for the card's kernels, on whichever stream is current."""
    operators.thread.is_in_graph_call = True
    try:
        original(*args, **keywords)
    finally:
        operators.thread.is_in_graph_call = False


def _copy_without_nccl() -> None:
    """For DataParallel."""

    def broadcast(tensors: list[Any], devices: list[int], _buffer_size: int) -> list[list[Any]]:
        return [[each.to(torch.device("cuda", index)) for each in tensors] for index in devices]

    torch._C._broadcast_coalesced = broadcast
    torch.cuda.nccl.is_available = lambda _tensors: False


def _replace_guarded(namespace: str) -> None:
    with guarded("torch"):
        _replace(namespace, [])


def _replace(namespace: str, composites: list[str]) -> None:
    library = torch._C._dispatch_library("IMPL", namespace, "", __file__, 0)
    _libraries.append(library)
    prefix = f"{namespace}::"
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    kernels = [
        (name, "CUDA", detours.choose(name) or operators.Operator(name).run)
        for name in {*names, *composites}
        if name.startswith(prefix) and not _LEFT_ALONE.fullmatch(name)
    ]
    kernels += detours.others() if namespace == "aten" else []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        for name, key, kernel in kernels:
            library.impl(name.removeprefix(prefix), key, kernel, False)


def _hide_from_dynamo() -> None:
    """After a graph break it would compile the kernels' own frames."""
    with guarded("torch"):
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in (operators.Operator.run, computation.replay, *detours.ENTRIES):
            frames.set_code_exec_strategy(function.__code__, skip)

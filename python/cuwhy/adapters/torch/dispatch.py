"""Puts Python functions in place of PyTorch's CUDA kernels, and calls the originals."""

from __future__ import annotations

import functools
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch

from cuwhy import core
from cuwhy.adapters.support import guarded, wrap
from cuwhy.imports import when_imported

Kernel = Callable[..., Any]

_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
# These launch nothing.
_IDLE = re.compile(
    r"aten::(empty|empty_strided|resize_|set_|view(_as_\w+)?|as_strided|unfold|_reshape_alias"
    r"|is_set_to|record_stream|_local_scalar_dense|_efficientzerotensor|_fused_sdp_choice"
    r"|_use_miopen_ctc_loss|_nested_view_from_buffer|_nested_compute_contiguous_strides_offsets"
    r"|_make_per_\w+_quantized_tensor|_embedding_bag_backward)(\..*)?"
)
# These have one kernel for all devices, which launches without going through the dispatcher, or
# which loses what a finding should say.
_COMPOSITES = ("copy_", "convolution", "_convolution", "embedding", "ldexp.Tensor", "ldexp_")
_libraries: list[Any] = []  # Their registrations last as long as they do.


class _Thread(threading.local):
    # PyTorch then stores its generators' states for a graph's kernels, on whichever stream is
    # current. That is no part of the program's order.
    is_in_graph_call = False


thread = _Thread()


def note_graph_calls() -> None:
    def call(original: Callable[..., None], *args: Any, **keywords: Any) -> None:
        thread.is_in_graph_call = True
        try:
            original(*args, **keywords)
        finally:
            thread.is_in_graph_call = False

    for method in ("capture_begin", "replay"):
        wrap(torch.cuda.CUDAGraph, method)(call)


def is_possible(purpose: str) -> bool:
    if not hasattr(torch.library, "get_kernel"):
        reason = f"{purpose} only from PyTorch 2.9 on"
        core.step_aside(f"PyTorch {torch.__version__}", reason, "upgrade PyTorch")
    return hasattr(torch.library, "get_kernel")


def operators(namespace: str) -> list[str]:
    """The overloads that launch kernels on dense tensors."""
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    every = {*names, *(f"aten::{name}" for name in _COMPOSITES)}
    return [
        name for name in every if name.startswith(f"{namespace}::") and not _IDLE.fullmatch(name)
    ]


def original(name: str) -> Kernel:
    """PyTorch's own CUDA kernel. Get it before it is replaced."""
    kernel = torch._C._dispatch_get_computed_kernel_for_dispatch_key(
        name, torch._C.DispatchKey.CUDA
    )
    return functools.partial(kernel.call_boxed, _KEYS)


def replace(namespace: str, kernels: Iterable[tuple[str, str, Kernel]]) -> None:
    """Each comes with its overload's name and its dispatch key."""
    library = torch._C._dispatch_library("IMPL", namespace, "", __file__, 0)
    _libraries.append(library)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        for name, key, kernel in list(kernels):
            library.impl(name.partition("::")[2], key, kernel, False)


def hide_from_dynamo(*functions: Any) -> None:
    """After a graph break it would compile these, and what they call."""

    def hide(_module: Any) -> None:
        with guarded("torch"):
            frames = torch._C._dynamo.eval_frame
            skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
            for function in functions:
                frames.set_code_exec_strategy(function.__code__, skip)

    when_imported("torch._dynamo", hide)

"""The caching allocator's blocks, and what autograd holds when it runs out."""

from __future__ import annotations

import array
import gc
import os
import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from cuwhy import core, sources
from cuwhy.adapters.support import guarded
from cuwhy.adapters.torch import dispatch, interface


def install() -> None:
    # With another back end, the driver sees each tensor's memory.
    if torch.cuda.get_allocator_backend() != "native" or torch.__version__ < "2.9":
        return
    library = os.path.join(os.path.dirname(torch.__file__), "lib", "libc10_cuda.so")
    if interface.attach_allocator(os.fsencode(library), _pending_call):
        dispatch.hide_from_dynamo(_follow_now)
        torch._C._cuda_attach_out_of_memory_observer(_explain)
        if core.is_virtual() or interface.checks() & interface.CHECK_RACE:
            interface.follow_allocator()


def _follow_now(_unused: object = None) -> int:
    with guarded("torch"):
        words = array.array("q")
        for segment in torch.cuda.memory_snapshot() if interface.follow_allocator() else ():
            for block in () if any(segment["segment_pool_id"]) else segment["blocks"]:
                is_idle = block["state"] == "inactive"
                words.extend((block["address"], 0 if is_idle else block["requested_size"]))
        interface.add_blocks(*words.buffer_info())
    return 0


_pending_call = interface.PendingCall(_follow_now)


def _explain(device: int, segment_size: int, limit: int, _free: int) -> None:
    with guarded("torch"), torch._C.DisableTorchFunction():
        _follow_now()
        tensors = [each for each in gc.get_objects() if issubclass(type(each), torch.Tensor)]
        nodes = _reachable([tensor.grad_fn for tensor in tensors])
        saved = array.array("q", {address for node in nodes for address in _saved_blocks(node)})
        passes = _passes(nodes)
        keeper = _keeper(passes) if passes > 1 else None
        interface.allocator_exhausted(
            device, segment_size, limit, *saved.buffer_info(), passes, keeper and keeper.encode()
        )


def _reachable(roots: list[Any]) -> set[Any]:
    nodes: set[Any] = set()
    while roots:
        if (node := roots.pop()) is not None and node not in nodes:
            nodes.add(node)
            roots += [earlier for earlier, _ in node.next_functions]
    return nodes


def _saved_blocks(node: Any) -> Iterator[int]:
    """The raw form runs none of the hooks that would recompute or fetch a tensor."""
    for name in dir(node):
        try:
            saved = getattr(node, name) if name.startswith("_raw_saved_") else ()
            for each in saved if isinstance(saved, tuple) else (saved,):
                if isinstance(each.data, torch.Tensor) and each.data.is_cuda:
                    yield each.data.untyped_storage().data_ptr()
        except (RuntimeError, AttributeError):
            continue  # It has been freed, or has no storage.


def _passes(nodes: set[Any]) -> int:
    """How often the graphs use a typical parameter; one that is tied or shared does not count."""
    inputs = (earlier for node in nodes for earlier, _ in node.next_functions)
    uses = sorted(Counter(each for each in inputs if hasattr(each, "variable")).values())
    return uses[len(uses) // 2] if uses else 0


def _keeper(passes: int) -> str | None:
    """The nearest variable of the user's that reaches about all those passes."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if sources.is_users(frame.f_code.co_filename):
            for name, value in list(frame.f_locals.items()):
                held = value if type(value) in (list, tuple) else [value]
                roots = [each.grad_fn for each in held if issubclass(type(each), torch.Tensor)]
                if _passes(_reachable(roots)) >= max(2, passes - 2):
                    return str(name)
        frame = frame.f_back
    return None

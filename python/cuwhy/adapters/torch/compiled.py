"""The user's lines behind the code that Inductor writes.

Before each launch, that code has a comment which names nodes of Dynamo's graph:

    # Topologically Sorted Source Nodes: [embedding, mul], Original ATen: [aten.embedding, aten.mul]
    stream0 = get_raw_stream(0)
    triton_poi_fused_embedding_mul_0.run(arg0_1, arg1_1, buf0, 128, stream=stream0)

Dynamo traces anew in each process, so its graph has today's lines even where the code is cached.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from cuwhy import sources
from cuwhy.adapters.support import guarded, wrap
from cuwhy.adapters.torch import interface
from cuwhy.imports import when_imported

_NODES = re.compile(r"\s+# Topologically Sorted Source Nodes: \[([^]]*)\]")
_WORK = re.compile(r"\.run\(|extern_kernels\.|torch\.ops\.|aten\.")
_FRAME = re.compile(r'File "(.*)", line (\d+), in (\S+)')
_TORCH = os.path.dirname(torch.__file__) + os.sep


class _Origin(NamedTuple):
    file: str
    line: int
    function: str
    limits: set[int]  # The sizes of what it indexes.


class _Thread(threading.local):
    origins: dict[str, _Origin] | None = None  # Of the graph that is being compiled.


_thread = _Thread()


def install() -> None:
    when_imported("torch._dynamo.output_graph", _watch_graphs)
    when_imported("torch._inductor.codecache", _watch_loads)


def _watch_graphs(module: Any) -> None:
    with guarded("torch"):

        @wrap(module.OutputGraph, "call_user_compiler")
        def compile_graph(original: Callable[..., Any], owner: Any, graph: Any, *rest: Any) -> Any:
            outer = _thread.origins
            with guarded("torch"):
                _thread.origins = dict(_origins(graph.graph.nodes))
            try:
                return original(owner, graph, *rest)
            finally:
                _thread.origins = outer


def _origins(nodes: Any) -> Iterator[tuple[str, _Origin]]:
    for node in nodes:
        frames = _FRAME.findall(node.meta.get("stack_trace") or "")
        outside = [each for each in frames if not each[0].startswith(_TORCH)]
        if chosen := [each for each in outside if sources.is_users(each[0])] or outside:
            file, line, function = chosen[-1]
            yield node.name, _Origin(file, int(line), function, _limits(node))


def _limits(node: Any) -> set[int]:
    """An operation that has a tensor of integers beside another tensor may index that one."""
    examples = [each.meta.get("example_value") for each in node.all_input_nodes]
    tensors = [each for each in examples if isinstance(each, torch.Tensor)]
    indices = [each for each in tensors if each.dtype in (torch.int32, torch.int64)]
    if not indices or len(tensors) < 2:
        return set()
    targets = [each for each in tensors if not any(each is one for one in indices)] or tensors[:1]
    sizes = (size for each in targets for size in each.shape)
    # A symbolic size's hint leaves it symbolic, which int() would not.
    return {size if type(size) is int else size.node.hint or -1 for size in sizes} - {0}


def _watch_loads(module: Any) -> None:
    with guarded("torch"):
        load = module.PyCodeCache.load_by_key_path.__func__

        def load_and_describe(cache: Any, key: str, path: str, *args: Any, **keywords: Any) -> Any:
            if _thread.origins:
                with guarded("torch"):
                    _describe(path, _thread.origins)
            return load(cache, key, path, *args, **keywords)

        module.PyCodeCache.load_by_key_path = classmethod(load_and_describe)


def _describe(path: str, origins: dict[str, _Origin]) -> None:
    """The allocations before a launch are for its results."""
    found: list[_Origin] = []
    allocations: list[int] = []
    for number, text in enumerate(Path(path).read_text(errors="replace").split("\n"), 1):
        if comment := _NODES.match(text):
            found = [origins[name] for name in comment[1].split(", ") if name in origins]
        elif "empty_strided_cuda(" in text:
            allocations.append(number)
        elif _WORK.search(text) and not text.lstrip().startswith("#"):
            for each in allocations if found else ():
                _tell(path, each, found[-1], 0)
            for origin in found[:1]:
                _tell(path, number, origin, 0)
            for origin, limit in ((each, limit) for each in found for limit in each.limits):
                _tell(path, number, origin, limit)
            found, allocations = [], []


def _tell(path: str, number: int, origin: _Origin, limit: int) -> None:
    own = os.fsencode(origin.file), origin.line, origin.function.encode()
    interface.compiled_line(os.fsencode(path), number, *own, limit)

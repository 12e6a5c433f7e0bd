"""Computes one call of an operator, now or at each launch of a graph."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from cuwhy.adapters.torch import calls, gaps, host_views, interface, schemas
from cuwhy.adapters.torch.interface import WRITES
from cuwhy.adapters.torch.kernels import Kernel, flatten, like


class Job:
    """All that it takes to compute one call. It refers to no tensor on the device."""

    __slots__ = (
        "arguments",
        "device",
        "generator",
        "kernel",
        "layouts",
        "outputs",
        "places",
        "sources",
        "token",
        "words",
    )

    def __init__(
        self,
        kernel: Kernel,
        call: calls.Call,
        given: dict[str, Any],
        sources: list[tuple[str, int | None]],
        outputs: list[Any],
        device: int,
        allocates_later: bool,
    ) -> None:
        self.kernel, self.sources, self.device, self.places = kernel, sources, device, call.places
        self.layouts = [host_views.layout_of(each) for each in call.operands]
        self.words, self.token = call.words, 0
        # A result on the device is given by its index among the operands.
        index = itertools.count(len(sources))
        self.outputs = [
            next(index) if each is not None and each.is_cuda else each for each in outputs
        ]
        self.arguments = arguments = given.copy()
        for name, position in sources:
            if position is None:
                arguments[name] = None
            else:
                if arguments[name] is given[name]:
                    arguments[name] = given[name].copy()
                arguments[name][position] = None
        for name in kernel.signature.outs:
            arguments[name] = like(given[name], "meta")
        if "device" in arguments:
            arguments["device"] = torch.device("cpu")
        if kernel.is_random:
            self.generator = given.get("generator") or torch.cuda.default_generators[device]
            if allocates_later:
                self.generator.set_offset(self.generator.get_offset() + 4)

    def _bind(self, views: Sequence[Any], makes_outs: bool = True) -> dict[str, Any]:
        arguments = self.arguments.copy()
        for (name, position), view in zip(self.sources, views, strict=False):
            if position is None:
                arguments[name] = view
            else:
                if arguments[name] is self.arguments[name]:
                    arguments[name] = arguments[name].copy()
                arguments[name][position] = view
        for name in self.kernel.signature.outs if makes_outs else ():
            arguments[name] = like(arguments[name], "cpu")
        return arguments

    def compute(self, words: Any, step: int) -> Any:
        """`words` has the operands' host addresses. Gives the CPU kernel's results."""
        kernel = self.kernel
        views = [
            host_views.view(words[place], layout)
            for place, layout in zip(self.places, self.layouts, strict=True)
        ]
        target = views[-1] if kernel.into and self.outputs else None
        arguments = self._bind(views, target is None)
        if kernel.is_random:
            state = (self.generator.initial_seed(), self.generator.get_offset(), self.token)
            arguments["generator"] = torch.Generator("cpu").manual_seed(hash(state) % (1 << 32))
        values = kernel.call(arguments, target)
        if self.outputs:
            for output, value in zip(self.outputs, flatten(values), strict=True):
                if output is not None:
                    kernel.fill(views[output] if type(output) is int else output, value)
        if step == interface.COMPUTE_WITH_GAPS:
            self._follow_gaps(views)
        return values

    def _follow_gaps(self, views: list[Any]) -> None:
        """Runs the operator again, on flags that are 1 for each unwritten element."""
        addresses = [self.words[place] for place in self.places]
        copied = schemas.COPIED.get(self.kernel.signature.stem, ())
        flags: list[Any] = [None] * len(views)
        if copied and gaps.are_small(self.layouts) and "reduce" not in self.arguments:
            for i, (name, _) in enumerate(self.sources):
                flags[i] = gaps.read(addresses[i], self.layouts[i]) if name in copied else views[i]
            pairs = zip(self.sources, flags, strict=False)
            moved = [each for (name, _), each in pairs if name in copied]
            results = flatten(gaps.move(self.kernel.signature, self._bind(flags), copied, moved))
            for output, result in zip(self.outputs, results, strict=False):
                flags[output] = result
        for i, place in enumerate(self.places):
            if self.words[place - 1] & WRITES:
                gaps.write(addresses[i], self.layouts[i], flags[i])

    def deliver(self, values: Any, outputs: list[Any]) -> None:
        """Fills results that were allocated only once their values were known."""
        pairs = [pair for pair in zip(outputs, flatten(values), strict=True) if pair[0] is not None]
        if not pairs:
            return
        call = calls.Call(self.kernel.signature)
        call.words[interface.FLAGS_WORD] |= interface.CONTINUED
        call.add_results(output for output, _ in pairs)
        step, words = call.submit(self.device, None)
        for place, (output, value) in zip(call.places, pairs, strict=True):
            if step == interface.COMPUTE:
                self.kernel.fill(host_views.view(words[place], host_views.layout_of(output)), value)


# ---- Graphs ----

_captured: dict[int, Job] = {}
_tokens = itertools.count(1)


def keep_for_graph(job: Job) -> int:
    while dropped := interface.take_dropped_token():
        del _captured[dropped]
    job.token = next(_tokens)
    _captured[job.token] = job
    return job.token


def replay(words: Any, step: int) -> bool:
    job = _captured[words[interface.TOKEN_WORD]]
    try:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            job.compute(words, step)
    except BaseException as error:  # Nothing can pass through the caller, which is C.
        job.kernel.refuse(f"in a graph, its CPU kernel raised {error!r}")
        return False
    return True


_replay_from_c = interface.Replay(replay)


def install() -> None:
    interface.set_replay(_replay_from_c)

"""PyTorch's operators on a card. Their own kernels run, and the core is told of each beforehand:
of those that assert on values, or under the race or numbers check of all."""

from __future__ import annotations

import os
import re
import threading
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from cuwhy.adapters.support import report_failure
from cuwhy.adapters.torch import calls, dispatch, guards, interface, numbers, schemas

# Other operators give these a number as a tensor on the device, which cannot pass through Python.
_UNREACHABLE = re.compile(r"aten::(pow\.Tensor_Tensor|searchsorted\.Tensor|bucketize\.Tensor)\w*")
_QUICK = (
    ("aten::embedding",),
    ("aten::index_select", "aten::gather.out"),  # The first may call the second.
    ("aten::nll_loss_forward", "aten::nll_loss_forward.output"),
)
_NUMBERS = (int, float, bool, complex)


class _Thread(threading.local):
    is_inside = False
    pending: Any = None


_thread = _Thread()
_carrier = torch.library.Library("prims", "FRAGMENT")


def install() -> None:
    follows_all = bool(interface.checks() & interface.CHECK_RACE) or numbers.is_on
    if not dispatch.is_possible("its operators' values are checked"):
        return
    taken = [] if follows_all else _guard_quickly()
    chosen = [
        name
        for name in dispatch.operators("aten")
        if (follows_all and not _UNREACHABLE.fullmatch(name)) or _is_guarded(name)
        if name not in taken
    ]
    dispatch.replace("aten", ((name, "CUDA", _Operator(name, follows_all).run) for name in chosen))
    dispatch.hide_from_dynamo(_Operator.run, _run_pending)
    if follows_all:
        dispatch.note_graph_calls()
    _carrier.define("_cuwhy_call() -> ()")
    _carrier.impl("_cuwhy_call", _run_pending, "CompositeExplicitAutograd")


def _guard_quickly() -> list[str]:
    """Gives the overloads that the core now guards by itself."""
    library = os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cuda.so")
    names = [interface.name_number(schemas.title(schemas.find(each[0]))) for each in _QUICK]
    count = interface.guard_quickly(os.fsencode(library), *names)
    return [name for overloads in _QUICK[:count] for name in overloads]


def _is_guarded(name: str) -> bool:
    return name.removeprefix("aten::").partition(".")[0].removesuffix("_") in guards.RULES


def _run_pending() -> None:
    kernel, given = _thread.pending
    _thread.pending = kernel(**given)


def _call_with_numbers(kernel: dispatch.Kernel, given: dict[str, Any]) -> Any:
    """A number becomes the tensor that it was only inside a call of a `prims` operator."""
    _thread.pending = kernel, given
    try:
        torch.ops.prims._cuwhy_call.default._op()
        return _thread.pending
    finally:
        _thread.pending = None


class _Operator:
    def __init__(self, name: str, follows_results: bool) -> None:
        self._name, self._follows_results = name, follows_results
        self._original = dispatch.original(name)
        self._signature: calls.Signature | None = None

    def run(self, *args: Any, **keywords: Any) -> Any:
        signature = self._signature
        if signature is None:
            signature = self._signature = calls.Signature(schemas.find(self._name))
        given = dict(zip(signature.names, args, strict=False), **keywords)
        if _thread.is_inside or dispatch.thread.is_in_graph_call:
            return self._call(signature, given)
        _thread.is_inside = True
        try:
            with torch._C.DisableTorchFunction():
                is_told = self._tell_inputs(signature, given)
                results = self._call(signature, given)
                if is_told and self._follows_results:
                    self._tell_results(signature, given, results)
                if is_told and numbers.is_on:
                    numbers.note_done(signature.number_flags, given)
            return results
        finally:
            _thread.is_inside = False

    def _call(self, signature: calls.Signature, given: dict[str, Any]) -> Any:
        for name, _ in signature.inputs:
            if type(given.get(name)) in _NUMBERS:
                return _call_with_numbers(self._original, given)
        return self._original(**given)

    def _tell_inputs(self, signature: calls.Signature, given: dict[str, Any]) -> bool:
        """False for a copy between devices or with the host, which the driver sees as such."""
        if signature.stem == "copy" and given["self"].device != getattr(given["src"], "device", 0):
            return False
        if signature.guards:
            guards.move_indices(given)
        try:
            call = calls.Call(signature)
            call.add_inputs(given)
            if call.operands:
                call.submit(call.operands[0].get_device(), given)
        except (IndexError, RuntimeError):
            return False  # The arguments make no sense, and the operator will say so.
        except Exception as error:
            report_failure("torch", error)
        return True

    def _tell_results(
        self, signature: calls.Signature, given: dict[str, Any], results: Any
    ) -> None:
        made = [
            each
            for each in tree_leaves([given[name] for name in signature.outs] or results)
            if isinstance(each, torch.Tensor) and each.is_cuda and each.layout is torch.strided
        ]
        if made and (signature.outs or not signature.returns_arguments):
            call = calls.Call(signature)
            call.words[interface.FLAGS_WORD] |= interface.CONTINUED
            call.add_results(each for each in made if not each.is_nested)
            call.submit(made[0].get_device(), None)

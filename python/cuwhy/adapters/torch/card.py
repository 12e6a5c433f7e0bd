"""PyTorch's operators on a card. Their own kernels run, and the core is told of each beforehand:
of those that assert on values, or under the race or numbers check of all."""

from __future__ import annotations

import array
import os
import re
import threading
from collections.abc import Callable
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
_LIBRARY = os.fsencode(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cuda.so"))
# These may give a nested tensor, which the core cannot tell from a plain one.
_NESTING = re.compile(r"\w*(nested|jagged)\w*")

_current_node = torch._C._current_autograd_node
_next_node_number = torch._C._autograd._get_sequence_nr
_Tellers = tuple[Callable[..., int | None], Callable[..., bool | None]]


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
    tellers = _make_tellers() if follows_all else None
    kernels = ((name, "CUDA", _Operator(name, follows_all, tellers).run) for name in chosen)
    dispatch.replace("aten", kernels)
    dispatch.hide_from_dynamo(_Operator.run, _run_pending)
    if follows_all:
        dispatch.note_graph_calls()
    _carrier.define("_cuwhy_call() -> ()")
    _carrier.impl("_cuwhy_call", _run_pending, "CompositeExplicitAutograd")


def _guard_quickly() -> list[str]:
    """Gives the overloads that the core now guards by itself."""
    names = [interface.name_number(schemas.title(schemas.find(each[0]))) for each in _QUICK]
    count = interface.guard_quickly(_LIBRARY, *names)
    return [name for overloads in _QUICK[:count] for name in overloads]


def _make_tellers() -> _Tellers | None:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        sample = torch.empty_strided((2, 3), (1, 2), dtype=torch.float32, device="cpu")
        plain = (torch.Tensor, torch.nn.Parameter)
        tellers: _Tellers | None = interface.make_tellers(_LIBRARY, plain, sample)
    return tellers


def _is_guarded(name: str) -> bool:
    return name.removeprefix("aten::").partition(".")[0].removesuffix("_") in guards.RULES


def _run_pending() -> None:
    kernel, args, keywords = _thread.pending
    _thread.pending = kernel(*args, **keywords)


def _call_with_numbers(kernel: dispatch.Kernel, args: Any, keywords: dict[str, Any]) -> Any:
    """A number becomes the tensor that it was only inside a call of a `prims` operator."""
    _thread.pending = kernel, args, keywords
    try:
        torch.ops.prims._cuwhy_call.default._op()
        return _thread.pending
    finally:
        _thread.pending = None


class _Operator:
    def __init__(self, name: str, follows_results: bool, tellers: _Tellers | None) -> None:
        self._name, self._follows_results, self._tellers = name, follows_results, tellers
        self._original = dispatch.original(name)
        self._signature: calls.Signature | None = None

    def _prepare(self) -> calls.Signature:
        signature = calls.Signature(schemas.find(self._name))
        if signature.guards or _NESTING.fullmatch(signature.stem):
            self._tellers = None
        form = (signature.number, signature.flags, signature.result_head, signature.stem == "copy")
        self._form = array.array("q", form).tobytes()
        self._keyword_heads = dict(signature.inputs)
        self._heads = tuple(self._keyword_heads.get(name, 0) for name in signature.names)
        self._signature = signature
        return signature

    def run(self, *args: Any, **keywords: Any) -> Any:
        signature, thread = self._signature or self._prepare(), _thread
        if thread.is_inside or dispatch.thread.is_in_graph_call:
            return self._call(signature, dict(zip(signature.names, args, strict=False), **keywords))
        thread.is_inside = True
        try:
            with torch._C.DisableTorchFunction():
                if self._tellers:
                    return self._run_quickly(signature, self._tellers, args, keywords)
                return self._run(signature, args, keywords)
        finally:
            thread.is_inside = False

    def _run_quickly(
        self, signature: calls.Signature, tellers: _Tellers, args: Any, keywords: dict[str, Any]
    ) -> Any:
        """The core reads the tensors itself, wherever they are plain."""
        node = _current_node()
        records = _next_node_number() - 1 if torch.is_grad_enabled() else -1
        backward = -1 if node is None else node._sequence_nr() % (1 << 63)
        given = tellers[0](
            self._form, self._heads, self._keyword_heads, args, keywords, records, backward
        )
        if given is None:
            return self._run(signature, args, keywords)
        if given & interface.GIVEN_NUMBERS:
            results = _call_with_numbers(self._original, args, keywords)
        else:
            results = self._original(*args, **keywords)
        made = signature.made(keywords, results)
        if not tellers[1](self._form, made, given | signature.number_flags, backward):
            self._tell_results(signature, made)
            interface.operator_done(given | signature.number_flags)
        return results

    def _run(self, signature: calls.Signature, args: Any, keywords: dict[str, Any]) -> Any:
        given = dict(zip(signature.names, args, strict=False), **keywords)
        is_told = self._tell_inputs(signature, given)
        results = self._call(signature, given)
        if is_told and self._follows_results:
            self._tell_results(signature, signature.made(given, results))
        if is_told and numbers.is_on:
            numbers.note_done(signature.number_flags, given)
        return results

    def _call(self, signature: calls.Signature, given: dict[str, Any]) -> Any:
        for name, _ in signature.inputs:
            if type(given.get(name)) in _NUMBERS:
                return _call_with_numbers(self._original, (), given)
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

    def _tell_results(self, signature: calls.Signature, results: Any) -> None:
        made = [
            each
            for each in tree_leaves(results)
            if isinstance(each, torch.Tensor) and each.is_cuda and each.layout is torch.strided
        ]
        if made:
            call = calls.Call(signature)
            call.words[interface.FLAGS_WORD] |= interface.CONTINUED
            call.add_results(each for each in made if not each.is_nested)
            call.submit(made[0].get_device(), None)

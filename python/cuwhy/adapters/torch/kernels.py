"""How an overload is computed on the CPU, and how its results become tensors on the device."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch

from cuwhy.adapters.torch import calls, interface, schemas, stand_ins
from cuwhy.adapters.torch.interface import WRITES

_Tensor = torch.Tensor
_is_autocast_enabled = torch.is_autocast_enabled
_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.chalf: torch.cfloat}
# A card adds these up in float32, which is also far quicker on a CPU.
_WIDENED = re.compile(
    rf"{schemas.PRODUCTS.pattern}|_fft_\w+"
    r"|\w*(batch|layer|group|rms)_norm\w*|_scaled_dot_product\w+|_thnn_\w+|cudnn_grid\w+"
    r"|grid_sampler\w+|_weight_norm\w+"
)
# Like elementwise operators, these give one shape on both devices, so no result is ever resized.
_SHAPED_ALIKE = re.compile(r"mm|bmm|addmm|baddbmm|sum|mean|cat|index_select|gather")
# Some of their results stay in float32.
_MIXED = re.compile(r"\w*_norm\w*|_scaled_dot_product\w+|_\w*softmax\w*|_ctc_loss")


class Kernel:
    """How an overload is computed, and where its results go."""

    def __init__(self, signature: calls.Signature) -> None:
        overload, schema = signature.overload, signature.overload._schema
        self.signature = signature
        self._widens = bool(_WIDENED.fullmatch(signature.stem))
        self._mixes_types = bool(_MIXED.fullmatch(signature.stem))
        self._may_widen = not schemas.SOLVERS.fullmatch(signature.stem)
        self.has_own_layout = signature.stem in stand_ins.LAID_OUT_BY_SHAPE_KERNELS
        self.is_random = "generator" in signature.names or signature.stem in stand_ins.RANDOM
        self._changed = [name for name, head in signature.inputs if head & WRITES]
        self._return_count = len(schema.returns)
        self._in_place = [each.name for each in schema.arguments if schemas.is_written(each)]
        self.into: tuple[Callable[..., Any], str] | None = None
        self.function: Callable[..., Any] | None = stand_ins.find(signature)
        has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key(overload.name(), "CPU")
        if self.function is None and has_kernel:
            self.function = overload._op
            self.into = _out_form(signature)

    def refuse(self, reason: str) -> None:
        interface.unsupported(self.signature.title.encode(), reason.encode(errors="replace"))

    def call(self, arguments: dict[str, Any], target: Any = None) -> Any:
        """Gives the results, or what was passed for `out`. With `into`, one may go to a target."""
        function = self.function
        if self.into and target is not None:
            function, name = self.into
            arguments[name] = target
        if function is None:
            self.refuse("PyTorch has no CPU kernel for it")
            raise NotImplementedError(f"cuwhy's virtual GPU cannot run {self.signature.title}")
        try:
            if self._widens:
                return self._call_widened(function, arguments)
            return self._call(function, arguments)
        except RuntimeError:
            if self._may_widen and not self._widens and _narrow_type(arguments):
                return self._call_widened(function, arguments)
            raise

    def _call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        if _is_autocast_enabled("cpu"):
            with torch._C._DisableAutocast():
                results = function(**arguments)
        else:
            results = function(**arguments)
        outs = self.signature.outs
        return [arguments[name] for name in outs] if outs and results is None else results

    def _call_widened(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        narrow = _narrow_type(arguments)
        if not narrow:
            return self._call(function, arguments)
        wide = {name: _converted(value, _WIDER) for name, value in arguments.items()}
        results = self._call(function, wide)
        for name in self._changed:
            changed = flatten(arguments.get(name)), flatten(wide.get(name))
            for original, copy in zip(*changed, strict=True):
                if original is not copy:
                    original.copy_(copy)
        if "out_dtype" in arguments:
            return results.to(arguments["out_dtype"])
        if self._mixes_types:
            return _narrow_first(results, narrow, self.signature.stem)
        return _converted(results, {torch.float32: narrow, torch.cfloat: torch.chalf})

    def fill(self, view: Any, value: Any) -> None:
        """Some results only serve the backward pass, and one device leaves them empty."""
        if value is None or value is view:
            return
        if value.shape == view.shape:
            view.copy_(value)
        elif value.numel() == view.numel():
            view.copy_(value.reshape(view.shape))
        elif value.numel() and view.numel():
            self.refuse(f"a result has shape {tuple(view.shape)} on a card, and not on the CPU")
            raise NotImplementedError(f"cuwhy's virtual GPU cannot run {self.signature.title}")

    def outputs(self, results: Any, given: dict[str, Any]) -> list[Any]:
        """The results in a row, but for arguments that are changed in place."""
        if self.signature.outs:
            results = [given[name] for name in self.signature.outs]
        elif self.signature.returns_arguments:
            return []
        return [results] if type(results) is _Tensor else flatten(results)

    def allocate(self, models: Any, given: dict[str, Any], device: Any) -> Any:
        """What the operator returns, with tensors on the device that are shaped as the models."""
        outs = self.signature.outs
        if outs:
            for out, model in zip(self.outputs(None, given), flatten(models), strict=True):
                if out.shape != model.shape:
                    out.resize_(model.shape).as_strided_(model.shape, _dense(model).stride())
        if self.signature.returns_arguments:
            returned = [given[name] for name in outs or self._in_place][: self._return_count]
            return returned[0] if len(returned) == 1 else tuple(returned)
        return None if outs else like(models, device)


def _out_form(signature: calls.Signature) -> tuple[Callable[..., Any], str] | None:
    """The overload that writes the result in place, which saves a copy; and its last argument."""
    if not (signature.flags & interface.ELEMENTWISE or _SHAPED_ALIKE.fullmatch(signature.stem)):
        return None
    packet = signature.overload.overloadpacket

    def inputs(overload: Any) -> list[tuple[str, str]]:
        return [
            (each.name, str(each.type)) for each in overload._schema.arguments if not each.is_out
        ]

    for other in (getattr(packet, name) for name in packet.overloads()):
        outs = [each.name for each in other._schema.arguments if each.is_out]
        if (
            len(outs) == len(other._schema.returns) == 1
            and inputs(other) == inputs(signature.overload)
            and torch._C._dispatch_has_kernel_for_dispatch_key(other.name(), "CPU")
        ):
            return other._op, outs[0]
    return None


def product_shape(given: dict[str, Any]) -> tuple[int, ...] | None:
    """For mm, bmm and their forms that add, unless the ranks are wrong."""
    left = given.get("mat1", given.get("batch1", given["self"]))
    right = given["mat2" if "mat2" in given else "batch2"]
    return (*left.shape[:-1], right.size(-1)) if left.dim() == right.dim() >= 2 else None


def flatten(results: Any) -> list[Any]:
    leaves: list[Any] = []
    for each in results if type(results) in (tuple, list) else (results,):
        if isinstance(each, _Tensor):
            leaves.append(each)
        else:
            leaves += flatten(each) if type(each) in (tuple, list) else (None,)
    return leaves


def _dense(model: Any) -> Any:
    return torch.empty_like(model, device="meta")


def like(model: Any, device: Any) -> Any:
    if type(model) in (tuple, list):
        return type(model)(like(each, device) for each in model)
    return torch.empty_like(model, device=device) if isinstance(model, _Tensor) else model


def _narrow_type(arguments: dict[str, Any]) -> Any:
    """Of the first tensor that has 16-bit numbers, or None."""
    for value in arguments.values():
        for each in value if type(value) is list else (value,):
            if isinstance(each, _Tensor) and each.dtype in _WIDER:
                return torch.float16 if each.is_complex() else each.dtype
    return None


def _narrow_first(results: Any, narrow: Any, operator: str) -> Any:
    """Batch norm's output is as narrow as its input, and its statistics are not."""
    if "batch_norm" not in operator or results[0] is None:
        return results
    return results[0].to(narrow), *results[1:]


def _converted(value: Any, types: dict[Any, Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_converted(each, types) for each in value)
    if isinstance(value, _Tensor):
        return value.to(types[value.dtype]) if value.dtype in types else value
    return types.get(value, value) if isinstance(value, torch.dtype) else value

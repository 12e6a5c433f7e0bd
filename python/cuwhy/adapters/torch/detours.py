"""Operators that reach their result on the virtual GPU by way of other operators."""

from __future__ import annotations

import ctypes
import functools
import re
import threading
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from cuwhy import core
from cuwhy.adapters.torch import dispatch, operators, schemas
from cuwhy.adapters.torch.dispatch import Kernel

_LARGE = 32 << 20
_RECURRENT = [
    f"aten::{cell}.{form}"
    for cell in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    for form in ("input", "data")
]
_SPARSE = re.compile(
    r"add_?|mul_?|_coalesce|\w*(mm|mv)_?|_sparse_(\w*softmax\w*|mask\w+|sum\w+|csr\w+|sparse\w+)"
    r"|_to_dense|_to_sparse\w*|sparse_mask|index_select|triangular_solve|_spsolve"
)
# By dispatch key, the operators whose kernels work on several tensors that make up one.
_THROUGH_HOST = {
    "CUDA": re.compile(r"_to_sparse(_..[rc])?|_nested_(from_padded|tensor_from_mask)|sspaddmm"),
    "SparseCUDA": _SPARSE,
    "SparseCsrCUDA": _SPARSE,
    "NestedTensorCUDA": re.compile(
        r"_native_multi_head_attention|_transformer_encoder_layer_fwd|to_padded_tensor|bmm|matmul"
    ),
}
_fill_bytes = core.declare(
    "cuMemsetD8Async",
    ctypes.c_int,
    ctypes.c_uint64,
    ctypes.c_ubyte,
    ctypes.c_size_t,
    ctypes.c_void_p,
)
_cudnn_switch = threading.RLock()


def _copy(
    operator: operators.Operator, target: Any, source: Any, non_blocking: bool = False
) -> Any:
    """PyTorch's own code serves wherever it copies bytes and launches nothing."""
    with torch._C.DisableTorchFunction():
        if type(source) in (int, float, bool, complex):
            return target.fill_(source)
        if not (target.is_cuda and source.is_cuda) or source._is_zerotensor():
            return operator.on_card(target, source, non_blocking)
        if target.get_device() == source.get_device():
            return operator.run(target, source)
        staged = torch.empty(target.shape, dtype=target.dtype, device=source.device).copy_(source)
        if target.is_contiguous() and not (target.is_conj() or target.is_neg()):
            return operator.on_card(target, staged, non_blocking)
        return target.copy_(staged.to(target.device, non_blocking=non_blocking))


def _zero(operator: operators.Operator, tensor: Any, value: Any = 0) -> Any:
    """The virtual GPU clears a large range without touching its pages."""
    if dispatch.thread.is_in_graph_call:
        return tensor
    with torch._C.DisableTorchFunction():
        is_large = tensor.nbytes >= _LARGE and tensor.is_contiguous()
        if is_large and repr(value) in ("0", "0.0", "False"):
            with torch.cuda.device(tensor.device):
                stream = torch.cuda.current_stream().cuda_stream
                if _fill_bytes(tensor.data_ptr(), 0, tensor.nbytes, stream) == 0:
                    return tensor
    return operator.run(tensor, value)


def _convolution(operator: operators.Operator, *args: Any) -> Any:
    """TorchScript's tracer records what this operator calls, and not the operator."""
    return (operator.on_card if torch._C._is_tracing() else operator.run)(*args)


def _without_cudnn(name: str, *args: Any) -> Any:
    """PyTorch then runs a recurrent layer a cell at a time."""
    with _cudnn_switch:
        was_enabled = torch._C._get_cudnn_enabled()
        torch._C._set_cudnn_enabled(False)
        try:
            return schemas.find(name)._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args)
        finally:
            torch._C._set_cudnn_enabled(was_enabled)


def _through_host(name: str, *args: Any, **keywords: Any) -> Any:
    overload = schemas.find(name)
    given = dict(
        zip((each.name for each in overload._schema.arguments), args, strict=False), **keywords
    )
    tensors = [each for each in tree_leaves(given) if isinstance(each, torch.Tensor)]
    device = next(each.device for each in tensors if each.is_cuda)
    results = overload(**tree_map_only(torch.Tensor, torch.Tensor.cpu, given))
    results = tree_map_only(torch.Tensor, lambda each: each.to(device), results)
    changed = [given[each.name] for each in overload._schema.arguments if schemas.is_written(each)]
    for target, result in zip(changed, tree_leaves(results), strict=False):
        if target.shape != result.shape or target.layout is not torch.strided:
            (target.resize_as_ if target.layout is torch.strided else target.resize_as_sparse_)(
                result
            )
        target.copy_(result)
    return results if not changed else changed[0] if len(changed) == 1 else tuple(changed)


def _goes_through_host(name: str, key: str) -> bool:
    return bool(_THROUGH_HOST[key].fullmatch(name.removeprefix("aten::").partition(".")[0]))


def choose(name: str) -> Kernel | None:
    """For an operator on dense tensors; None if it takes no detour."""
    if name == "aten::copy_":
        return functools.partial(_copy, operators.Operator(name))
    if name == "aten::convolution":
        return functools.partial(_convolution, operators.Operator(name))
    if name in ("aten::zero_", "aten::fill_.Scalar"):
        return functools.partial(_zero, _fill_operator())
    if name.startswith("aten::_use_cudnn_ctc_loss"):
        return lambda *_: False
    if name == "aten::_cudnn_rnn_flatten_weight":
        return lambda weights, *_: weights[0].new_empty(0)
    return functools.partial(_through_host, name) if _goes_through_host(name, "CUDA") else None


@functools.cache
def _fill_operator() -> operators.Operator:
    return operators.Operator("aten::fill_.Scalar")


def others() -> list[tuple[str, str, Kernel]]:
    """Names, dispatch keys and kernels, for what has no dense CUDA kernel."""
    kernels: list[tuple[str, str, Kernel]] = [
        (name, key, functools.partial(_without_cudnn, name))
        for name in _RECURRENT
        for key in ("AutogradCUDA", "CUDA")
    ]
    for key in _THROUGH_HOST.keys() - {"CUDA"}:
        names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
        chosen = (name for name in names if _goes_through_host(name, key))
        kernels += [(name, key, functools.partial(_through_host, name)) for name in chosen]
    return kernels


ENTRIES = (_copy, _convolution, _zero, _without_cudnn, _through_host)

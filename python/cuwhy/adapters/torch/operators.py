"""An operator on the virtual GPU.

PyTorch's own CUDA code runs first, with its launches left out. So the arguments are refused, and
the results are allocated and laid out, as on a card. The CPU kernel then computes the values.
"""

from __future__ import annotations

import os
import re
import threading
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from cuwhy.adapters.support import summarize
from cuwhy.adapters.torch import (
    calls,
    computation,
    dispatch,
    guards,
    interface,
    numbers,
    refusals,
    schemas,
)
from cuwhy.adapters.torch.interface import CAPTURED, REFUSED, SKIP
from cuwhy.adapters.torch.kernels import Kernel, product_shape

_Tensor = torch.Tensor
_is_capturing = torch._C._cuda_isCurrentStreamCapturing
_BLOCKS = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"

# On a card these call NVIDIA's libraries, which do not start on the virtual GPU.
_LIBRARIES = re.compile(
    rf"{schemas.PRODUCTS.pattern}|{schemas.SOLVERS.pattern}"
    r"|_fft_\w+|\w*cudnn\w*|_?slow_conv\w+|_(int|scaled|grouped)_mm\w*"
    r"|_batch_norm_with_update|batch_norm_backward|_native_multi_head_attention"
    r"|_transformer_encoder_layer_fwd|deform_conv2d|_deform_conv2d_backward"
)
# The last is for a number that PyTorch has put on the device, and then cannot pass to Python.
_CANNOT_REHEARSE = r"CUBLAS_STATUS|CUDNN_STATUS|cusolver|cuFFT|python/pybind_utils\.cpp"


class _Thread(threading.local):
    is_rehearsing = False


thread = _Thread()


def _as_tensor(number: Any, given: dict[str, Any]) -> Any:
    """A number that stands for a tensor, in a form that leaves the result's dtype as it was."""
    other = next(each for each in given.values() if isinstance(each, _Tensor))
    exact = {float: torch.float64, complex: torch.complex128}.get(type(number))
    return torch.tensor(number, dtype=exact, device="cpu").to(torch.result_type(other, number))


class Operator:
    def __init__(self, name: str) -> None:
        self._name = name
        self.on_card = dispatch.original(name)
        self._kernel: Kernel | None = None

    def _prepare(self) -> Kernel:
        signature = self._signature = calls.Signature(schemas.find(self._name))
        self._uses_library = bool(_LIBRARIES.fullmatch(signature.stem))
        self._is_product = bool(schemas.PRODUCTS.fullmatch(signature.stem))
        self._may_wait = bool(schemas.SOLVERS.fullmatch(signature.stem))
        self._is_for_lists = signature.stem.startswith("_foreach_")
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(signature.stem)
        self._kernel = Kernel(signature)
        return self._kernel

    def run(self, *args: Any, **keywords: Any) -> Any:
        with torch._C.DisableTorchFunction():
            kernel = self._kernel or self._prepare()
            given = dict(zip(self._signature.names, args, strict=False), **keywords)
            for_card = given
            for name, _ in self._signature.inputs:
                if type(given.get(name)) in (int, float, bool, complex):
                    for_card = {**for_card, name: _as_tensor(given[name], given)}
            if thread.is_rehearsing:
                return self.on_card(**for_card)
            return self._run(kernel, given if self._takes_numbers else for_card, for_card)

    def _run(self, kernel: Kernel, given: dict[str, Any], for_card: Any) -> Any:
        signature = self._signature
        if self._is_for_lists and not _are_on_one_device(given["self"]):
            return self.on_card(**for_card)  # It then takes one tensor at a time.
        if signature.guards:
            guards.move_indices(given)
        call = calls.Call(signature)
        if self._uses_library and not self._is_refused(given):
            results = _allocate_product(given) if kernel.into else None
            stop = interface.STOPPED_BY_LIBRARY * (results is None)
        else:
            stop, results = self._rehearse(for_card)
        if stop == interface.STOPPED_BY_LIBRARY:
            refusals.check(signature.stem, given)
        sources = call.add_inputs(given)
        is_capturing = _is_capturing()
        if stop == interface.STOPPED_BY_LIBRARY and (is_capturing or kernel.has_own_layout):
            stop, results = 0, self._lay_out(kernel, given, call.operands[0].device)
        outputs = [] if stop else kernel.outputs(results, given)
        on_device = [each for each in outputs if each is not None and each.is_cuda]
        device = (call.operands or on_device or [given[signature.outs[0]]])[0].get_device()
        if stop == interface.STOPPED_BY_COPY and is_capturing:
            torch.cuda.current_stream(device).synchronize()
        call.add_results(on_device)
        call.records = call.records and (bool(stop) or _may_have_gradient(call.operands[-1]))
        job = computation.Job(kernel, call, given, sources, outputs, device, bool(stop))
        if is_capturing:
            call.words[interface.TOKEN_WORD] = computation.keep_for_graph(job)
        step, words = call.submit(device, given)
        if step == REFUSED or (step == SKIP and (stop or _BLOCKS)):
            _raise_error_of_stream(device)
        if step in (CAPTURED, SKIP):
            return results
        if stop:
            results = self._compute_then_allocate(job, words, step, given)
        else:
            self._compute(job, words, step)
        if numbers.is_on:
            numbers.note_done(signature.number_flags, given)
        if stop == interface.STOPPED_BY_COPY or self._may_wait:
            torch.cuda.current_stream(device).synchronize()
        return results

    def _compute(self, job: computation.Job, words: Any, step: int) -> None:
        """The host's side of the operator has accepted the arguments, unless it is a library's."""
        try:
            job.compute(words, step)
        except (RuntimeError, IndexError) as error:
            if self._signature.stem in guards.ASSERT_WHERE_THE_CPU_RAISES:
                return _assert(self._signature, job.device, str(error).partition("\n")[0])
            if not self._uses_library:
                job.kernel.refuse(
                    f"a card raises nothing here, but the CPU gives {summarize(error)}"
                )
            raise

    def _is_refused(self, given: dict[str, Any]) -> bool:
        """Whether PyTorch's own code is likely to raise before it reaches the library."""
        first = None
        for name, _ in self._signature.inputs:
            each = given.get(name)
            if not isinstance(each, _Tensor):
                continue
            if first is None:
                first = each
            elif each.get_device() != first.get_device() and (each.dim() or self._is_product):
                return True
            if self._is_product and (
                each.dtype != first.dtype or not (each.is_floating_point() or each.is_complex())
            ):
                return "out_dtype" not in given
        return False

    def _rehearse(self, given: dict[str, Any]) -> tuple[int, Any]:
        """Gives what stopped it, or 0 and its results."""
        thread.is_rehearsing = True
        interface.rehearse()
        try:
            return 0, self.on_card(**given)
        except RuntimeError as error:
            stop = interface.end_rehearsal()
            if not stop and re.search(_CANNOT_REHEARSE, str(error)):
                stop = interface.STOPPED_BY_LIBRARY
            if not stop:
                raise
            return stop, None
        finally:
            interface.end_rehearsal()
            thread.is_rehearsing = False

    def _lay_out(self, kernel: Kernel, given: dict[str, Any], device: Any) -> Any:
        """Allocates the results as PyTorch's kernels for shapes describe them."""
        shapes = self._signature.overload(**tree_map_only(_Tensor, _as_meta, given))
        return kernel.allocate(shapes, given, device)

    def _compute_then_allocate(
        self, job: computation.Job, words: Any, step: int, given: dict[str, Any]
    ) -> Any:
        kernel, device = job.kernel, torch.device("cuda", job.device)
        try:
            values = job.compute(words, step)
        except RuntimeError as error:
            if "DefaultCPUAllocator" in str(error):
                self._lay_out(kernel, given, device)  # The device may have no room either.
                kernel.refuse("the host has too little memory for it")
            elif isinstance(error, NotImplementedError) and '_cpu" not implemented' in str(error):
                raise NotImplementedError(str(error).replace('_cpu"', '_cuda"')) from None
            raise
        results = kernel.allocate(values, given, device)
        if outputs := kernel.outputs(results, given):
            job.deliver(values, outputs)
        return results


def _allocate_product(given: dict[str, Any]) -> Any:
    """None where the operator must first be tried, to refuse its arguments or resize `out`."""
    shape = product_shape(given)
    if shape is None or "out" not in given:
        return shape and given["self"].new_empty(shape)
    return given["out"] if given["out"].shape == shape and given["out"].is_cuda else None


def _are_on_one_device(tensors: Any) -> bool:
    return type(tensors) is not list or len({each.get_device() for each in tensors}) == 1


def _as_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _may_have_gradient(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def _assert(signature: calls.Signature, device: int, message: str) -> None:
    call, false = calls.Call(signature), torch.zeros((), dtype=torch.bool, device=device)
    call.add(false, signature.result_head & ~interface.WRITES)
    extra = interface.name_number(message)
    call.submit_guarded(device, [guards.Guard(interface.GuardKind.TRUE, false, extra=extra)])


def _raise_error_of_stream(device: int) -> None:
    torch.cuda.current_stream(device).synchronize()
    raise RuntimeError("CUDA error: the stream did not accept this operator")

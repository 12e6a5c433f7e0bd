"""One call of an operator, described in the words that the core reads."""

from __future__ import annotations

import array
from collections.abc import Iterable
from typing import Any

import torch

from cuwhy import core
from cuwhy.adapters import tensors
from cuwhy.adapters.torch import guards, interface, numbers, schemas
from cuwhy.adapters.torch.interface import MOVES, PICKED, WRITES

_Tensor = torch.Tensor
_raw_stream = torch._C._cuda_getCurrentRawStream
_current_node = torch._C._current_autograd_node
_next_node_number = torch._C._autograd._get_sequence_nr


class _TypeBits(dict[Any, int]):
    def __missing__(self, dtype: Any) -> int:
        return self.setdefault(dtype, tensors.type_number(dtype) << core.TYPE_SHIFT)


_type_bits = _TypeBits()


class Signature:
    """What is the same at every call of an overload."""

    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        self.overload = overload
        self.stem = schemas.stem(overload)
        self.title = schemas.title(overload)
        self.number = interface.name_number(self.title)
        self.flags = interface.ELEMENTWISE * (torch.Tag.pointwise in overload.tags)
        self.names = [each.name for each in schema.arguments]
        self.defaults = {
            each.name: each.default_value for each in schema.arguments if each.has_default_value()
        }
        self.outs = [each.name for each in schema.arguments if each.is_out]
        self.returns_arguments = any(each.alias_info for each in schema.returns)
        heads = schemas.heads(overload)
        self.inputs = [(name, head) for name, head in heads.items() if name not in self.outs]
        self.result_head = WRITES | interface.name_number("result") << interface.NAME_SHIFT
        self.adds = schemas.adds_to_first(overload)
        self.guards = guards.RULES.get(self.stem)
        self.number_flags = numbers.flags_of(self.stem)

    def made(self, given: dict[str, Any], results: Any) -> Any:
        """The results of a call, but for those that are its inputs."""
        if self.outs:
            return [given[name] for name in self.outs]
        return None if self.returns_arguments else results


class Call:
    """`operands` has the tensors on the device, and `places` the index of each one's address."""

    __slots__ = ("device", "operands", "places", "records", "signature", "words")

    def __init__(self, signature: Signature) -> None:
        node = _current_node()
        backward = -1 if node is None else node._sequence_nr() % (1 << 63)
        self.signature = signature
        self.words = [signature.number, signature.flags, 0, 0, -1, backward, 0, 0]
        self.operands: list[Any] = []
        self.places: list[int] = []
        self.records = False

    def add(self, tensor: Any, head: int) -> None:
        words, shape = self.words, tensor.shape
        self.operands.append(tensor)
        self.places.append(len(words) + 1)
        words += (head | len(shape) << 8 | _type_bits[tensor.dtype], tensor.data_ptr())
        words += shape
        words += tensor.stride()

    def add_inputs(self, given: dict[str, Any]) -> list[tuple[str, int | None]]:
        """Gives each one's argument, and its position if that is a list."""
        sources: list[tuple[str, int | None]] = []
        for name, head in self.signature.inputs:
            value = given.get(name)
            if isinstance(value, _Tensor):
                if value.is_cuda:
                    self.add(value, head)
                    self.records = self.records or value.requires_grad
                    sources.append((name, None))
            elif type(value) is list:
                for position, each in enumerate(value):
                    if each is not None and each.is_cuda:
                        self.add(each, head)
                        self.records = self.records or each.requires_grad
                        sources.append((name, position))
        if (adds := self.signature.adds) and sources[:1] == [("self", None)] and adds(given):
            self.words[self.places[0] - 1] &= ~MOVES
        return sources

    def add_results(self, results: Iterable[Any]) -> None:
        for each in results:
            self.add(each, self.signature.result_head)

    def _index_of(self, tensor: Any) -> int:
        return next((i for i, each in enumerate(self.operands) if each is tensor), -1)

    def _add_guards(self, found: list[guards.Guard]) -> None:
        on_device = [each for each in found if self._index_of(each.values) >= 0]
        # With a mask among the indices, or no guard at all, no element is known to be touched.
        has_mask = any(each.dtype in (torch.bool, torch.uint8) for each in self.operands[1:])
        if has_mask or not on_device or len(on_device) < len(found):
            for place in self.places:
                self.words[place - 1] &= ~PICKED
        for kind, values, target, *limits in on_device:
            self.words += (kind, self._index_of(values), self._index_of(target), *limits)

    def submit(self, device: int, given: dict[str, Any] | None) -> tuple[int, array.array[int]]:
        """Gives the next step, and the words as the core has left them."""
        rule = self.signature.guards
        found = list(rule(self.signature.defaults | given)) if rule and given else None
        return self.submit_guarded(device, found)

    def submit_guarded(
        self, device: int, found: list[guards.Guard] | None
    ) -> tuple[int, array.array[int]]:
        words = self.words
        words[2:4] = device, _raw_stream(device)
        words[interface.COUNT_WORD] = len(self.operands)
        if self.records and torch.is_grad_enabled():
            words[interface.RECORDS_WORD] = _next_node_number() - 1
        if found is not None:
            self._add_guards(found)
        packed = array.array("q", words)
        return interface.submit(*packed.buffer_info()), packed

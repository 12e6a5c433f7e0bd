"""What each operator does with its tensors, from its schema and from what that leaves out."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch

from cuwhy.adapters.torch import interface
from cuwhy.adapters.torch.interface import MOVES, PARTLY, PICKED, READS, WRITES

_PICKS = READS | MOVES | PARTLY | PICKED

PRODUCTS = re.compile(r"_?(add|badd)?(mm|bmm|mv)(_activation)?|v?dot|_?convolution(_backward)?")
SOLVERS = re.compile(
    r"_?linalg_(?!cross|vector_norm|_powsum)\w+|_?cholesky\w*|geqrf|ormqr|triangular_solve"
)

# The arguments whose values an operator only copies. Run on flags in their place, the operator
# itself shows where unwritten elements go.
COPIED = {
    "_chunk_cat": ("tensors",),
    "_foreach_copy": ("self", "src"),
    "_index_put_impl": ("self", "values"),
    "cat": ("tensors",),
    "copy": ("self", "src"),
    "embedding": ("weight",),
    "flip": ("self",),
    "gather": ("self",),
    "index": ("self",),
    "index_copy": ("self", "source"),
    "index_fill": ("self",),
    "index_select": ("self",),
    "masked_fill": ("self",),
    "masked_scatter": ("self", "source"),
    "masked_select": ("self",),
    "put": ("self", "source"),
    "roll": ("self",),
    "scatter": ("self", "src"),
    "split_with_sizes_copy": ("self",),
    "take": ("self",),
    "tril": ("self",),
    "triu": ("self",),
    "where": ("self", "other"),
}
_READ_IN_PART = re.compile(r"embedding|gather|index|index_select|take")
_WRITTEN_IN_PART = re.compile(r"_index_put_impl|index_\w+|put|scatter\w*|embedding_renorm")
_OVERWRITTEN = re.compile(
    r"(_foreach_)?(copy|zero)|fill|uniform|normal|random|bernoulli|exponential|cauchy|geometric"
    r"|log_normal|_cumm.._helper"
)
# These may use only some of an input, or only its shape: with beta=0, one triangle, or by index.
_LOOSELY_READ = re.compile(
    r"_?(add|badd)(mm|bmm|mv|r)(_activation)?:self|(scatter_\w+|index_(add|reduce)):self"
    r"|\w*(_backward|linalg|cholesky|triangular|ormqr|lu_unpack|embedding_bag|ctc_loss)\w*:(?!grad).*"
)
_UNDECLARED_WRITES = re.compile(r"(native|cudnn)_batch_norm|batch_norm_\w+_stats\w*")
_FAMILIAR_NAMES = {
    "_index_put_impl_": "an indexed assignment",
    "index": "an indexing expression",
    "nll_loss_forward": "F.nll_loss or F.cross_entropy",
    "nll_loss2d_forward": "F.nll_loss or F.cross_entropy",
    "binary_cross_entropy": "F.binary_cross_entropy",
    "_embedding_bag_forward_only": "F.embedding_bag",
    "_embedding_bag": "F.embedding_bag",
}


def find(qualified_name: str) -> Any:
    """The overload that the dispatcher calls "aten::add.Tensor"."""
    namespace, name, overload = [*re.split(r"::|\.", qualified_name), "default"][:3]
    return getattr(getattr(getattr(torch.ops, namespace), name), overload)


def stem(overload: Any) -> str:
    """The same for all forms of an operator: "add" for add_.Tensor and add.out."""
    name: str = overload._schema.name.partition("::")[2]
    return name if name.endswith("__") else name.removesuffix("_")


def title(overload: Any) -> str:
    namespace, _, name = overload._schema.name.partition("::")
    if namespace != "aten":
        return f"{namespace}.{name}"
    if name in _FAMILIAR_NAMES:
        return _FAMILIAR_NAMES[name]
    for prefix, owner in (("torch", torch), ("Tensor", torch.Tensor)):
        if hasattr(owner, name):
            return f"{prefix}.{name}"
    return f"aten.{name}"


def is_tensor(argument: Any) -> bool:
    """Or an optional one, or a list of them."""
    return "Tensor" in str(argument.type)


def is_written(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def _access(operator: str, argument: Any) -> int:
    name = argument.name
    if is_written(argument):
        if argument.is_out or name == "noise" or _OVERWRITTEN.fullmatch(operator):
            return WRITES
        if _WRITTEN_IN_PART.fullmatch(operator):
            return _PICKS | WRITES
    elif name in ("self", "weight") and _READ_IN_PART.fullmatch(operator):
        return _PICKS
    elif name == "weight" and operator.startswith("_embedding_bag"):
        return READS | PARTLY
    access = READS | WRITES * is_written(argument)
    if name.startswith("running_") and _UNDECLARED_WRITES.fullmatch(operator):
        access |= WRITES
    if name in COPIED.get(operator, ()) or _LOOSELY_READ.fullmatch(f"{operator}:{name}"):
        access |= MOVES
    return access


def heads(overload: Any) -> dict[str, int]:
    """For each tensor argument, the part of an operand's head that is the same at every call."""
    return {
        each.name: _access(stem(overload), each)
        | interface.name_number("input" if each.name == "self" else each.name)
        << interface.NAME_SHIFT
        for each in overload._schema.arguments
        if is_tensor(each)
    }


def adds_to_first(overload: Any) -> Callable[[dict[str, Any]], bool] | None:
    """For an operator that may just overwrite its first argument: whether a call adds to it."""
    names = {each.name for each in overload._schema.arguments}
    if "beta" in names:
        return lambda given: bool(given.get("beta", 1))
    if not overload._schema.name.endswith("_") or not _WRITTEN_IN_PART.fullmatch(stem(overload)):
        return None
    always = "reduce" in names or stem(overload).endswith("_add")
    return lambda given: bool(given.get("include_self", always) or given.get("accumulate"))

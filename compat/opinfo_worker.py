"""For opinfos.py: OUT list|check|describe NAME... writes a line of JSON for each OpInfo."""

import itertools
import json
import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
OTHERS = (torch.int64, torch.bool, torch.complex64)
DESCRIBED_SAMPLES = 16
GRADIENT_SAMPLES = 8
TOLERANCES = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
UNWRITTEN = re.compile(r"(new_)?empty\w*|resize_(as_)?")
RANDOM = re.compile(
    r".*(dropout|rand|bernoulli|multinomial|normal$|normal:|uniform|cauchy|exponential|geometric"
    r"|rrelu|fractional_max|lowrank|multi_head_attention).*"
)
OPS = {f"{op.name}:{op.variant_test_name}".rstrip(":"): op for op in op_db}


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0].replace("\t", " ")[:300]


def call(op: Any, parts: Any) -> Any:
    return op(parts[0], *parts[1], **parts[2])


def samples(op: Any, dtype: Any, **options: Any) -> Iterator[Any]:
    torch.manual_seed(0)
    return (
        (each.input, each.args, each.kwargs) for each in op.sample_inputs("cuda", dtype, **options)
    )


def tensors_in(values: Any) -> list[Any]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


# ---- Against the CPU ----


def on_cpu(value: Any, dtype: Any = None) -> Any:
    """With the same strides and storage, which some operators look at."""
    if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
        return "cpu"
    if isinstance(value, torch.dtype) and dtype and value in FLOATS:
        return dtype
    if not isinstance(value, torch.Tensor):
        return value
    copy = value.detach().cpu()
    if value.is_cuda and value.layout is torch.strided and not (value.is_conj() or value.is_neg()):
        whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage().cpu())
        whole = whole.to(dtype) if dtype and value.dtype in FLOATS else whole
        copy = whole.as_strided(value.shape, value.stride(), value.storage_offset())
    elif dtype and value.dtype in FLOATS:
        copy = copy.to(dtype)
    return copy.requires_grad_(value.requires_grad)


def gradients(op: Any, parts: Any) -> Any:
    inputs = [each for each in tensors_in(parts) if each.requires_grad]
    results = [each for each in tensors_in(call(op, parts)) if each.requires_grad]
    results = [each.to_dense() for each in results]
    if not inputs or not results:
        return []
    weights = [
        torch.arange(each.numel()).cos().bfloat16().view(each.shape).to(each) for each in results
    ]
    return torch.autograd.grad(results, inputs, weights, allow_unused=True)


def typical_size(value: Any) -> float:
    """A sum of 16-bit terms that cancel is only as exact as the terms."""
    if not isinstance(value, torch.Tensor) or not value.numel():
        return 1
    return max(1, value.to(torch.cdouble).abs().nan_to_num(0, 0).median().item())


def difference(name: str, ours: Any, theirs: Any, dtype: Any) -> str | None:
    def plain(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        value = value.detach().cpu().to_dense()
        return value.to(torch.cfloat) if value.dtype == torch.chalf else value

    pairs = zip(*(map(plain, tree_leaves(each)) for each in (ours, theirs)), strict=True)
    try:
        for own, reference in pairs:
            # The CPU leaves some results empty that only serve a card's backward pass.
            if isinstance(reference, torch.Tensor) and not reference.numel() and own.numel():
                assert "batch_norm" in name, "only the CPU's result is empty"
                continue
            tolerance = TOLERANCES[dtype]
            torch.testing.assert_close(
                *(own, reference),
                atol=tolerance * (1 if dtype == torch.float32 else typical_size(reference)),
                rtol=tolerance,
                equal_nan=True,
                check_dtype=False,
            )
    except AssertionError as error:
        return " ".join(str(error).split())[:300]
    return None


def has_nan(results: Any) -> bool:
    tensors = [each for each in tree_leaves(results) if isinstance(each, torch.Tensor)]
    reals = [each.detach().cpu().to_dense() for each in tensors if each.is_floating_point()]
    return any(each.isnan().any() for each in reals)


def check_sample(name: str, run: Callable[[Any], Any], parts: Any, dtype: Any) -> tuple[str, str]:
    """A 16-bit result may agree with the CPU's in that dtype, or with its float32 one."""
    copies = [tree_map(lambda each, to=to: on_cpu(each, to), parts) for to in (None, torch.float32)]
    ours = run(parts)
    torch.cuda.synchronize()
    if RANDOM.fullmatch(name) or UNWRITTEN.fullmatch(name) or draws_randomly(parts):
        return "runs", ""
    outcome = "runs", ""
    for copy in copies[: 1 + (dtype != torch.float32)]:
        try:
            theirs = run(copy)
        except (RuntimeError, AssertionError):
            continue  # The CPU lacks it.
        if not (detail := difference(name, ours, theirs, dtype)):
            return "agrees", ""
        outcome = "differs", detail
    return outcome


def draws_randomly(parts: Any) -> bool:
    return bool(parts[2].get("dropout_p"))


def check(name: str, dtype: Any) -> tuple[str, str]:
    from cuwhy import session

    op, outcomes, gave_nan = OPS[name], [], False

    def run(function: Callable[[Any, Any], Any], parts: Any) -> Any:
        nonlocal gave_nan
        results = function(op, parts)
        gave_nan = gave_nan or (not UNWRITTEN.fullmatch(name) and has_nan(results))
        return results

    try:
        for parts in samples(op, dtype):
            outcomes.append(check_sample(name, lambda each: run(call, each), parts, dtype))
        # The gradient of an eigenvector depends on its phase, which is arbitrary.
        if (
            op.supports_autograd
            and name != "linalg.eig"
            and dtype in op.supported_backward_dtypes("cuda")
        ):
            for parts in itertools.islice(samples(op, dtype, requires_grad=True), GRADIENT_SAMPLES):
                outcome, detail = check_sample(
                    name, lambda each: run(gradients, each), parts, dtype
                )
                outcomes.append((outcome, detail and f"in a gradient: {detail}"))
    except Exception as error:
        outcomes.append(("fails", first_line(error)))
    # Many samples lie outside their operator's domain on purpose.
    findings = session.Session(is_own=False).take().findings
    if findings := [each for each in findings if each.kind != "invalid-number" or not gave_nan]:
        outcomes.insert(0, ("fails", f"{findings[0].kind}: {findings[0].title}"))
    worst_first = ["fails", "differs", "agrees", "runs"]
    return min(outcomes, key=lambda each: worst_first.index(each[0]), default=("runs", ""))


# ---- Against a card ----


def digest(value: Any) -> str:
    return f"{zlib.crc32(repr(value).encode()) & 0xFF:02x}"


def layouts(op: Any, parts: Any) -> str:
    """Two digits each for the dtypes and devices, the shapes and the strides; or a refusal's."""
    try:
        results = tensors_in(call(op, parts))
    except Exception as error:
        return f"!{digest(first_line(error))}"
    strides = [
        [stride for size, stride in zip(each.shape, each.stride(), strict=True) if size > 1]
        for each in results
        if each.layout is torch.strided and each.numel()
    ]
    types = [(each.dtype, each.device.type) for each in results]
    return digest(types) + digest([tuple(each.shape) for each in results]) + digest(strides)


def refusal(op: Any, parts: Any) -> str:
    try:
        call(op, parts)
    except Exception as error:
        return re.sub(r"0x[0-9a-f]+", "ADDRESS", first_line(error))
    return "accepted"


def describe(name: str) -> Iterator[tuple[str, str]]:
    op = OPS[name]
    for dtype in FLOATS + OTHERS:
        label = str(dtype).removeprefix("torch.")
        try:
            some = list(itertools.islice(samples(op, dtype), DESCRIBED_SAMPLES))
        except Exception:
            continue  # Its inputs cannot be made in this dtype.
        if dtype in op.supported_dtypes("cuda"):
            yield f"layouts {label}", " ".join(layouts(op, parts) for parts in some)
        elif some:
            yield f"refusal {label}", refusal(op, max(some, key=lambda each: size_of(each[0])))
        if dtype == torch.float32 and (mixed := [each for each in some if may_mix(each)]):
            yield "refusal mixed", refusal(op, (mixed[-1][0].cpu(), *mixed[-1][1:]))
    for i, each in enumerate(op.error_inputs("cuda") if op.error_inputs_func else ()):
        sample = each.sample_input
        yield f"refusal {i}", refusal(op, (sample.input, sample.args, sample.kwargs))


def size_of(values: Any) -> int:
    return sum(each.numel() for each in tensors_in(values))


def may_mix(parts: Any) -> bool:
    return isinstance(parts[0], torch.Tensor) and parts[0].dim() > 0 and size_of(parts[1:]) > 1


# ---- The rows ----


def row_of(job: str, name: str) -> dict[str, Any]:
    if job == "describe":
        return {"answers": dict(describe(name))}
    if job == "check":
        dtypes = [each for each in FLOATS if each in OPS[name].supported_dtypes("cuda")]
        return {"outcomes": {str(dtype): check(name, dtype) for dtype in dtypes}}
    return {}


def main(path: str, job: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with open(path, "w", buffering=1) as out:
        for name in names or OPS:
            row = {"name": name, **row_of(job, name)}
            try:
                if job != "list":
                    torch.cuda.synchronize()
            except RuntimeError:
                row["ended_context"] = True
            out.write(json.dumps(row) + "\n")
            if "ended_context" in row:
                os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Each workload's arguments, its launch, and the baseline that it is checked and timed against."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Setting:
    """Where a workload runs. `device` is PyTorch's name for it."""

    random: np.random.Generator
    device: str
    plain: ctypes.CDLL
    cuda: str  # device.cu as a shared library.


@dataclass
class Job:
    launch: Callable[[], object]  # Waits for the end.
    result: Callable[[], Any]
    baseline: Callable[[], Any]  # Returns its result.
    tolerance: float  # As a share of the result's largest element.


def triton_job(
    setting: Setting,
    name: str,
    grid: tuple[int, ...],
    arrays: list[Any],
    numbers: list[float],
    baseline: Callable[..., Any],
) -> Job:
    """The kernel is given float16, and the baseline the same values in float32."""
    import torch

    from . import triton_kernels

    halves = [array.astype(np.float16) for array in arrays]
    singles = [array.astype(np.float32) for array in halves]
    tensors = [torch.from_numpy(array).to(setting.device) for array in halves]
    out = torch.empty_like(tensors[0])

    def launch() -> None:
        getattr(triton_kernels, name)[grid](out, *tensors, *numbers)
        if setting.device == "cuda":
            torch.cuda.synchronize()

    return Job(launch, lambda: out.cpu().numpy(), lambda: baseline(*singles), 3e-3)


def product(setting: Setting) -> Job:
    size, tile, depth = 1024, 128, 64
    factors = list(setting.random.normal(size=(2, size, size)))
    grid = size // tile, size // tile
    return triton_job(setting, "product", grid, factors, [size, tile, depth], np.matmul)


def attention(setting: Setting) -> Job:
    heads, length, width, rows = 4, 1024, 64, 128
    scale = width**-0.5

    def baseline(q: Any, k: Any, v: Any) -> Any:
        scores = q @ k.transpose(0, 2, 1) * scale
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return shares @ v / shares.sum(-1, keepdims=True)

    arrays = list(setting.random.normal(size=(3, heads, length, width)))
    numbers = [length, scale, rows, width]
    return triton_job(setting, "attention", (length // rows, heads), arrays, numbers, baseline)


def layer_norm(setting: Setting) -> Job:
    rows, width = 2048, 2048

    def baseline(x: Any, gain: Any, bias: Any) -> Any:
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias

    arrays = [setting.random.normal(size=(rows, width)), *setting.random.normal(size=(2, width))]
    return triton_job(setting, "layer_norm", (rows,), arrays, [width, width], baseline)


def compiled_job(
    setting: Setting, name: str, given: Any, numbers: list[Any], tolerance: float = 0
) -> Job:
    """For a function of both device.cu and plain.c. CUB's also take scratch memory."""
    import cupy

    function = getattr(ctypes.CDLL(setting.cuda), name)
    source, out, expected = cupy.asarray(given), cupy.empty_like(given), np.empty_like(given)
    scratch = cupy.empty(2 * given.nbytes, np.uint8)

    def launch() -> None:
        to, start, spare = (ctypes.c_void_p(array.data.ptr) for array in (out, source, scratch))
        if error := function(to, start, *numbers, spare, ctypes.c_size_t(scratch.size)):
            raise SystemExit(f"{name} failed with CUDA error {error}")
        cupy.cuda.Device().synchronize()

    def baseline() -> Any:
        to, start = (array.ctypes.data_as(ctypes.c_void_p) for array in (expected, given))
        getattr(setting.plain, name)(to, start, *numbers)
        return expected

    return Job(launch, out.get, baseline, tolerance)


def scan(setting: Setting) -> Job:
    values = setting.random.integers(0, 256, 4 << 20, np.uint32)
    return compiled_job(setting, "scan", values, [values.size])


def sort(setting: Setting) -> Job:
    keys = setting.random.integers(0, 1 << 32, 1 << 20, np.uint32)
    return compiled_job(setting, "sort", keys, [keys.size])


def filter(setting: Setting) -> Job:
    """A texture's weights have only eight bits."""
    size, angle = 2048, 0.3
    numbers = [size, ctypes.c_float(math.cos(angle)), ctypes.c_float(math.sin(angle))]
    image = setting.random.random((size, size), np.float32)
    return compiled_job(setting, "filter", image, numbers, 1e-2)


@dataclass
class Workload:
    make: Callable[[Setting], Job]
    description: str
    in_triton: bool = False  # Its baseline is then NumPy, and else plain C.
    profile: str = "h200"


PRODUCT, ATTENTION = "Triton, 1024³, float16", "Triton, 4 heads of 1024 × 64, float16"
WORKLOADS = {
    "product_a100": Workload(product, PRODUCT, in_triton=True, profile="a100"),
    "product_h200": Workload(product, PRODUCT, in_triton=True),
    "attention_a100": Workload(attention, ATTENTION, in_triton=True, profile="a100"),
    "attention_h200": Workload(attention, ATTENTION, in_triton=True),
    "layer_norm": Workload(layer_norm, "Triton, 2048², float16", in_triton=True),
    "scan": Workload(scan, "CUB, 4M integers"),
    "sort": Workload(sort, "CUB, 1M keys"),
    "filter": Workload(filter, "bilinear texture, 2048²"),
}

"""The core must read each array as Python describes it.

It compares the two at a layout's first array, and only skips Python afterwards if they agree. So
each array here gets a layout of its own.
"""

import random
import types
import warnings

import cupy
import numpy as np
import pycuda.autoprimaryctx  # noqa: F401
import torch
from cuwhy.adapters import array_layouts, launchers, tensors
from cuwhy.adapters.cupy import _describe_array
from cuwhy.adapters.pycuda.launches import _describe_gpu_array
from pycuda import gpuarray, tools

generator = random.Random(1)
warnings.simplefilter("ignore")


def is_read(array, describe, layout):
    asked = []
    how = launchers.Readable(lambda value: asked.append(1) or describe(value), layout)
    launchers.Reader("cupy", lambda _: how).function(slice, launchers.Places())(array, array)
    return len(asked) == 1


def is_read_by_cupys(array):
    return is_read(array, _describe_array, array_layouts.of_cupy.__wrapped__(cupy))


def is_read_by_pycudas(array):
    return is_read(array, _describe_gpu_array, array_layouts.of_pycuda())


def is_read_by_torchs(tensor):
    return is_read(tensor, tensors.describe, array_layouts.of_tensors.__wrapped__(torch))


for _ in range(300):
    shape = [generator.randint(1, 4) for _ in range(generator.randint(0, 5))]
    dtype = generator.choice(["bool", "int8", "float16", "int32", "float64", "complex128"])
    cut = tuple(
        slice(generator.choice([0, 0, 0, 1]), None, generator.choice([1, 1, 2])) for _ in shape
    )
    order = generator.sample(range(len(shape)), len(shape))
    order = generator.choice([order, sorted(order)])
    assert is_read_by_cupys(cupy.empty(shape, dtype)[(*cut, ...)].transpose(order))
    assert is_read_by_torchs(torch.empty(shape, dtype=getattr(torch, dtype))[cut].permute(order))
    whole = gpuarray.empty(shape, dtype, order=generator.choice("CF"))
    assert is_read_by_pycudas(whole) and is_read_by_pycudas(whole[cut] if shape else whole)

assert is_read_by_cupys(cupy.empty((5, 4))[::-1, None])
assert is_read_by_pycudas(gpuarray.empty(9, "int16", tools.DeviceMemoryPool().allocate))
assert is_read_by_torchs(torch.empty(1, 4).expand(3, 4))
assert is_read_by_torchs(torch.empty(2, 3, 4, 5).to(memory_format=torch.channels_last))
assert is_read_by_torchs(torch.nn.Parameter(torch.empty(3, dtype=torch.bfloat16)))
assert is_read_by_torchs(torch.empty(7, dtype=torch.float8_e4m3fn)[2:])

changed = torch.empty(4, 6)
for change in (
    lambda: changed.t_(),
    lambda: changed.resize_(500),
    lambda: changed.unsqueeze_(0),
    lambda: setattr(changed, "data", torch.empty(3, 3, dtype=torch.int64)[1:]),
    lambda: changed.set_(torch.empty(99, dtype=torch.int64).untyped_storage(), 5, (4,), (3,)),
    lambda: changed.untyped_storage().resize_(4096),
):
    change()
    assert is_read_by_torchs(changed)

# These are left to Python.
assert not is_read_by_cupys(cupy.empty([1] * 9))
assert not is_read_by_pycudas(gpuarray.empty(3, np.dtype([("a", "i4"), ("b", "f4")])))
assert not is_read_by_pycudas(gpuarray.empty(0, "int8"))
assert not is_read_by_torchs(torch.empty([2] * 6))
assert not is_read_by_torchs(torch.empty(3, device="meta"))
assert not is_read_by_torchs(torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]))
changed.untyped_storage().resize_(0)
assert not is_read_by_torchs(changed)
assert array_layouts.of_cupy.__wrapped__(types.SimpleNamespace()) == 0
print("ok")

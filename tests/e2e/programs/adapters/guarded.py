"""Describes an operator as a framework's adapter does, and then launches its kernel, which asserts.

python PROGRAM SCENARIO [fixed]
"""

import array
import sys
from contextlib import suppress
from ctypes import c_char_p, c_uint32, c_void_p

import cupy
import numpy as np
from cuwhy import core

READS, ROW, CLASS, PROBABILITY = 1, 0, 3, 6
name = core.declare("cuwhy_name", c_uint32, c_char_p)
submit = core.declare("cuwhy_operator_submit", c_uint32, c_void_p, c_uint32)
kernel = cupy.RawKernel('extern "C" __global__ void insist(int *ok) { assert(*ok); }', "insist")
is_fixed = sys.argv[2:3] == ["fixed"]
ok, stream = cupy.ones(1, np.int32), cupy.cuda.Stream()


def operate(kind, values, limit=0, ignored=0):
    type_bits = core.dtype_number(values.dtype) << core.TYPE_SHIFT
    head = READS | values.ndim << 8 | type_bits | name(b"values") << 32
    strides = [each // values.itemsize for each in values.strides]
    words = array.array("q", [name(b"look_up"), 0, 0, stream.ptr, -1, -1, 0, 1])
    words.extend([head, values.data.ptr, *values.shape, *strides, kind, 0, -1, -1, limit, ignored])
    return submit(*words.buffer_info()), kernel((1,), (1,), (ok,))  # BLAME


def spoil(values, place, value):
    if not is_fixed:
        values[place] = value
        ok.fill(0)


def strided():
    whole = cupy.full((5, 6, 40), 99, np.int16)
    ids = whole[1:, ::2, :30].transpose(2, 0, 1)
    ids[...] = 11
    for step in range(100):
        if step == 90:
            spoil(ids, (17, 2, 1), 31)
            spoil(ids, (20, 0, 0), 50)
        operate(ROW, ids, 12)


def large():
    labels = cupy.full(100_000, -100, np.int64)
    spoil(labels, 99_998, -1)
    operate(CLASS, labels, 10, -100)


def real():
    values = cupy.asarray(np.float16([0, -0.0, 1, 0.5]))
    spoil(values, 3, np.nan)
    operate(PROBABILITY, values)


def in_graph():
    ids = cupy.zeros(8, np.int64)
    operate(ROW, ids, 12)
    stream.begin_capture()
    operate(ROW, ids, 12)
    graph = stream.end_capture()
    graph.launch()
    spoil(ids, 5, 12)
    graph.launch()
    stream.synchronize()


def with_pytorch(operator):
    """Where the virtual GPU poses as a card, PyTorch's kernels do not start, and ours asserts."""
    import torch

    table, ids = torch.ones(4, 6).cuda(), torch.tensor([0, 1, 7, 2]).cuda()
    arguments = {
        "embedding": (table, ids.view(2, 2)),
        "index_select": (table, -1, ids),
        "nll_loss": (table, ids),
        "gather": (table, 0, ids.view(1, 4)),
    }[operator]
    ok.fill(0)
    steps = [(getattr(torch.ops.aten, operator), arguments), (kernel, ((1,), (1,), (ok,)))]
    for function, given in steps:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)), suppress(RuntimeError):
            function(*given)  # BLAME


def harmless():
    """The guard is broken, and the kernel does not mind. Another one fails later."""
    operate(ROW, cupy.full(8, 77, np.int64), 12)
    stream.synchronize()
    ok.fill(is_fixed)
    kernel((1,), (1,), (ok,))


with stream:
    globals()[sys.argv[1]](*sys.argv[2 + is_fixed :])
stream.synchronize()
print("ok")

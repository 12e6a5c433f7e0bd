"""Describes operators as a framework's adapter does, for a card that has no PyTorch to run."""

import array
from ctypes import c_char_p, c_uint32, c_void_p

import cupy
import numpy as np
from cuwhy import core

READS, WRITES = 1, 2
name = core.declare("cuwhy_name", c_uint32, c_char_p)
submit = core.declare("cuwhy_operator_submit", c_uint32, c_void_p, c_uint32)
done = core.declare("cuwhy_operator_done", None, c_uint32)


def operate(title, source):
    with np.errstate(invalid="ignore"):
        result = cupy.asarray(getattr(np, title)(source.get()), order="C")
    words = array.array("q", [name(title.encode()), 0, 0, 0, -1, -1, 0, 2])
    for access, values in ((READS, source), (WRITES, result)):
        type_bits = core.dtype_number(values.dtype) << core.TYPE_SHIFT
        words.extend([access | values.ndim << 8 | type_bits | name(b"x") << 32, values.data.ptr])
        words.extend([*values.shape, *(each // values.itemsize for each in values.strides)])
    submit(*words.buffer_info())
    done(0)


whole = np.full((5, 6, 40), -9, np.float16)
whole[1:, ::2, :30] = 4
whole[3, 4, 17] = -2
operate("sqrt", cupy.asarray(whole)[1:, ::2, :30])
operate("log", cupy.asarray(np.where(np.arange(20_000) < 19_990, 1.0, -0.25)))
operate("log2", cupy.asarray(np.float32([1, np.nan])))
operate("log10", cupy.asarray(np.float32([1, 2])))
cupy.cuda.Device().synchronize()

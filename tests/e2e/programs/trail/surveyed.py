"""Describes operators as a framework's adapter does, for a card that has no PyTorch to run.

With `views` it prints, for each operator that must have a finding, what NumPy expects that to say.
"""

import array
import itertools
import json
import os
import sys
from ctypes import c_char_p, c_uint32, c_void_p

import cupy
import numpy as np
from cuwhy import core

READS, WRITES = 1, 2
name = core.declare("cuwhy_name", c_uint32, c_char_p)
submit = core.declare("cuwhy_operator_submit", c_uint32, c_void_p, c_uint32)
done = core.declare("cuwhy_operator_done", None, c_uint32)
settle = core.declare("cuwhy_settle", None)

TYPES = ("float16", "bfloat16", "float32", "float64")
LAYOUTS = [
    ((2,), np.s_[:]),
    ((64,), np.s_[:]),
    ((9,), np.s_[1:4]),
    ((4099,), np.s_[3:-1]),
    ((70_003,), np.s_[1:-1]),
    ((999,), np.s_[1::2]),
    ((40, 64), np.s_[1:-1, 8:40]),
    ((301, 37), np.s_[1:, 2:-2]),
    ((5, 6, 41), np.s_[1:, 1:5:3, 1:30]),
    ((4, 5, 7, 24), np.s_[1:, :3, ::5, 3:22]),
]
# What an operator's input has, and what the host shows of that.
CAUSES = {"sqrt": (-2, "-2"), "mul": (-np.inf, "-inf"), "div": (-0.0, "-0")}
random = np.random.default_rng(1)
kept = []


class Operand:
    """A view with `odd` all round it, and at these of its elements."""

    def __init__(self, type_name, layout, odd, places=()):
        shape, part = layout
        whole = np.full(shape, odd, "float32" if type_name == "bfloat16" else type_name)
        self.view = whole[part]
        self.view[...] = 3
        # The largest and the smallest numbers are still finite and not 0.
        limits = np.finfo(whole.dtype)
        self.view.flat[:: self.view.size // 2 + 1] = limits.max, limits.smallest_normal
        self.view.flat[list(places)] = odd
        self.places = sorted({each % self.view.size for each in places})
        if type_name == "bfloat16":
            whole = (whole.view(np.uint32) >> 16).astype(np.uint16)
        self.type = core.type_number(type_name, "f", whole.itemsize)
        self.on_device = cupy.asarray(whole)[part]
        kept.append(self.on_device)

    def words(self, access):
        values = self.on_device
        head = access | values.ndim << 8 | self.type << core.TYPE_SHIFT | name(b"x") << 32
        strides = (each // values.itemsize for each in values.strides)
        return [head, values.data.ptr, *values.shape, *strides]

    def first(self):
        return str([int(each) for each in np.unravel_index(self.places[0], self.view.shape)])


def operate(title, inputs, results, stream=0):
    words = [name(title.encode()), 0, 0, stream, -1, -1, 0, len(inputs) + len(results)]
    for access, operands in ((READS, inputs), (WRITES, results)):
        for each in operands:
            words += each.words(access)
    words = array.array("q", words)
    submit(*words.buffer_info())
    done(0)


def expect(cause, source, result):
    count = len(result.places)
    return [
        f"has {CAUSES[cause][1]}, first at {source.first()}",
        f"has {count} NaN{'s' * (count > 1)}, the first at {result.first()}",
    ]


def views():
    expected = {}
    for number, (type_name, layout) in enumerate(itertools.product(TYPES, LAYOUTS)):
        size = np.empty(layout[0], bool)[layout[1]].size
        choices = [[0], [-1], random.integers(size // 3, size, size // 2 + 1)]
        clean = Operand(type_name, layout, np.nan)
        for turn, cause in enumerate(CAUSES):
            source = Operand(type_name, layout, CAUSES[cause][0], choices[(number + turn) % 3])
            result = Operand(type_name, layout, np.nan, choices[turn])
            operate(f"clean{number}.{cause}", [source], [clean])
            operate(f"given{number}.{cause}", [result], [Operand(type_name, layout, np.nan, [0])])
            operate(f"view{number}.{cause}", [source], [result])
            expected[f"view{number}.{cause}"] = expect(cause, source, result)
        settle()

    # The input is large enough to be read only if the result has a NaN.
    source = Operand("float32", ((5_000_001,), np.s_[1:]), -2, [4_999_990, -1])
    result = Operand("float16", ((9,), np.s_[1:]), np.nan, [5])
    operate("clean.sqrt", [source], [Operand("float16", ((9,), np.s_[1:]), np.nan)])
    operate("large.sqrt", [source], [result])
    expected["large.sqrt"] = expect("sqrt", source, result)

    # These take several launches.
    source = Operand("float32", LAYOUTS[3], -np.inf, [77])
    result = Operand("float32", LAYOUTS[4], np.nan, [60_000, 60_001])
    others = [Operand("float64", LAYOUTS[2], np.nan) for _ in range(90)]
    operate("many.mul", [*others[:45], source], [*others[45:], result])
    expected["many.mul"] = expect("mul", source, result)
    print(json.dumps(expected))


def leave(ending):
    """The operator's stream stands still, as a busy card's does, while the process ends."""
    source, result = (Operand("float32", LAYOUTS[1], odd, [5]) for odd in (-2, np.nan))
    operate("first.sqrt", [source], [Operand("float32", LAYOUTS[1], np.nan)])
    cupy.cuda.Device().synchronize()
    stream, (reader, writer) = cupy.cuda.Stream(non_blocking=True), os.pipe()
    stream.launch_host_func(lambda _: os.read(reader, 1), None)
    operate("last.sqrt", [source], [result], stream.ptr)
    if ending == "exit":
        os._exit(0)
    if ending == "kill":
        os.kill(os.getpid(), 9)
    os.write(writer, b".")
    stream.synchronize()
    if ending == "exit_after_wait":
        os._exit(0)


if sys.argv[1] == "views":
    views()
else:
    leave(sys.argv[1])

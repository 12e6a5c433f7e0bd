"""The C core's interface for operators; src/ledger/adapter_operators.h states its contract."""

from __future__ import annotations

import ctypes
import enum
import functools
from ctypes import c_char_p, c_int32, c_int64, c_uint32, c_uint64, c_void_p, py_object

from cuwhy import core

# These are plain numbers because every operator uses them.
FLAGS_WORD, RECORDS_WORD, TOKEN_WORD, COUNT_WORD = 1, 4, 6, 7
ELEMENTWISE, CONTINUED = 1, 2
READS, WRITES, MOVES, PARTLY, PICKED = 1, 2, 4, 8, 16
NAME_SHIFT = 32
CHECK_RACE, CHECK_NUMBERS = 1 << 3, 1 << 5
GIVEN_NUMBERS = 8
STOPPED_BY_COPY, STOPPED_BY_LIBRARY = 1, 2
COMPUTE, COMPUTE_WITH_GAPS, CAPTURED, SKIP, REFUSED = range(5)


class GuardKind(enum.IntEnum):
    ROW = 0
    INDEX = 1
    WRAPPED_INDEX = 2
    CLASS = 3
    COUNT = 4
    PREDICTION = 5
    PROBABILITY = 6
    WEIGHT = 7
    SOME_WEIGHT = 8
    TRUE = 9


PendingCall = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p)
Replay = ctypes.CFUNCTYPE(c_uint32, ctypes.POINTER(c_int64), c_uint32)

checks = core.declare("cuwhy_checks", c_uint32)
# These two never wait, so they keep the GIL.
rehearse = ctypes.PYFUNCTYPE(None)(("cuwhy_rehearse", core.library))
end_rehearsal = ctypes.PYFUNCTYPE(c_uint32)(("cuwhy_rehearsal_end", core.library))
submit = core.declare("cuwhy_operator_submit", c_uint32, c_void_p, c_uint32)
operator_done = core.declare("cuwhy_operator_done", None, c_uint32)
scale_loss = core.declare("cuwhy_scale_loss", None, c_uint32)
guard_quickly = core.declare(
    "cuwhy_guard_quickly", c_uint32, c_char_p, c_uint32, c_uint32, c_uint32
)
make_tellers = core.declare_with_gil(
    "cuwhy_operator_tellers", py_object, c_char_p, py_object, py_object
)
written_elements = core.declare(
    "cuwhy_written_elements", None, c_uint64, c_uint64, c_uint32, c_void_p, c_uint32
)
set_replay = core.declare("cuwhy_set_replay", None, Replay)
take_dropped_token = core.declare("cuwhy_take_dropped_token", c_int64)
unsupported = core.declare("cuwhy_operator_unsupported", None, c_char_p, c_char_p)
backward_begins = core.declare("cuwhy_backward_begins", None)
backward_ends = core.declare("cuwhy_backward_ends", None)
compiled_line = core.declare(
    "cuwhy_compiled_line", None, c_char_p, c_uint32, c_char_p, c_uint32, c_char_p, c_int64
)
attach_allocator = core.declare("cuwhy_allocator_attach", c_uint32, c_char_p, PendingCall)
follow_allocator = core.declare("cuwhy_allocator_follow", c_uint32)
add_blocks = core.declare("cuwhy_allocator_add_blocks", None, c_void_p, c_uint32)
allocator_exhausted = core.declare(
    "cuwhy_allocator_exhausted",
    None,
    c_int32,
    c_uint64,
    c_uint64,
    c_void_p,
    c_uint32,
    c_uint32,
    c_char_p,
)
_name = core.declare("cuwhy_name", c_uint32, c_char_p)


@functools.cache
def name_number(name: str) -> int:
    return int(_name(name.encode(errors="replace")))

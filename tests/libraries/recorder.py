"""Makes a library's calls, and prints what came of each, for comparing with a card's recording.

    python recorder.py LIBRARY results    # good calls: the status, and a digest of each buffer
    python recorder.py LIBRARY statuses   # the same calls, with each number made smaller in turn
    python recorder.py LIBRARY short      # the same calls, with each buffer one element short
    python recorder.py LIBRARY garbage    # the same calls, with indices that are out of range

LIBRARY names a module calls_LIBRARY.py, whose `run(lab)` makes the calls. Each buffer has just the
size that the manual asks for, and NaN wherever the call has no business. `make record-libraries`
runs the first two on a card with no cuwhy, where guard zones show a write outside a buffer.
"""

import ctypes
import importlib
import json
import os
import sys
import zlib

import numpy as np

# Under cuwhy, a buffer has no slack, unless bad numbers may lead outside it.
GUARD_BYTES = 0 if "CUWHY_DEVICE" in os.environ and "statuses" not in sys.argv else 4096
# On a card, some of cuSOLVER's routines copy the padding after a matrix's last column too.
if os.environ.get("CUWHY_DEVICE") == "gpu" and "cusolver" in sys.argv:
    GUARD_BYTES = 4096
GUARD = 0xFF


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self("cuInit", 0)
        self("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self("cuCtxSetCurrent", context)

    def __call__(self, name, *arguments):
        status = getattr(self.library, name)(*map(as_word, arguments))
        assert not status, f"{name} gave {status}"


def as_word(value):
    if isinstance(value, Buffer):
        return ctypes.c_void_p(value.address)
    if isinstance(value, int | np.integer):
        return ctypes.c_int64(value)
    return value


class Buffer:
    """An array on the host. `tolerance` is for its digest; None leaves it out."""

    def __init__(self, array, tolerance=0):
        self.initial = np.array(array, ndmin=1).ravel("F")
        self.tolerance = tolerance
        self.array = self.initial.copy()
        self.address = self.array.ctypes.data

    def reset(self):
        self.array[:] = self.initial

    def read(self):
        return self.array

    def free(self):
        pass


class DeviceBuffer(Buffer):
    def __init__(self, lab, array, tolerance, may_be_short):
        super().__init__(array, tolerance)
        self.driver = lab.driver
        if lab.mode == "short" and may_be_short and self.initial.size > 1:
            self.initial = self.initial[:-1]
        if lab.mode == "garbage" and self.initial.dtype.kind == "i" and self.initial.size:
            self.initial[lab.random.randint(self.initial.size)] = lab.random.choice([-99, 999])
        self.base = ctypes.c_uint64()
        self.size = max(self.initial.nbytes, 1) + 2 * GUARD_BYTES
        self.driver("cuMemAlloc_v2", ctypes.byref(self.base), self.size)
        self.address = self.base.value + GUARD_BYTES
        self.reset()

    def reset(self):
        whole = np.full(self.size, GUARD, np.uint8)
        whole[GUARD_BYTES:][: self.initial.nbytes] = self.initial.view(np.uint8)
        self.driver("cuMemcpyHtoD_v2", self.base, whole.ctypes.data, self.size)

    def read(self):
        whole = np.empty(self.size, np.uint8)
        self.driver("cuMemcpyDtoH_v2", whole.ctypes.data, self.base, self.size)
        before, inside, after = np.split(whole, [GUARD_BYTES, GUARD_BYTES + self.initial.nbytes])
        assert (before == GUARD).all() and (after == GUARD).all(), "it wrote outside a buffer"
        return inside.view(self.initial.dtype)

    def free(self):
        self.driver("cuMemFree_v2", self.base)


def digest(buffer):
    """0 if unchanged. Else where the NaNs are, the tolerance, the norm and two projections."""
    values = buffer.read()
    if values.tobytes() == buffer.initial.tobytes():
        return 0
    if values.dtype.kind in "iu" and not buffer.tolerance:
        return zlib.crc32(values.tobytes())
    if values.dtype.kind == "c":
        values = values.view(values.real.dtype)
    tolerance = buffer.tolerance or {2: 4e-3, 4: 3e-5}.get(values.itemsize, 1e-7)
    values = values.astype(np.float64)
    holes = ~np.isfinite(values)
    values[holes] = 0
    turns = np.arange(1, values.size + 1) ** 2
    sums = np.linalg.norm(values), values @ np.sin(turns), values @ np.cos(turns)
    digits = round(-np.log10(tolerance)) + 2
    return [
        zlib.crc32(holes.tobytes()) % 1000,
        tolerance,
        *(float(f"{s:.{digits}g}") for s in sums),
    ]


class Lab:
    """What a module of calls works with."""

    def __init__(self, mode):
        self.mode = mode
        self.driver = Driver()
        self.random = np.random.RandomState(0)
        self.libraries = []
        self.buffers = []
        # What a library prints of a bad argument must not mix with the results.
        self.output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def load(self, soname):
        self.libraries.append(ctypes.CDLL(soname))

    def function(self, name):
        return next(getattr(each, name) for each in self.libraries if hasattr(each, name))

    def quiet(self, name, *arguments):
        """Make a call that must succeed, and is not recorded."""
        status = self.function(name)(*map(as_word, arguments))
        assert not status, f"{name} gave {status}"

    def create(self, name, *arguments):
        """Make an object with a call that gives it through its first argument."""
        made = ctypes.c_void_p()
        self.quiet(name, ctypes.byref(made), *arguments)
        return made

    def values(self, dtype, *shape):
        """Numbers from -1 to 1."""
        real, imaginary = self.random.uniform(-1, 1, (2, *shape))
        return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)

    def keep(self, buffer):
        self.buffers.append(buffer)
        return buffer

    def host(self, array, tolerance=0):
        return self.keep(Buffer(array, tolerance))

    def device(self, array, tolerance=0, may_be_short=True):
        return self.keep(DeviceBuffer(self, array, tolerance, may_be_short))

    def matrix(self, array, leading, **options):
        """Column by column, with NaN between the columns and none after the last."""
        rows, columns = array.shape
        padded = np.full(
            (leading, columns), np.nan if array.dtype.kind in "fc" else 99, array.dtype
        )
        padded[:rows] = array
        return self.device(padded.ravel("F")[: leading * (columns - 1) + rows], **options)

    def vector(self, array, step, **options):
        return self.matrix(array[None, :], abs(step), **options)

    def pointers(self, buffers):
        return self.device(np.array([each.address for each in buffers], np.uint64), None, False)

    def attempt(self, name, arguments):
        status = self.function(name)(*map(as_word, arguments))
        self.driver("cuCtxSynchronize")
        return status

    def statuses(self, name, arguments):
        for index, value in enumerate(arguments):
            for other in sorted({-1, 0, value - 1} - {value}) if type(value) is int else ():
                for buffer in self.buffers:
                    buffer.reset()
                changed = [*arguments[:index], other, *arguments[index + 1 :]]
                yield f"{index}={other}:{self.attempt(name, changed)}"

    def call(self, name, *arguments, label="", vary=True, free=True):
        """Record a call, with the buffers made since the last one that freed them.

        With `vary`, each plain int is varied for "statuses", and no np.int64 is.
        """
        if self.mode == "statuses" and vary:
            result = " ".join(self.statuses(name, arguments))
            for buffer in self.buffers:
                buffer.reset()
        status = self.attempt(name, arguments) if self.mode != "statuses" or not free else None
        if self.mode != "statuses":
            shown = [each for each in self.buffers if each.tolerance is not None]
            result = [status, *map(digest, shown)]
        if self.mode != "statuses" or vary:
            self.record(f"{name} {label}".strip(), result)
        if free:
            self.free()
        return status

    def invariants(self, name, arrays, tolerance=0):
        """Record what was worked out from results that are not unique, and free the buffers."""
        buffers = [Buffer(array, tolerance) for array in arrays]
        for buffer in buffers:
            buffer.initial = buffer.initial[:0]
        if buffers and self.mode != "statuses":
            self.record(f"{name} invariants", [0, *map(digest, buffers)])
        self.free()

    def free(self):
        while self.buffers:
            buffer = self.buffers.pop()
            if self.mode == "results":
                buffer.read()  # For its guard zones.
            buffer.free()

    def record(self, name, result):
        print(
            name, json.dumps(result, separators=(",", ":")), sep="\t", file=self.output, flush=True
        )


if __name__ == "__main__":
    importlib.import_module(f"calls_{sys.argv[1]}").run(Lab(sys.argv[2]))

"""What a launcher does to a call. It needs no framework, so any Python with adapters runs it."""

import functools
import gc
import sys
import threading
import weakref

from cuwhy.adapters import array_layouts, launchers, pools
from cuwhy.adapters.launchers import UNKNOWN, Places

seen = []


def describe(value):
    if isinstance(value, BaseException):
        raise value
    seen.append(value)
    return UNKNOWN


def launch(*args, **keywords):
    return args, keywords


def described(call, *args, **keywords):
    seen.clear()
    assert call(*args, **keywords) == (args, keywords)
    return seen[:]


reader = launchers.Reader("cupy", lambda _: describe)
every = reader.function(launch, Places())
assert described(every) == []
assert described(every, *range(500), last=1) == list(range(500))
assert described(reader.function(launch, Places(first=2)), 1, 2, 3) == [3]
assert described(reader.function(launch, Places(first=2)), 1) == []
assert described(reader.function(launch, Places(indices=[-1, 0])), 1, 2, 3) == [3, 1]
assert described(reader.function(launch, Places(-1, indices=[1])), 1, (2, 3)) == [3]
picking = reader.function(launch, Places(holder=1), lambda _, named={}: named.get("values"))
assert described(picking, 0, (1, 2)) == [1, 2]
assert described(picking, 0, values=(3,)) == [3]
assert described(picking, 0, "no tuple") == []

values = [type(f"Class{number}", (), {})() for number in range(100)]
assert described(every, *values) == described(every, *values) == values


class Function:
    __call__ = reader.method(launch, Places(first=1))


function = Function()
seen.clear()
assert function(1, two=2) == ((function, 1), {"two": 2}) and seen == [1]
subclass = reader.subclass(functools.partial, Places(holder=0), lambda *_: None)
assert described(type("Kernel", (subclass,), {})(launch), (4, 5), six=6) == [4, 5]

# It keeps neither an argument, nor what it stands in for once it is gone.
argument, wrapped = Function(), functools.partial(launch)
references = [weakref.ref(argument), weakref.ref(wrapped)]
reader.function(wrapped, Places())(argument)
seen.clear()
del argument, wrapped
gc.collect()
assert [reference() for reference in references] == [None, None]

try:
    every(KeyboardInterrupt())
    sys.exit("the interruption was lost")
except KeyboardInterrupt:
    pass
assert described(every, 1, ValueError("its own slip"), 2) == [1]


class Array:
    """As a GPUArray, whose layout is by attributes."""

    dtype, shape, strides, gpudata = object(), (3,), (4,), 1 << 40


def describe_array(array):
    seen.append(array)
    head = launchers.core.type_number("float32", "f", 4) << 16 | 1 << 8 | launchers.core.ARRAY
    return (head, 1 << 40, 3, 4)


def count_descriptions(array, threads=1):
    how = launchers.Readable(describe_array, array_layouts.of_pycuda())
    call = launchers.Reader("pycuda", lambda _: how).function(launch, Places())
    workers = [threading.Thread(target=call, args=[array] * 50) for _ in range(threads)]
    seen.clear()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return len(seen)


assert count_descriptions(Array()) == 1
assert count_descriptions(Array(), threads=8) <= 8
# A layout that disagrees with Python, or does not fit, leaves the work to Python.
for name, value in [("strides", (8,)), ("shape", [3]), ("shape", ("3",)), ("gpudata", None)]:
    odd = Array()
    setattr(odd, name, value)
    assert count_descriptions(odd) == 50, name

assert pools.allocate(**{"".join(["mem", "_ptr"]): 0, "size": 4, "other": None}) is None
assert pools.free(1 << 40) is pools.ignore(1, two=2) is None
for wrong in (lambda: pools.allocate(1 << 40), lambda: pools.free("here"), pools.free):
    try:
        wrong()
        sys.exit("a pool's function took a wrong call")
    except TypeError:
        pass
print("ok")

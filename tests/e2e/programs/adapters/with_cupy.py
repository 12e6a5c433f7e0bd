import contextlib
import pickle
import threading
import weakref

import cupy as cp
import numpy as np
from cupyx import jit
from scenarios import adapter_calls, main, scenario

HEADER = """
typedef float real;
"""
BODY = """
extern "C" __global__ void scale(float *x, float factor) {
    x[threadIdx.x] *= factor;  // BLAME pool_neighbour
}
extern "C" __global__ void follow(real **slot, int i) {
    (*slot)[i] = %s;  // BLAME pointer_in_memory
}
"""
MODULE = cp.RawModule(code=HEADER + BODY % "1.0f")
scale = MODULE.get_function("scale")
assert isinstance(scale, cp.RawKernel)


def ones(count, dtype=np.float32):
    return cp.asarray(np.ones(count, dtype))


@scenario
def pool_neighbour(faulty):
    x = ones(10)
    scale((1,), (10 + faulty,), (x, np.float32(2)))
    assert x.get().tolist() == [2] * 10


@scenario
def pointer_in_memory(faulty):
    made = []
    thread = threading.Thread(target=lambda: made.append(ones(6)))
    thread.start()
    thread.join()
    slot = cp.asarray(np.array([made[0].data.ptr], np.uintp))
    MODULE.get_function("follow")((1,), (1,), (slot, np.int32(5 + faulty)))


@scenario
def freed_block(faulty):
    x = ones(4000)
    address = np.uintp(x.data.ptr)
    if faulty:
        del x
    scale((1,), (8,), (address, np.float32(2)))


@scenario
def python_float(faulty):
    scale((1,), (4,), (ones(4), 2.0 if faulty else np.float32(2)))  # BLAME python_float


@scenario
def dtype(faulty):
    scale((1,), (4,), (ones(4, np.float64 if faulty else np.float32), np.float32(2)))  # BLAME dtype


@scenario
def strided(faulty):
    scale((1,), (4,), (ones(8)[:: 1 + faulty], np.float32(2)))  # BLAME strided


def kernel(name, body, parameters="float *x"):
    return cp.RawKernel(f'extern "C" __global__ void {name}({parameters}) {{ {body} }}', name)


@scenario
def reshaped(faulty):
    clear = kernel("clear", "x[threadIdx.x] = 0;")
    x = ones(24)
    for threads in (24, 24, 24 + faulty):
        clear((1,), (threads,), (x,))
        x.shape = (4, 6) if x.ndim == 1 else (3, 8)


@scenario
def reborn(faulty):
    """Each array takes the last one's place, in Python's memory and in the pool."""
    mark = kernel("mark", "x[threadIdx.x] = 1;")
    for length in (12, 12, 12 - faulty):
        x = ones(length)
        mark((1,), (12,), (x,))
        reference = weakref.ref(x)
        del x
        assert reference() is None


@scenario
def by_keyword(faulty):
    fill = kernel("fill", "x[threadIdx.x] = 2;")
    fill((1,), block=(5 + faulty,), args=(ones(20)[:5],))


@scenario
def subclassed(faulty):
    class Short(cp.RawKernel):
        def __call__(self, *args):
            super().__call__((1,), (3 + faulty,), args)

    plain = pickle.loads(pickle.dumps(kernel("trim", "x[threadIdx.x] = 4;")))
    Short(plain.code, plain.name)(ones(20)[:3])


@scenario
def many_arrays(faulty):
    last = kernel("last", "x79[threadIdx.x] = 3;", ", ".join(f"float *x{n}" for n in range(80)))
    x = ones(20)
    last((1,), (7 + faulty,), (*[x] * 79, x[:7]))


@scenario
def after_refusal(_):
    """The arguments of a call that CuPy refuses must not be taken for the next launch's."""
    with contextlib.suppress(TypeError):
        scale((1,), (4,), (ones(4, np.float64), 2.0), unknown=1)
    scale.kernel((1,), (4,), (ones(4), np.float32(2)))


@scenario
def without_python(_):
    x = ones(8)
    assert adapter_calls(lambda: scale((1,), (4,), (x[2:], np.float32(2)), shared_mem=0)) == []
    assert adapter_calls(lambda: x + x) == []


@scenario
def elementwise(faulty):
    shift = cp.ElementwiseKernel(
        "raw float32 x, int32 by",
        "float32 y",
        "y = x[i + by];",  # BLAME elementwise
    )
    shift(ones(8), int(faulty), ones(8))


@scenario
def translated(faulty):
    @jit.rawkernel()
    def repeat(x, y):
        for turn in range(2):
            i = jit.grid(1)
            if turn:
                y[i] = x[0]  # BLAME translated
            else:
                i += i

    repeat[1, 12 + faulty](ones(12), ones(12))


@jit.rawkernel(device=True)
def element(cells, i):
    return cells[i]  # BLAME translated_callee


@scenario
def translated_callee(faulty):
    @jit.rawkernel()
    def look_ahead(x, y):
        y[0] = element(x, 14)

    look_ahead[1, 1](ones(15 - faulty), ones(1))


@scenario
def reused_block(faulty):
    ones(300)
    x = cp.empty(300, np.float32) if faulty else ones(300)
    scale((1,), (8,), (x, np.float32(2)))


@scenario
def full_pool(faulty):
    """The second array fits only once the pool has given back the first."""
    free, _ = cp.cuda.runtime.memGetInfo()
    first = cp.empty(free // 10 * 6, np.uint8)
    if not faulty:
        del first
    cp.empty(free // 10 * 7, np.uint8)  # BLAME full_pool


main()

"""Correct uses of pinned, mapped and managed memory in one framework:  PROGRAM FRAMEWORK"""

import sys
import threading

import numpy as np

COUNT = 4096
FILL = 'extern "C" __global__ void fill(int *out) { out[blockIdx.x * 256 + threadIdx.x] = 7; }'


def look(values):
    assert (np.asarray(values) == 7).all()
    values[:] = 0


def with_numba():
    from numba import cuda

    @cuda.jit
    def fill(out):
        out[cuda.grid(1)] = 7

    stream, event = cuda.stream(), cuda.event()
    device, pinned = cuda.device_array(COUNT, np.int32), cuda.pinned_array(COUNT, np.int32)
    for values in cuda.managed_array(COUNT, np.int32), cuda.mapped_array(COUNT, np.int32):
        fill[16, 256](values)
        fill[16, 256](values)
        cuda.synchronize()
        look(values)
        with stream.auto_synchronize():
            fill[16, 256, stream](values)
        look(values)
        fill[16, 256, stream](values)
        event.record(stream)
        while not event.query():
            pass
        look(values)
        fill[16, 256, stream](values)
        waiter = threading.Thread(target=stream.synchronize)
        waiter.start()
        waiter.join()
        look(values)
    fill[16, 256](pinned)
    look(pinned)
    fill[16, 256, stream](device)
    device.copy_to_host(pinned, stream)
    cuda.to_device(pinned, stream).copy_to_host(pinned, stream)
    stream.synchronize()
    look(pinned)


def with_cupy():
    import cupy as cp
    import cupyx

    fill = cp.RawKernel(FILL, "fill")
    device, pinned = cp.empty(COUNT, np.int32), cupyx.empty_pinned(COUNT, np.int32)
    fill((16,), (256,), (device,))
    look(device.get(out=pinned))
    with cp.cuda.Stream(non_blocking=True) as stream:
        device.get(out=pinned, blocking=False)
        device.set(pinned)
        stream.record().synchronize()
        look(pinned)
        device.get(out=pinned, blocking=False)
        while not stream.done:
            pass
        look(pinned)
    with cp.cuda.using_allocator(cp.cuda.MemoryPool(cp.cuda.malloc_managed).malloc):
        for _ in range(3):
            managed = cp.asarray(np.zeros(COUNT, np.int32))
            fill((16,), (256,), (managed,))
            look(managed.get())


def with_pycuda():
    import pycuda.autoinit
    from pycuda import driver, gpuarray
    from pycuda.compiler import SourceModule

    fill = SourceModule(FILL, no_extern_c=True).get_function("fill")
    shape = {"grid": (16, 1), "block": (256, 1, 1)}
    stream, pinned = driver.Stream(), driver.pagelocked_empty(COUNT, np.int32)
    managed = driver.managed_empty(COUNT, np.int32, mem_flags=driver.mem_attach_flags.GLOBAL)
    fill(managed, **shape)
    fill(managed, **shape)
    pycuda.autoinit.context.synchronize()
    look(managed)
    fill(driver.Out(pinned), **shape)
    look(pinned)
    first, second = driver.mem_alloc(pinned.nbytes), driver.mem_alloc(pinned.nbytes)
    fill(first, stream=stream, **shape)
    driver.memcpy_dtoh_async(pinned, first, stream)
    driver.memcpy_htod_async(second, pinned, stream)
    gpuarray.to_gpu_async(pinned, stream=stream).get_async(stream, pinned)
    driver.Event().record(stream).synchronize()
    look(pinned)
    driver.memcpy_dtoh_async(pinned, first)
    driver.memcpy_htod(second, pinned)
    look(pinned)


globals()[f"with_{sys.argv[1]}"]()
print("ok")

"""Cells that die and are born again at one address call one function. Any Python runs this."""

import ctypes
import gc

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuwhy_site.restype = ctypes.c_void_p
buffers, addresses, sites = [], set(), {}


def allocate():
    buffers.append(ctypes.c_uint64())
    cuda.cuMemAlloc_v2(ctypes.byref(buffers[-1]), ctypes.c_size_t(400))
    sites[number] = cuda.cuwhy_site()  # As an adapter's call finds its Python stack.


def run_cell(number):
    # Odd ones differ only at the head of their table of lines.
    name = "cell-19.py" if number % 2 else f"cell-{number}.py"
    cell = compile("\n" * number + "allocate()" + "\nrest = len(sites) + 1" * 20, name, "exec")
    addresses.add(id(cell))
    for _ in range(2):
        exec(cell)


for number in range(20):
    run_cell(number)
    gc.collect()
print(len(addresses), len(set(sites.values())))
cuda.cuMemcpyHtoD_v2(buffers[-1], bytes(800), ctypes.c_size_t(800))

"""Kernels that cuda.core and CuPy compile from strings:  PROGRAM faulty|fixed"""

import sys
from contextlib import suppress

import cupy as cp
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, Program, ProgramOptions, launch

FIXED = sys.argv[1] == "fixed"
device = Device()
device.set_current()
TARGET = f"sm_{device.arch}"


def compiled(source, kind="cubin", names=(), **options):
    program = Program(source, "c++", ProgramOptions(arch=TARGET, **options))
    return program.compile(kind, name_expressions=names)  # BLAME call


def run(kernel):
    cells = cp.zeros(32, cp.int32)
    config = LaunchConfig(grid=1, block=32 if FIXED else 33)
    launch(device.default_stream, config, kernel, cells.data.ptr)
    device.sync()
    assert cells.get().sum() == 96


def attempt(action):
    with suppress(*([] if FIXED else [Exception])):
        action()


def choose(wrong, right):
    return right if FIXED else wrong


TEMPLATE = f"""
namespace {{
template <typename T> __global__ void fill(T *cells) {{
    cells[threadIdx.x] = {1 + 2};  // BLAME template
}}
}}
"""
CALLER = """
__device__ void put(int *to);
extern "C" __global__ void fill(int *cells) { put(cells + threadIdx.x); }
"""
CALLEE = """
__device__ void put(int *to) {
    *to = 3;  // BLAME lto
}
"""
HEADER = """
#include <stdio.h>  // BLAME header
__global__ void nothing() {}
"""
HOST_FUNCTION = f"""
{choose("", "__device__")} int twice(int x) {{ return 2 * x; }}  // BLAME host-function
"""
SHARED = f"""
__global__ void stage(float *x) {{
    __shared__ float tile[{choose(20000, 2000)}];
    tile[threadIdx.x] = *x;
    *x = tile[blockIdx.x];
}}
"""
RAW = f"""
extern "C" __global__ void clear(float *x) {{
    x[threadIdx.x] = {choose("zero", "0")};  // BLAME raw
}}
"""

run(compiled(TEMPLATE, names=["fill<int>"]).get_kernel("fill<int>"))
parts = [compiled(each, "ltoir", link_time_optimization=True) for each in (CALLER, CALLEE)]
linker = Linker(*parts, options=LinkerOptions(arch=TARGET, link_time_optimization=True))
run(linker.link("cubin").get_kernel("fill"))
if not FIXED:
    attempt(lambda: compiled(HEADER))
attempt(lambda: compiled(HOST_FUNCTION))
attempt(lambda: compiled(SHARED))
attempt(cp.RawKernel(RAW, "clear").compile)
double = cp.ElementwiseKernel(
    "T x",
    "T y",
    choose("y = twice(x) + 1", "y = 2 * x + 1"),  # BLAME elementwise
    "double_it",
)
attempt(lambda: double(cp.zeros(3)))
print("ok")
sys.exit(not FIXED)

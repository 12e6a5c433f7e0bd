import cupy
import numpy as np
from scenarios import main, scenario

try:
    from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
except ImportError:
    from cuda.core.experimental import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = """
template <typename T> __global__ void fill(T *cells) {
    cells[threadIdx.x] = 3;  // BLAME template
}

extern "C" __global__ void clear(int *counts) {
    counts[threadIdx.x] = 0;  // BLAME buffer
}

extern "C" __global__ void scale(float *values, float factor) { values[threadIdx.x] *= factor; }
"""

device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch="sm_{}{}".format(*device.compute_capability))
code = Program(SOURCE, "c++", options).compile("cubin", name_expressions=["fill<float>"])


def run(name, threads, *arguments):
    device.sync()
    config = LaunchConfig(grid=1, block=threads)
    launch(stream, config, code.get_kernel(name), *arguments)  # BLAME python_float
    stream.sync()


@scenario
def template(faulty):
    cells = cupy.empty(30, "float32")
    run("fill<float>", 30 + faulty, cells.data.ptr)
    assert cells.get().sum() == 90


@scenario
def buffer(faulty):
    run("clear", 12 + faulty, device.allocate(48, stream=stream))


@scenario
def python_float(faulty):
    values = cupy.ones(4, "float32")
    run("scale", 4, values.data.ptr, 2.5 if faulty else np.float32(2.5))
    assert values.get().sum() == 10


main()

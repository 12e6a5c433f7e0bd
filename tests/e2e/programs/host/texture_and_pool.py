"""One thread runs a kernel that reads a texture, while another takes blocks from CuPy's pool."""

import threading

import cupy as cp
import numpy as np
from cupy.cuda import runtime, texture

SOURCE = """extern "C" __global__ void sample(cudaTextureObject_t table, float *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = tex1Dfetch<float>(table, threadIdx.x);
}"""
values = cp.asarray(np.ones(256, np.float32))
channels = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
resource = texture.ResourceDescriptor(
    runtime.cudaResourceTypeLinear, arr=values, chDesc=channels, sizeInBytes=values.nbytes
)
table = texture.TextureObject(resource, texture.TextureDescriptor())
out = cp.empty(256 * 512, cp.float32)
done = threading.Event()


def allocate():
    while not done.wait(0.001):
        cp.empty(100)


threading.Thread(target=allocate).start()
sample = cp.RawKernel(SOURCE, "sample")
for _ in range(10):
    sample((512,), (256,), (table, out))
done.set()
print("ok" if out.get().all() else "wrong")

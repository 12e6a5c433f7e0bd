"""Graphs that use blocks of CuPy's pool. Only the two arrays that `fixed` keeps are needed."""

import sys

import cupy

fill = cupy.RawKernel('extern "C" __global__ void fill(float *p) { p[threadIdx.x] = 1; }', "fill")
stream = cupy.cuda.Stream(non_blocking=True)

with stream:
    filled, cleared, replaced = (cupy.ones(100, "f") for _ in range(3))
    total = replaced + replaced
    fill((1,), (64,), (total,))
    stream.begin_capture()
    fill((1,), (64,), (filled,))  # BLAME kernel
    cleared.data.memset_async(0, 400, stream)  # BLAME fill
    cupy.add(total, total, out=replaced)
    outlives_capture = replaced + replaced
    cupy.add(outlives_capture + outlives_capture, replaced, out=total)
    del replaced
    graph = stream.end_capture()
    graph.launch(stream)
    del outlives_capture
    graph.launch(stream)
    # These take the temporaries' blocks, and give them back.
    others = [cupy.empty(100, "f") for _ in range(4)]
    del others
    graph.launch(stream)
    stream.synchronize()
    if sys.argv[1:] != ["fixed"]:
        del filled, cleared  # FREE
    graph.launch(stream)
    stream.synchronize()
print("ok")

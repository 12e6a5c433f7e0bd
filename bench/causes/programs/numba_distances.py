"""The distance of each point from each centre."""

import numpy as np
from numba import cuda


@cuda.jit
def measure(points, centres, out):
    i, j = cuda.grid(2)
    if i < points.shape[0] and j < centres.shape[0]:
        total = 0.0
        for k in range(points.shape[1]):
            total += (points[i, k] - centres[j, k]) ** 2
        out[i, j] = total


n, m = 50, 6
ps, cs = np.random.default_rng(1).random((2, n, 3))
points = cuda.to_device(ps)
centres = cuda.to_device(cs[:m])
out = cuda.device_array((n, m), np.float64)
measure[((n + 15) // 16, (m + 3) // 4), (16, 4)](points, centres, out)
assert np.allclose(out.copy_to_host(), ((ps[:, None] - cs[None, :m]) ** 2).sum(2))

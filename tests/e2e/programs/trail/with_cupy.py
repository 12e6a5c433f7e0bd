import sys

import cupy as cp
import numpy as np

FIXED = "fixed" in sys.argv
SOURCE = """
extern "C" __global__ void look_up(const int *ids, const float *table, float *out) {
    out[threadIdx.x] = table[ids[threadIdx.x]];  // BLAME look_up
}"""

ids, table = cp.asarray(np.int32([0, 3 if FIXED else 9])), cp.asarray(np.float32([1, 2, 3, 4]))
cp.RawKernel(SOURCE, "look_up")((1,), (2,), (ids, table, cp.empty(2, np.float32)))
cp.log(cp.asarray([1.0, 2 if FIXED else -2]))  # BLAME logarithm
# These pass NaNs on, or make and mask their own.
gaps = cp.asarray([0, 2, np.nan])
cp.nanmean(cp.sinc(gaps))
shares = cp.asarray([0.0, 0.5])
cp.where(shares > 0, -(shares * cp.log(shares)), 0)
ratios = shares / shares
ratios[cp.isnan(ratios)] = 0
for value in (0, 1):
    ratios = shares / shares
    ratios[0] = value
# What the host fetches of these has no NaN.
ratios = shares / shares
assert ratios[1:].sum().get() == 1
assert ((shares / shares).astype(np.float16) * 2)[1:].get() == 2

# These are used, although the last thing to be fetched has none.
# A card replays only a kernel's first launches, so they have a type of their own.
offset, shares = 1 if FIXED else 0, shares.astype(np.float32)
fetched = shares / (shares + offset)  # BLAME fetched
(-fetched.astype(np.float16)).copy().get()
fetched[1:].get()
compared = shares / (shares + offset)  # BLAME compared
bool(cp.allclose(compared, 1))
powers = cp.exp(cp.asarray([1.0, 7 if FIXED else 1000]))
float((powers / powers.sum()).sum())  # BLAME softmax

shift = cp.ElementwiseKernel("raw T a, int32 by", "T b", "b = a[i * by]", "shift")  # BLAME shift
shift(cp.arange(4), 2 - offset, cp.empty(4, int))
print("ok")

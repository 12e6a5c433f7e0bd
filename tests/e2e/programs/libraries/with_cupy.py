"""Mistakes that show in library calls which CuPy makes, whose parameters its user never sees."""

import sys

import cupy as cp
import cupyx.scipy.sparse
from cupy import cublas

fixed = "fixed" in sys.argv
ones = cp.ones(8, cp.float32)

gram = (cp.zeros if fixed else cp.empty)((8, 8), cp.float32, order="F")
cublas.syrk("N", cp.ones((8, 5), cp.float32), out=gram)
gram @ ones  # BLAME triangle

short = cp.ones(8, cp.float32)
wide = cp.lib.stride_tricks.as_strided(short, (1 if fixed else 8, 8), (32, 4))
wide @ ones  # BLAME strides

columns, offsets = cp.array([1, 7 if fixed else 9], cp.int32), cp.arange(3, dtype=cp.int32)
sparse = cupyx.scipy.sparse.csr_matrix((ones[:2], columns, offsets), shape=(2, 8))
sparse @ ones  # BLAME column
print("ok")

"""Tells the core of a pool's blocks, through functions that are quick enough for each new array.

`allocate(mem_ptr, size)` and `free(mem_ptr)` ignore other keywords, and `ignore` does nothing. So
they serve as CuPy's hooks as they are.
"""

from __future__ import annotations

import ctypes

from cuwhy import core

allocate, free, ignore = core.declare_with_gil("cuwhy_pool_functions", ctypes.py_object)()

"""Runs each program that is named in a forked child, so that the frameworks are imported once.

It prints the child's process id and its exit status.
"""

import importlib
import os
import runpy
import sys
import warnings

warnings.simplefilter("ignore")
for framework in ("cupy", "numba.cuda"):
    importlib.import_module(framework)
for path in sys.argv[1:]:
    if not (child := os.fork()):
        runpy.run_path(path)
        sys.exit()
    print(child, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

"""Runs each program that is named in a forked child, so that the frameworks are loaded once.

For each it prints a line of JSON: whether it failed, and its findings as a user would read them.
"""

import json
import os
import runpy
import sys
import warnings

from cupy.cuda import nvrtc
from cuwhy.session import Session

warnings.simplefilter("ignore")
# With its cache, NVRTC would start CUDA, which a child could then not use.
nvrtc.compileProgram(nvrtc.createProgram("", "empty.cu", (), ()), ["-no-cache"])
if "numba" in os.path.basename(sys.argv[1]):
    import numba.cuda  # noqa: F401

collector = Session(is_own=False)
collector.take()
for path in sys.argv[1:]:
    if not (child := os.fork()):
        runpy.run_path(path)
        sys.exit()
    has_failed = os.waitpid(child, 0)[1] != 0
    texts = [each.text for each in collector.take(failed=has_failed).findings]
    print(json.dumps([has_failed, texts]), flush=True)

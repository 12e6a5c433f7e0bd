"""Is killed while one NaN is held back, and after another has been masked."""

import importlib
import os
import signal
import sys

framework = importlib.import_module(sys.argv[1])
options = {"device": "cuda"} if sys.argv[1] == "torch" else {}
shares = framework.asarray([0.0, 0.5], **options)
for _ in range(2):
    framework.nan_to_num(shares / shares)
ratios = shares / shares  # BLAME
float(framework.asarray([1.0], **options)[0])
os.kill(os.getpid(), signal.SIGKILL)

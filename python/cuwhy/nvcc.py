"""`cuwhy-nvcc`: the nvcc of NVIDIA's wheel, which is on no PATH, with the flags that give lines."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def main() -> None:
    for folder in sys.path:
        nvcc = Path(folder, "nvidia/cu13/bin/nvcc")
        if nvcc.is_file():
            given = sys.argv[1:]
            lines = [] if {"-G", "--device-debug"} & set(given) else ["-lineinfo"]
            os.execv(nvcc, [str(nvcc), "-g", *lines, f"-L{nvcc.parent.parent}/lib", *given])
    sys.exit("cuwhy-nvcc: NVIDIA's compiler is not installed here; pip install 'cuwhy[nvcc]'")

"""Finds each line of a long CUDA C string in the file that holds it, as an adapter does."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from cuwhy import sources

FUNCTION = "__device__ float f%d(float x)\n{\n    float y = 0;\n    return x + y;\n}\n"


def main() -> None:
    line_count = int(sys.argv[1])
    source = "".join(FUNCTION % number for number in range(line_count // FUNCTION.count("\n")))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.py").write_text(f'SOURCE = """{source}"""')
        sys.path.insert(0, folder)
        __import__("kernels")
        wall, cpu = time.perf_counter(), time.process_time()
        origin = sources.find_origin(f"#define N 1\n{source}")
        figures = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    assert origin and origin.lines[1:] == list(range(1, line_count + 2))
    print(json.dumps(figures | {"kilobytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}))


main()

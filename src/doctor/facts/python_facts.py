"""Print facts about a Python environment for python.c: a line each, with tabs between fields.

With no argument, the version and the packages. With a framework's name, whether it can compile a
kernel, and for which targets. That needs no card, and writes to no cache.
"""

import os
import sys

# A file in the current folder must not stand in for a module.
sys.path[:] = [folder for folder in sys.path if folder]


def list_packages():
    from importlib import metadata

    print("python", sys.version.split()[0], sep="\t")
    for package in metadata.distributions():
        name = (package.metadata["Name"] or "").lower().replace("_", "-")
        print("package", name, package.version, sep="\t")
    find_torch_build()


def find_torch_build():
    """Its file of versions is read, since importing it takes seconds."""
    import importlib.util
    import re

    spec = importlib.util.find_spec("torch")
    path = os.path.join(os.path.dirname(spec.origin or ""), "version.py") if spec else ""
    if os.path.isfile(path):
        with open(path) as file:
            found = re.search(r"^cuda\b.*= ['\"](\d+)\.(\d+)", file.read(), re.M)
        if found:
            print("torch-cuda", int(found[1]) * 1000 + int(found[2]) * 10, sep="\t")


def print_targets(names):
    if names:
        print("\ntargets", " ".join(names), sep="\t")


def import_torch():
    import torch

    # get_arch_list() gives nothing unless a card works.
    print_targets((torch._C._cuda_getArchFlags() or "").split())


def compile_with_numba():
    from numba import cuda, float32

    def double(values):
        values[cuda.grid(1)] *= 2

    cuda.compile_ptx(double, (float32[:],), cc=(7, 5))
    from numba.cuda.cudadrv import nvrtc

    print_targets([f"sm_{cc[0]}{cc[1]}" for cc in getattr(nvrtc, "get_supported_ccs", tuple)()])


def compile_with_cupy():
    # Importing CuPy creates this folder unless it exists.
    os.environ["CUPY_CACHE_DIR"] = os.sep
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram("__global__ void nothing() {}", "nothing.cu", [], [])
    nvrtc.compileProgram(program, [])
    print_targets([f"sm_{number}" for number in nvrtc.getSupportedArchs()])


def try_compiling(framework):
    trials = {"Numba": compile_with_numba, "CuPy": compile_with_cupy, "PyTorch": import_torch}
    try:
        trials[framework]()
    except Exception as error:
        print("\nfailed", " ".join(f"{type(error).__name__}: {error}".split())[:400], sep="\t")


if sys.argv[1:]:
    try_compiling(sys.argv[1])
else:
    list_packages()

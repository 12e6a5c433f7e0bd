"""The inputs that each target starts from, all made from this project's own sources."""

import json
import re
import subprocess
from pathlib import Path

from differential import runner

TESTS = Path(__file__).parent.parent
KERNELS = TESTS / "unit/image/samples/kernels.cu"
FORMS_PER_SUITE = 80
HOST_SOURCE = """
namespace maths { template <class T> inline T twice(T x) { return x * x + 1; } }
int apply(int x) { return [&] { return maths::twice(x); }(); }
extern "C" int plain(int x) { return apply(x) + maths::twice(2.0f * x); }
"""


def compiled(folder, command, **options):
    output = folder / "compiled"
    subprocess.run([*command, "-o", output], check=True, **options)
    return output.read_bytes()


def nvcc(folder, *variants):
    return [compiled(folder, ["nvcc", KERNELS, *flags.split()]) for flags in variants]


def generated_ptx():
    for suite in runner.SUITES:
        cases = list(runner.load_suite(suite).values())
        for case in cases[:: 1 + len(cases) // FORMS_PER_SUITE]:
            yield runner.module_text([case]).encode()


def ptx(folder):
    yield (TESTS / "unit/ptx/sample.ptx").read_bytes()
    yield from nvcc(folder, "-ptx -lineinfo")
    yield from generated_ptx()


def instrument(folder):
    """One kernel to an input, with calls, loaded pointers, loops and every space among them."""
    source = TESTS / "e2e/programs/card_checks.cu"
    text = compiled(folder, ["nvcc", "-w", "-arch=sm_90", "-ptx", source])
    head, *kernels = re.split(rb"(?=\.visible \.entry)", re.sub(rb"//.*|\t", b"", text))
    yield from (head + kernel for kernel in kernels)
    yield from ptx(folder)


def cubin(folder):
    return nvcc(folder, "-cubin -arch=sm_90 -lineinfo", "-cubin -arch=sm_100 -rdc=true -G")


def fatbin(folder):
    modes = ["none", "speed -Xfatbin=-compress-all", "size -Xfatbin=-compress-all"]
    yield from nvcc(folder, *(f"-fatbin -arch=sm_86 --compress-mode={mode}" for mode in modes))
    yield from nvcc(folder, "-ptx", "-cubin")
    yield KERNELS.read_bytes()


def symbols(folder):
    common = "-x c++ - -shared -nostdlib -fPIC -Wl,-z,noseparate-code,-z,norelro"
    for compiler in ["g++ -O2 -g", "g++ -gdwarf-4", "clang -O2 -g", "g++ -s"]:
        yield compiled(folder, f"{compiler} {common}".split(), input=HOST_SOURCE.encode())


def names(_):
    source = re.sub(rb'"\s+"', b"", (TESTS / "unit/image/test_names.c").read_bytes())
    return re.findall(rb'"(_\w+)"', source)


def suppressions(_):
    yield b'data-race kernel=histogram* file="third party/hist.cu"\r\n# why\n* file=[a-z]\\*.py\n'
    yield "\ufeffout-of-bounds KERNEL=maths::scale<*> # é\n".encode()


def messages(_):
    frames = [{"file": "a.py", "function": "f", "line": 7}, {"file": "a.out", "address": 4660}]
    picture = {"array": "a", "element_count": 100, "lowest_index": -1, "highest_index": 127}
    picture |= {"grid": [2, 1, 1], "block": [64, 1, 1]}
    picture |= {"first_block": [1, 0, 0], "first_thread": [36, 0, 0]}
    finding = {"type": "finding", "pid": 4, "rank": 1, "kind": "out-of-bounds", "count": 28}
    finding |= {"severity": "error", "title": "t", "notes": ["at \x011\x02"], "fix": "f"}
    finding |= {"key": "k", "kernel": "add", "stops_program": True, "picture": picture}
    finding |= {"places": [{"role": "access", "frames": frames}, {"frames": frames[1:]}]}
    event = {"type": "event", "call": "cuMemAlloc", "detail": "4 B", "pid": 4, "stream": 1}
    event |= {"start": 10**15, "end": 10**15 + 50, "device_bytes": 4, "frames": frames}
    others = [
        finding | {"kind": "data-race", "severity": "error-if-program-fails"},
        event,
        {"type": "withdraw", "pid": 4, "kind": "out-of-bounds", "key": "k"},
        {"type": "device", "name": "H200", "virtual": True},
        {"type": "unchecked", "kernel": "add", "reason": "no PTX"},
        {"type": "line", "text": "one\ntwo", "rank": 0, "frames": frames},
        {"type": "progress", "kernel": "add", "seconds": 2, "blocks_done": 1, "block_count": 9},
        {"type": "take", "sources": {"a.py": "x\n" * 8}, "labels": {"a.py": "In [1]"}},
        {"type": "take", "color": True, "failed": True},
        {"type": "finish", "status": 1},
    ]
    for other in others:
        yield "".join(json.dumps(message) + "\n" for message in [finding, other, other]).encode()

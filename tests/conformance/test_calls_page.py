"""docs/calls.md is made from the virtual GPU's entry table and from libcudart's exports.

Run this file as a script to write it.
"""

import re
import subprocess
import textwrap
from pathlib import Path

import harness

PAGE = harness.ROOT / "docs" / "calls.md"
INTRODUCTION = """\
# Calls that the virtual GPU answers

<!-- `make calls-page` writes this page. -->

Each name stands for all of its versions and its per-thread-stream form. Any other call fails with
"not supported" and draws an `unsupported` finding that names it. On a real GPU every call goes to
NVIDIA's driver. [The virtual GPU](virtual-gpu.md) lists the arguments that it cannot take.

As on a card, the first versions whose sizes and addresses have 32 bits, such as the symbol
`cuMemAlloc` without `_v2`, fail with `CUDA_ERROR_INVALID_CONTEXT`. On both back ends that is an
`api-error` that names the `_v2` symbol to use.

Names in **bold** are in the conformance program, whose answers match those of a real H200.
"""


def plain(symbol):
    return re.sub(r"(_v\d)?(_ptds|_ptsz)?$", "", symbol)


def driver_calls():
    table = (harness.ROOT / "src" / "vgpu" / "entries.def").read_text()
    parts = re.split(r"\n\n/\* (.*) \*/", table)[1:]
    return {
        title: {plain(name) for name in re.findall(r"\((\w+)", rows)}
        for title, rows in zip(parts[::2], parts[1::2], strict=True)
    }


def runtime_calls():
    """The calls that libcudart lacks are its weak symbols."""
    library = harness.BUILD / "lib" / "cuwhy" / "virtual" / "libcudart.so.13"
    symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True)
    return {plain(name) for name in re.findall(r" T (cuda\w+)", symbols.stdout)}


def section(heading, names):
    recorded = "".join(path.read_text() for path in Path(__file__).parent.glob("*.txt"))
    compared = set(re.findall(r"^(cu\w+)[(:]", recorded, flags=re.M))
    words = [f"**{name}**" if name in compared else name for name in sorted(names)]
    return f"\n{heading}\n\n{textwrap.fill(', '.join(words), 100)}\n"


def page():
    driver, runtime = driver_calls(), runtime_calls()
    text = f"{INTRODUCTION}\n## Driver API ({sum(map(len, driver.values()))} calls)\n"
    text += "".join(section(f"### {title}", names) for title, names in driver.items())
    return text + section(f"## Runtime API ({len(runtime)} calls)", runtime)


def test_page_is_up_to_date():
    assert PAGE.read_text() == page(), "docs/calls.md is out of date: run `make calls-page`"


if __name__ == "__main__":
    PAGE.write_text(page())

"""The virtual GPU answers every version of a call, or none."""

import re
import subprocess

import harness
from test_calls_page import plain


def test_no_call_is_answered_in_only_some_versions():
    library = harness.BUILD / "lib" / "cuwhy" / "libcuda.so.1"
    symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True)
    exported = set(re.findall(r" T (cu[A-Z]\w+?)(?:_ptds|_ptsz)?$", symbols.stdout, flags=re.M))
    table = (harness.ROOT / "src" / "vgpu" / "entries.def").read_text()
    answered = set(re.findall(r"^VGPU_\w+\((\w+?)(?:_ptds)?[,)]", table, flags=re.M))
    names = set(map(plain, answered))
    assert {symbol for symbol in exported if plain(symbol) in names} == answered

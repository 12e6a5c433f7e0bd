"""src/api/effects.def has one row for each call that the installed headers declare."""

import re
from collections import Counter

import harness
import pytest

TABLE = (harness.ROOT / "src/api/effects.def").read_text()
# This macro makes each header declare its calls' old and per-thread versions too.
HEADERS = {
    "cuda.h": "__CUDA_API_VERSION_INTERNAL",
    "cuda_runtime_api.h": "__CUDART_API_VERSION_INTERNAL",
}


def declared_calls(header):
    command = ["cc", "-E", "-P", f"-D{HEADERS[header]}", f"-I{harness.toolkit()}/include", "-"]
    done = harness.run_process(command, stdin=f"#include <{header}>\n")
    assert done.returncode == 0, done.stderr
    symbols = re.findall(r"\b(cu(?:da)?[A-Z]\w*)\s*\((?!\s*\*)", done.stdout)
    return {re.sub(r"(_v\d+)?(_ptds|_ptsz)?$", "", symbol) for symbol in symbols}


def listed_calls(table):
    code = re.sub(r"/\*.*?\*/", "", table, flags=re.S)
    rows = re.findall(r"^(?:CALL\(\w+,|RUNTIME_ALONE\()([^)]*)\)", code, flags=re.M)
    return [name for row in rows for name in re.findall(r"\w+", row)]


def missing(declared, table):
    return sorted(declared - set(listed_calls(table)))


def doubled(table):
    return [name for name, count in Counter(listed_calls(table)).items() if count > 1]


@pytest.fixture(scope="module")
def declared():
    return set().union(*map(declared_calls, HEADERS))


def test_each_declared_call_has_a_row(declared):
    assert missing(declared, TABLE) == []


def test_no_call_has_two_rows():
    assert doubled(TABLE) == []


def test_a_missing_row_is_noticed(declared):
    row = "CALL(ALLOCATES, cuMemAlloc, cudaMalloc)"
    assert missing(declared, TABLE.replace(row, f"/*\n{row} */")) == ["cuMemAlloc", "cudaMalloc"]


def test_a_doubled_row_is_noticed():
    assert doubled(f"{TABLE}CALL(NONE, cuMemFree,\n     cudaFree)") == ["cuMemFree", "cudaFree"]

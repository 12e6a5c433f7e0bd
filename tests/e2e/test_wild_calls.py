"""No call crashes on null, stale or wild handles and pointers. WILD_SEED tries other mixes."""

import json
import os
import re

import pytest
from harness import BUILD, ROOT

pytestmark = pytest.mark.virtual


def driver_calls():
    table = (BUILD / "src/api/api_entries.def").read_text()
    rows = re.findall(r"^API_ENTRY\((\w+)(.*)", table, re.M)
    # These rightly block their stream for ever. They share their checks with cuStreamWriteValue.
    rows = [row for row in rows if "WaitValue" not in row[0]]
    return {name: re.findall(r'\{"([^"]+)"', rest) for name, rest in rows}


def runtime_calls():
    source = "".join(path.read_text() for path in sorted((ROOT / "src/runtime").glob("*.c")))
    rows = re.findall(r"^RUNTIME_(?:STREAM_)?CALL\((cuda\w+),(.*?)\) \{", source, re.M | re.S)
    plain = re.compile(r"\b(const|struct|enum|union)\b|\s")
    return {
        name: [plain.sub("", type_name) for type_name in re.findall(r"\(([^,()]+),", rest)]
        for name, rest in rows
    }


@pytest.mark.parametrize(("table", "least"), [(driver_calls, 600), (runtime_calls, 150)])
def test_no_call_crashes(cuwhy, table, least):
    calls = table()
    assert len(calls) > least
    arguments = os.environ.get("WILD_SEED", 1), os.environ.get("WILD_TRIALS", 10)
    result = cuwhy.run("robustness/wild_calls.py", *arguments, stdin=json.dumps(calls), timeout=900)
    assert result.stdout == f"made {len(calls)} kinds of call\n", result.stdout
    assert "internal-error" not in result.kinds


def test_a_wild_pointer_is_named(cuwhy, cc):
    program = cc("robustness/load.c")
    says = r"cuMemAlloc is given a `dptr` that points to no host memory.*0x18.*missing &"
    cuwhy.run(program, "wild").assert_finding("api-error", blame="wild", says=says)
    cuwhy.run(program, "empty-list").assert_silent(prints="ok")

"""The examples in docs/findings.md are what cuwhy prints."""

import re

import harness
import pytest

PAGE = (harness.ROOT / "docs" / "findings.md").read_text()
EXAMPLES = {
    kind: text for text, kind in re.findall(r"```text\n(\w+\[([\w-]+)\].*?)```", PAGE, re.S)
}
FOLDER = harness.PROGRAMS / "host"

pytestmark = pytest.mark.virtual


def without_addresses(text):
    return re.sub("0x[0-9a-f]+", "0x", text)


@pytest.mark.parametrize("kind", re.findall(r"^\| \[`([\w-]+)`\]", PAGE, re.M))
def test_example(cuwhy, nvcc, kind):
    options = ["--leaks"] if kind == "leak" else []
    result = cuwhy.run(nvcc("host/manual.cu"), kind, options=options, cwd=FOLDER)
    assert result.kinds == [kind]
    assert without_addresses(result.stderr).startswith(without_addresses(EXAMPLES[kind]))


def test_trace_example(cuwhy, nvcc):
    line = re.search(r"## Tracing.*```text\n(.*?)\n```", PAGE, re.S)[1]
    assert line in cuwhy.run(nvcc("host/manual.cu"), "none", options=["--trace"], cwd=FOLDER).stderr


def test_example_of_a_missing_wait(cuwhy, nvcc):
    shown = re.search(r"\$ cuwhy run ./unwaited\n(.*?)```", PAGE, re.S)[1]
    assert cuwhy.run(nvcc("host/unwaited.cu"), cwd=FOLDER).stderr.startswith(shown)

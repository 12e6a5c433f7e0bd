"""The folders under src/ depend on each other in the order that docs/architecture.md gives."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src"
TOP_DOWN = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def upward_includes(folder: str, source: str) -> list[str]:
    allowed = TOP_DOWN[TOP_DOWN.index(folder) :]
    paths = re.findall(r'^\s*#\s*include "([^"]+/[^"]+)"', source, re.MULTILINE)
    return [path for path in paths if path.split("/")[0] not in allowed]


def test_the_table_lists_each_folder_once() -> None:
    assert sorted(TOP_DOWN) == sorted(path.name for path in SOURCES.iterdir() if path.is_dir())


def test_no_folder_includes_one_above_it() -> None:
    upward = [
        f"{file.relative_to(ROOT)} includes {path}"
        for folder in TOP_DOWN
        for file in (SOURCES / folder).rglob("*")
        if file.suffix in (".c", ".h", ".def")
        for path in upward_includes(folder, file.read_text())
    ]
    assert upward == []


def test_an_upward_or_relative_include_is_noticed() -> None:
    source = '#include "driver/a.h"\n#include "ledger/b.h"\n#include "../driver/c.h"\n'
    assert upward_includes("checks", source) == ["driver/a.h", "../driver/c.h"]

"""The shape of src/: what each folder may include and name, as docs/architecture.md gives it."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src"
OVERVIEW = (ROOT / "docs/architecture.md").read_text().split("\n## ")[0]
TOP_DOWN = re.findall(r"^\| `(\w+)/` \|", OVERVIEW, re.MULTILINE)
FILES = {
    str(file.relative_to(SOURCES)): file.read_text()
    for file in sorted(SOURCES.rglob("*"))
    if file.suffix in (".c", ".h", ".def")
}
LITERAL = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
COMMENT = r"/\*[\s\S]*?\*/|//.*"
FRAMEWORKS = re.findall(r"CUWHY_(\w+),", FILES["host/framework.h"])
# A framework's name anywhere in a word, or a use of its Python module under the usual alias.
FRAMEWORK_NAME = re.compile(
    "|".join([*FRAMEWORKS, "torch", r"\b(?:cp|tl|cuda|gpuarray)\.(?!h\b|async\b)\w+"]),
    re.IGNORECASE,
)


def without_comments(source: str) -> str:
    return re.sub(f"({LITERAL})|{COMMENT}", lambda match: match[1] or " ", source)


def framework_names(files: dict[str, str]) -> list[str]:
    return [
        f"{path} names {name}"
        for path, source in files.items()
        if path.startswith("checks/") and not path.startswith("checks/wording/")
        for name in FRAMEWORK_NAME.findall(without_comments(source))
    ]


def includers_of_vgpu(files: dict[str, str]) -> list[str]:
    return [
        path
        for path, source in files.items()
        if not path.startswith(("driver/virtual/", "vgpu/"))
        and re.search(r'^\s*#\s*include\s*["<](?:\S*/)?vgpu/', source, re.MULTILINE)
    ]


def doubled_tags(files: dict[str, str]) -> dict[str, list[str]]:
    """Structs, unions and enums share one name space."""
    definition = r"\b(?:struct|union|enum)\s+(?:__attribute__\(\(.*?\)\)\s*)?(\w+)\s*\{"
    paths = defaultdict(list)
    for path, source in files.items():
        for tag in re.findall(definition, re.sub(f"{LITERAL}|{COMMENT}", " ", source)):
            paths[tag].append(path)
    return {tag: where for tag, where in paths.items() if len(where) > 1}


def upward_includes(folder: str, source: str) -> list[str]:
    allowed = TOP_DOWN[TOP_DOWN.index(folder) :]
    paths = re.findall(r'^\s*#\s*include "([^"]+/[^"]+)"', source, re.MULTILINE)
    return [path for path in paths if path.split("/")[0] not in allowed]


def test_the_table_lists_each_folder_once() -> None:
    assert sorted(TOP_DOWN) == sorted(path.name for path in SOURCES.iterdir() if path.is_dir())


def test_no_folder_includes_one_above_it() -> None:
    upward = [
        f"{file} includes {path}"
        for file, source in FILES.items()
        for path in upward_includes(file.split("/")[0], source)
    ]
    assert upward == []


def test_an_upward_or_relative_include_is_noticed() -> None:
    source = '#include "driver/a.h"\n#include "ledger/b.h"\n#include "../driver/c.h"\n'
    assert upward_includes("checks", source) == ["driver/a.h", "../driver/c.h"]


def test_among_the_checks_only_wording_names_a_framework() -> None:
    assert framework_names(FILES) == []


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("if (launch->framework == CUWHY_NUMBA)", "NUMBA"),
        ("bool is_python = framework != CUWHY_CUDA_C;", "CUDA_C"),
        ('(struct spellings){.cupy = "a"}', "cupy"),
        ('note("/* PyTorch chose this */");', "PyTorch"),
        ('fix("pass cp.asarray(array)");', "cp.asarray"),
    ],
)
def test_a_frameworks_name_is_noticed(source: str, name: str) -> None:
    assert framework_names({"checks/calls/a.c": source}) == [f"checks/calls/a.c names {name}"]
    assert framework_names({"checks/wording/a.c": source}) == []


def test_a_comment_may_give_a_framework_as_its_reason() -> None:
    assert framework_names({"checks/calls/a.c": "#include <cuda.h>\n/* As Numba\n does. */"}) == []


def test_only_the_virtual_back_end_includes_the_virtual_gpu() -> None:
    assert includers_of_vgpu(FILES) == []


def test_an_include_of_the_virtual_gpu_is_noticed() -> None:
    paths = ["doctor/a.c", "driver/card/a.h", "driver/virtual/a.c", "vgpu/a.c"]
    assert includers_of_vgpu(dict.fromkeys(paths, '#include "vgpu/a.def"')) == paths[:2]


def test_no_tag_is_defined_twice() -> None:
    assert doubled_tags(FILES) == {}


def test_a_doubled_tag_is_noticed() -> None:
    files = {
        "a.c": "static struct pair {\n    enum side { LEFT } side;\n} pairs[2];",
        "b.c": "union side\n{ int a; }; struct pair; /* struct pair { */ p = (struct pair){0};",
    }
    assert doubled_tags(files) == {"side": ["a.c", "b.c"]}

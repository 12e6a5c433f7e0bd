"""Tells the user's files from libraries, and finds where a kernel's source string was written."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cuwhy.alignment import Literal, Source
from cuwhy.silence import silenced

_LIBRARY_ROOTS = (os.path.dirname(__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep)
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_KERNEL_MARKS = ("__global__", "__device__", "Kernel(")
_SOURCE_SUFFIXES = (".cu", ".cuh", ".cu.in", ".j2", ".jinja", ".jinja2", ".mako", ".tmpl")
_MOST_LINES_SKIPPED = 100  # Between two pieces of one literal.


class Origin(NamedTuple):
    file: str
    lines: list[int]  # For each line of the source, its line in `file`, or 0.


@functools.cache
def is_users(file: str) -> bool:
    return not (
        file.startswith(("<frozen ", *_LIBRARY_ROOTS)) or _LIBRARY_FOLDERS & set(file.split(os.sep))
    )


# CUDA C that a framework translated from the user's Python, and so is in no string of theirs.
_translations: dict[str, Origin] = {}


def note_origin(code: str, origin: Origin) -> None:
    """Have find_origin() know this code, whatever is put before and after it."""
    _translations[code] = origin


def find_origin(source: str, *, is_all_users: bool = False) -> Origin | None:
    """The user's file that holds most of this CUDA C, as a string or as the whole file.

    The source may have been formatted, joined from pieces, or wrapped in a framework's own code.
    `is_all_users` says that it has none of the last.
    """
    for code, (file, lines) in reversed(list(_translations.items())):
        if (start := source.find(code)) >= 0:
            return Origin(file, [0] * source.count("\n", 0, start) + lines)
    indexed = Source(source)
    best, best_score = None, 0
    for file, literals in _candidates():
        lines, score = indexed.align(literals, is_users=is_all_users)
        if score > best_score:
            best, best_score = Origin(file, lines), score
    return best


def names_kernel_of(source: str) -> bool:
    """Whether the user named this generated kernel, or left it its framework's default name."""
    names = set(re.findall(r"__global__ void (\w+)", source))
    return "kernel" in names or any(
        each.texts[0] in names for _, literals in _candidates() for each in literals
    )


def point_at(ptx: bytes, compiled_name: str, origin: Origin, copy: str | None = None) -> bytes:
    """Make the lines of PTX that was compiled from a file of that name into the origin's.

    Those that the origin lacks become lines of `copy`, a file that holds the source as compiled.
    """
    name = re.escape(os.fsencode(compiled_name))
    file = re.search(rb'\.file\s+(\d+)\s+"(?:[^"]*/)?%s".*' % name, ptx)
    if not file:
        return ptx
    spare = max(map(int, re.findall(rb"\.file\s+(\d+)", ptx))) + 1

    def declare(number: int, path: str) -> bytes:
        quoted = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
        return b'.file %d "%s"' % (number, quoted)

    def move(place: re.Match[bytes]) -> bytes:
        index = int(place[2]) - 1
        line = origin.lines[index] if 0 <= index < len(origin.lines) else 0
        if copy and not line and index >= 0:
            return b"%s %d %s" % (place[1], spare, place[2])
        return b"%s %s %d" % (place[1], file[1], line)

    files = [declare(int(file[1]), origin.file), *([declare(spare, copy)] if copy else [])]
    ptx = ptx.replace(file[0], b"\n".join(files))
    return re.sub(rb"(\.loc|inlined_at)\s+%s\s+(\d+)" % file[1], move, ptx)


def _users_files() -> list[str]:
    """Those on the stack first, innermost first, so that they win a tie."""
    files = []
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        files.append(frame.f_code.co_filename)
    # A notebook's earlier cells are in neither the stack nor a module.
    files += reversed(list(linecache.cache))
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would import it.
        if isinstance(module, type(sys)):
            files.append(object.__getattribute__(module, "__dict__").get("__file__"))
    return [file for file in dict.fromkeys(files) if isinstance(file, str) and is_users(file)]


def _candidates() -> Iterator[tuple[str, list[Literal]]]:
    for file in _users_files():
        text = "".join(linecache.getlines(file)) if not file.endswith(".so") else ""
        if any(mark in text for mark in _KERNEL_MARKS + _SOURCE_SUFFIXES):
            literals = _literals(text)
            yield file, literals
            yield from _named_files(file, literals)


def _named_files(file: str, literals: list[Literal]) -> Iterator[tuple[str, list[Literal]]]:
    """The CUDA C files that a Python file names, and so may have read."""
    for name in {each.texts[0] for each in literals if each.texts[0].endswith(_SOURCE_SUFFIXES)}:
        folder, relative = Path(file).parent, name.lstrip("/")
        for path in (folder / name, Path(name), folder / relative, folder / "templates" / relative):
            if os.path.isfile(path):
                texts = [line.strip() for line in path.read_text(errors="replace").split("\n")]
                yield str(path.absolute()), [Literal(texts, list(range(1, len(texts) + 1)))]
                break


@functools.lru_cache(maxsize=256)
def _literals(python: str) -> list[Literal]:
    try:
        with silenced():
            pending: list[ast.AST] = [ast.parse(python)]
    except (SyntaxError, ValueError):
        return []
    written = python.split("\n")
    found = []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.JoinedStr):
            parts = (str(p.value) if isinstance(p, ast.Constant) else "\0" for p in node.values)
            found.append(_number_lines("".join(parts), node, written))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.append(_number_lines(node.value, node, written))
        else:
            pending += ast.iter_child_nodes(node)
    return found


def _number_lines(value: str, node: ast.expr, written: list[str]) -> Literal:
    texts = [line.strip() for line in value.split("\n")]
    first, last = node.lineno, node.end_lineno or node.lineno
    if len(texts) == last - first + 1 and "\\n" not in "".join(written[first - 1 : last]):
        return Literal(texts, list(range(first, last + 1)))
    # Escapes, or adjacent literals, have moved the line breaks: look for each line's own text.
    numbers, line, column = [], first, 0
    for text in texts:
        start = text.partition("\0")[0]
        for candidate in range(line, min(last, line + _MOST_LINES_SKIPPED) + 1):
            at = written[candidate - 1].find(start, column if candidate == line else 0)
            if at >= 0:
                line, column = candidate, at + len(start)
                break
        numbers.append(line)
    return Literal(texts, numbers)

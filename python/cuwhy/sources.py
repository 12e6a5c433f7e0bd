"""Tells the user's files from libraries, and finds where a kernel's source string was written."""

from __future__ import annotations

import ast
import difflib
import functools
import linecache
import operator
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LIBRARY_ROOTS = (os.path.dirname(__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep)
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_KERNEL_MARKS = ("__global__", "__device__", "Kernel(")
_SOURCE_SUFFIXES = (".cu", ".cuh")
# A line this short, such as a brace, is in every kernel and is no evidence of where one came from.
_SHORTEST_EVIDENCE = 8
_PLACEHOLDER = re.compile(r"[\0$]|%[(a-z]|\{\w*\}|\b[A-Z_]{2,}\b")


class Origin(NamedTuple):
    file: str
    lines: list[int]  # For each line of the source, its line in `file`, or 0.


class _Literal(NamedTuple):
    texts: list[str]  # Its lines, stripped.
    numbers: list[int]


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


def find_origin(source: str) -> Origin | None:
    """The user's file that holds most of this CUDA C, as a string or as the whole file.

    The source may have been formatted, joined from pieces, or wrapped in a framework's own code.
    """
    for code, (file, lines) in reversed(list(_translations.items())):
        if (start := source.find(code)) >= 0:
            return Origin(file, [0] * source.count("\n", 0, start) + lines)
    texts = [line.strip() for line in source.split("\n")]
    best, best_score = None, 0
    for file, literals in _candidates():
        lines, score = _align(texts, literals)
        if score > best_score:
            best, best_score = Origin(file, lines), score
    return best


def names_kernel_of(source: str) -> bool:
    """Whether the user named this generated kernel, or left it its framework's default name."""
    names = set(re.findall(r"__global__ void (\w+)", source))
    return "kernel" in names or any(
        each.texts[0] in names for _, literals in _candidates() for each in literals
    )


def point_at(ptx: bytes, compiled_name: str, origin: Origin) -> bytes:
    """Make the lines of PTX that was compiled from a file of that name into the origin's."""
    name = re.escape(os.fsencode(compiled_name))
    file = re.search(rb'\.file\s+(\d+)\s+"(?:[^"]*/)?%s".*' % name, ptx)
    if not file:
        return ptx
    path = os.fsencode(origin.file).replace(b"\\", b"\\\\").replace(b'"', b'\\"')

    def move(place: re.Match[bytes]) -> bytes:
        index = int(place[2]) - 1
        return b"%s%d" % (place[1], origin.lines[index] if 0 <= index < len(origin.lines) else 0)

    ptx = ptx.replace(file[0], b'.file %s "%s"' % (file[1], path))
    return re.sub(rb"((?:\.loc|inlined_at)\s+%s\s+)(\d+)" % file[1], move, ptx)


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


def _candidates() -> Iterator[tuple[str, list[_Literal]]]:
    for file in _users_files():
        text = "".join(linecache.getlines(file)) if not file.endswith(".so") else ""
        if any(mark in text for mark in _KERNEL_MARKS + _SOURCE_SUFFIXES):
            literals = _literals(text)
            yield file, literals
            yield from _named_files(file, literals)


def _named_files(file: str, literals: list[_Literal]) -> Iterator[tuple[str, list[_Literal]]]:
    """The CUDA C files that a Python file names, and so may have read."""
    for name in {each.texts[0] for each in literals if each.texts[0].endswith(_SOURCE_SUFFIXES)}:
        for path in (Path(file).parent / name, Path(name)):
            if os.path.isfile(path):
                texts = [line.strip() for line in path.read_text(errors="replace").split("\n")]
                yield str(path.absolute()), [_Literal(texts, list(range(1, len(texts) + 1)))]
                break


@functools.lru_cache(maxsize=256)
def _literals(python: str) -> list[_Literal]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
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


def _number_lines(value: str, node: ast.expr, written: list[str]) -> _Literal:
    texts = [line.strip() for line in value.split("\n")]
    first, last = node.lineno, node.end_lineno or node.lineno
    if len(texts) == last - first + 1 and "\\n" not in "".join(written[first - 1 : last]):
        return _Literal(texts, list(range(first, last + 1)))
    # Escapes, or adjacent literals, have moved the line breaks: look for each line's own text.
    numbers, line, column = [], first, 0
    for text in texts:
        start = text.partition("\0")[0]
        for candidate in range(line, last + 1):
            at = written[candidate - 1].find(start, column if candidate == line else 0)
            if at >= 0:
                line, column = candidate, at + len(start)
                break
        numbers.append(line)
    return _Literal(texts, numbers)


def _align(texts: list[str], literals: list[_Literal]) -> tuple[list[int], int]:
    """Each line's number in the file, and how much of the text supports that."""
    evidence = {text for text in texts if len(text) >= _SHORTEST_EVIDENCE}
    matches = [_match(texts, literal, evidence) for literal in literals]
    lines, total = [0] * len(texts), 0
    # Kernels share lines, so the literal with most in common goes first, and others fill its gaps.
    for score, placed in sorted(matches, key=lambda match: -match[0]):
        if score and not any(lines[index] and texts[index] in evidence for index in placed):
            total += score
            for index, number in placed.items():
                lines[index] = lines[index] or number
    return lines, total


def _match(texts: list[str], literal: _Literal, evidence: set[str]) -> tuple[int, dict[int, int]]:
    own = [text for text in literal.texts if len(text) >= _SHORTEST_EVIDENCE]
    if not any(mark in text for text in own for mark in ";={"):
        return 0, {}  # A name or a message, not code.
    if len(own) == 1 and own[0] not in evidence:
        # A one-line operation, which a framework pastes into a line of its own.
        number = literal.numbers[literal.texts.index(own[0])]
        # Short lines resemble each other by chance, so only a template may differ.
        fits = _resembles if _PLACEHOLDER.search(own[0]) else operator.contains
        placed = {i: number for i, text in enumerate(texts) if fits(text, own[0])}
        return (len(own[0]) // 2, placed) if len(placed) == 1 else (0, {})
    if evidence.isdisjoint(own):
        return 0, {}
    score, placed = 0, {}
    matcher = difflib.SequenceMatcher(None, texts, literal.texts, autojunk=False)
    for tag, start, end, own_start, own_end in matcher.get_opcodes():
        if tag == "equal" or (tag == "replace" and end - start == own_end - own_start):
            placed.update(zip(range(start, end), literal.numbers[own_start:own_end], strict=True))
        elif tag == "replace":
            for at in range(own_start, own_end):
                similar = (i for i in range(start, end) if _resembles(texts[i], literal.texts[at]))
                if (index := next(similar, None)) is not None:
                    placed.setdefault(index, literal.numbers[at])
        if tag == "equal":
            score += sum(len(text) for text in texts[start:end] if text in evidence)
    found = sum(1 for index in placed if texts[index] in evidence)
    # Another kernel of the same file has some lines in common with this one, but not most.
    return (score, placed) if 2 * found > len(own) else (0, {})


def _resembles(text: str, written: str) -> bool:
    """Whether `text` could be `written`, with values filled in or code put around it."""
    if len(written) < _SHORTEST_EVIDENCE:
        return False
    matcher = difflib.SequenceMatcher(None, text, written, autojunk=False)
    return written in text or (matcher.quick_ratio() > 0.8 and matcher.ratio() > 0.8)

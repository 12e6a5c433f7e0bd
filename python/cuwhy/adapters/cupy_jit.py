"""cupyx.jit: the Python line behind each line of the CUDA C that it generates.

The program gets CuPy's own translation. A second one, with a mark around each statement, is used
only if it is the same once the marks are gone.
"""

from __future__ import annotations

import ast
import threading
from collections.abc import Callable
from typing import Any

from cupy import _version
from cupyx.jit import _compile

from cuwhy import sources
from cuwhy.adapters.support import guarded, knows_version, wrap
from cuwhy.silence import silenced

_BEGIN, _END = "// cuwhy: begin ", "// cuwhy: end"


class _ThreadState(threading.local):
    marked_file: str | None = None  # The kernel's, during a second translation.


_thread = _ThreadState()


def install() -> None:
    if not knows_version("cupy", _version.__version__, "13.0", "15.0"):
        return

    @wrap(_compile, "_parse_function_object")
    def parse(original: Callable[..., Any], function: Any) -> Any:
        parsed = original(function)
        if _thread.marked_file is not None:
            _number_statements(parsed[0], function.__code__)
        return parsed

    @wrap(_compile, "_transpile_stmt")
    def translate_statement(original: Callable[..., Any], statement: Any, *args: Any) -> Any:
        code = original(statement, *args)
        line = getattr(statement, "_cuwhy_line", None)
        return code if line is None else [f"{_BEGIN}{line}", *code, _END]

    @wrap(_compile, "transpile")
    def translate(original: Callable[..., Any], function: Any, *args: Any, **keywords: Any) -> Any:
        result = original(function, *args, **keywords)
        with guarded("cupy"), silenced():
            file = function.__code__.co_filename
            if sources.is_users(file):
                _thread.marked_file = file
                try:
                    marked = original(function, *args, **keywords).code
                finally:
                    _thread.marked_file = None
                code, lines = _unmark(marked)
                if code == result.code:
                    sources.note_origin(code, sources.Origin(file, lines))
        return result


def _number_statements(tree: ast.AST, code: Any) -> None:
    """CuPy parses a function by itself, and makes up a statement with no line for a lambda."""
    if code.co_filename == _thread.marked_file:
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt):
                vars(node)["_cuwhy_line"] = code.co_firstlineno + getattr(node, "lineno", 1) - 1


def _unmark(marked: str) -> tuple[str, list[int]]:
    """The code without its marks, and for each of its lines that of the innermost statement."""
    texts, lines, open_statements = [], [], [0]
    for text in marked.split("\n"):
        if text.lstrip().startswith(_BEGIN):
            open_statements.append(int(text.split()[-1]))
        elif text.lstrip() == _END:
            open_statements.pop()
        else:
            texts.append(text)
            lines.append(open_statements[-1])
    return "\n".join(texts), lines

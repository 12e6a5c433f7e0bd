"""`%load_ext cuwhy`: each cell's findings appear under that cell."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cuwhy import session


class _Cells:
    def __init__(self, shell: Any, link: session.Session) -> None:
        self._shell = shell
        self._link = link
        self._sent: set[str] = set()

    def show_findings(self, result: Any) -> None:
        # Cells are in no file, so the collector is sent each one's text, and its name for the user.
        numbers = self._numbers()
        is_rich = hasattr(self._shell, "kernel")
        news = self._link.take(
            color=not os.environ.get("NO_COLOR"),
            html=is_rich,
            failed=result is not None and not result.success,
            sources={f: "".join(linecache.getlines(f)) for f in numbers.keys() - self._sent},
            labels={file: f"Cell In[{number}]" for file, number in numbers.items()},
        )
        self._sent.update(numbers)
        for text in [*news.lines, *news.gap_lines()] if is_rich else news.texts():
            print(text, file=sys.stderr)
        for finding in news.findings if is_rich else ():
            self._shell.display_pub.publish({"text/html": finding.html, "text/plain": finding.text})

    def _numbers(self) -> dict[str, int]:
        """Each cell's number, by the name of the file that its code claims."""
        if hasattr(self._shell.compile, "_filename_map"):
            return dict(self._shell.compile._filename_map)
        # IPython 7 keeps no such table, but it keeps each cell's text under that name.
        history = self._shell.history_manager.input_hist_parsed
        by_text = {text.strip(): number for number, text in enumerate(history)}
        cells = getattr(linecache, "_ipython_cache", {})
        texts = {file: "".join(entry[2]).strip() for file, entry in cells.items()}
        return {file: by_text[text] for file, text in texts.items() if text in by_text}


def _copy_cells(compiler: Any) -> None:
    """The checks read a kernel's source for its names and tests, while its cell is running.

    A cell may hold a secret, so the copies stay in memory: each is a name and a text, ended by 0.
    """
    copies = os.memfd_create("cuwhy-cells")
    os.environ["CUWHY_CELLS"] = f"/proc/{os.getpid()}/fd/{copies}"
    cache = compiler.cache

    def cache_and_copy(*arguments: Any, **keywords: Any) -> str:
        file: str = cache(*arguments, **keywords)
        with contextlib.suppress(OSError):
            text = "".join(linecache.getlines(file))
            os.write(copies, f"{Path(file).name}\0{text}\0".encode(errors="replace"))
        return file

    compiler.cache = cache_and_copy


def enable(shell: Any, options: Sequence[str]) -> None:
    if hasattr(shell, "cuwhy_cells"):
        return
    running = session.is_running()
    link = session.Session(is_own=False) if running else session.start(["--quiet", *options])
    shell.cuwhy_cells = _Cells(shell, link)
    with contextlib.suppress(OSError):
        _copy_cells(shell.compile)
    shell.events.register("post_run_cell", shell.cuwhy_cells.show_findings)
    device = os.environ["CUWHY_DEVICE"]
    where = "the real GPU" if device == "gpu" else f"a virtual GPU ({device})"
    print(f"cuwhy: checking CUDA calls on {where}", file=sys.stderr)

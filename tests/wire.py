"""Made-up messages for the collector, to test the command apart from any check."""

import json
import sys

from harness import PROGRAMS


def place(role, *frames):
    """Each frame is (file, line) or (file, line, function), innermost first."""
    rows = [(str(file), *rest) for file, *rest in frames]
    fields = ["file", "line", "function"]
    return {"role": role, "frames": [dict(zip(fields, row, strict=False)) for row in rows]}


def finding(kind="out-of-bounds", line=7, **fields):
    return {
        "type": "finding",
        "kind": kind,
        "severity": "error",
        "title": "a title",
        "fix": "a fix",
        "places": [place("access", ("app.py", line))],
    } | fields


def sender(*steps):
    """Return the command line of a program that sends the messages."""
    return [sys.executable, "-S", PROGRAMS / "command" / "send.py", *map(json.dumps, steps)]

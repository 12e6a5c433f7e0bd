"""Matches lines of a generated source with the lines of the templates that gave them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

# An f-string's, Jinja's, Mako's and string.Template's, the % operator's, format()'s, and @NAME@.
_PLACEHOLDER = re.compile(
    r"\0|\{\{.*?\}\}|\$\{.*?\}|\$\w+|%(?:\(\w+\))?[sdfgir]\b|\{\w*(?:[:!][^{}]*)?\}|@\w+@"
)
_LEAST_FIXED_TEXT = 8
_MOST_COMPARISONS = 1_000_000


def has_placeholder(line: str) -> bool:
    return bool(_PLACEHOLDER.search(line))


def _pieces(line: str) -> list[str]:
    """The text between a line's placeholders."""
    return [piece.replace("{{", "{").replace("%%", "%") for piece in _PLACEHOLDER.split(line)]


def _fits(pieces: list[str], text: str) -> bool:
    if len(pieces) == 1:
        return text == pieces[0]
    if not (text.startswith(pieces[0]) and text.endswith(pieces[-1])):
        return False
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return at <= len(text) - len(pieces[-1])


def match(
    texts: dict[int, str], literals: Sequence[tuple[list[str], list[int]]]
) -> Iterator[tuple[int, int, int]]:
    """For lines by their index: that index, the template line's number, and the text in common.

    A template's line may give many lines, as in a loop. Where several fit, the one with the most
    text wins, and then the one whose literal fits the most lines. A tie gives nothing.
    """
    patterns = [
        (size, pieces, owner, number)
        for owner, (lines, numbers) in enumerate(literals)
        for line, number in zip(lines, numbers, strict=True)
        if (size := len("".join(pieces := _pieces(line)))) >= _LEAST_FIXED_TEXT
        and any(mark in line for mark in ";={")
    ]
    if len(patterns) * len(texts) > _MOST_COMPARISONS:
        return
    fitting = {
        index: [each for each in patterns if _fits(each[1], text)] for index, text in texts.items()
    }
    support = Counter(owner for found in fitting.values() for owner in {each[2] for each in found})
    for index, found in fitting.items():
        ranked = sorted({(size, support[owner], number) for size, _, owner, number in found})
        if ranked and (len(ranked) == 1 or ranked[-1][:2] != ranked[-2][:2]):
            yield index, ranked[-1][2], ranked[-1][0]

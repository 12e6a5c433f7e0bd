"""Finds the lines of a kernel's source among the string literals of a file, in linear time."""

from __future__ import annotations

import bisect
import difflib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cuwhy import templates

# A line this short, such as a brace, is in every kernel and is no evidence of where one came from.
_SHORTEST_EVIDENCE = 8
_PLACEHOLDER = re.compile(r"[\0$]|%[(a-z]|\{\w*\}|\b[A-Z_]{2,}\b")
# difflib's time grows with the product of two lengths, so it gets only short stretches.
_LONGEST_STRETCH = 200
_COMPARISONS_PER_LINE = 50


class Literal(NamedTuple):
    texts: list[str]  # Its lines, stripped.
    numbers: list[int]


class _Match(NamedTuple):
    score: int
    placed: dict[int, int]  # From the index of a line of the source to its number in the file.


class Source:
    """A kernel's source, indexed by line."""

    def __init__(self, source: str) -> None:
        self._texts = [line.strip() for line in source.split("\n")]
        self._places: dict[str, list[int]] = {}
        for index, text in enumerate(self._texts):
            if len(text) >= _SHORTEST_EVIDENCE:
                self._places.setdefault(text, []).append(index)

    def align(self, literals: list[Literal], *, is_users: bool = False) -> tuple[list[int], int]:
        """Each line's number in the literals' file, or 0, and how much text supports that.

        Only a source that is all the user's is matched with templates, since a framework's own
        lines could fit one by chance.
        """
        matches, operations = [], []
        for literal in literals:
            own = [text for text in literal.texts if len(text) >= _SHORTEST_EVIDENCE]
            if not any(mark in text for text in own for mark in ";={"):
                continue  # A name or a message, not code.
            if any(text in self._places for text in own):
                matches.append(self._match_lines(literal, own))
            elif len(own) == 1:
                operations.append((own[0], literal.numbers[literal.texts.index(own[0])]))
        lines = [0] * len(self._texts)
        total = self._fill(lines, matches)
        if is_users:
            # A line that merely resembles another kernel's template would get the wrong number.
            operations = [each for each in operations if not templates.has_placeholder(each[0])]
        total += self._fill(lines, list(self._match_operations(operations, lines)))
        free = {at: text for at, text in enumerate(self._texts) if text and not lines[at]}
        found = list(templates.match(free, literals)) if is_users else []
        # As with whole literals, a few lines in common show only a similar kernel.
        is_supported = total or 2 * len(found) > sum(text in self._places for text in free.values())
        for index, number, score in found if is_supported else ():
            lines[index] = number
            total += score
        return lines, total

    def _fill(self, lines: list[int], matches: list[_Match]) -> int:
        """Kernels share lines, so the best match goes first, and others fill its gaps."""
        total = 0
        for score, placed in sorted(matches, key=lambda match: -match.score):
            if score and not any(lines[at] and self._texts[at] in self._places for at in placed):
                total += score
                for index, number in placed.items():
                    lines[index] = lines[index] or number
        return total

    def _match_operations(
        self, operations: list[tuple[str, int]], lines: list[int]
    ) -> Iterator[_Match]:
        """Literals of one line, each of which a framework pastes into a line of its own."""
        free = [index for index, text in enumerate(self._texts) if text and not lines[index]]
        budget = _COMPARISONS_PER_LINE * (len(free) + len(operations) + _LONGEST_STRETCH)
        for written, number in operations[: budget // (len(free) or 1)]:
            # Short lines resemble each other by chance, so only a template may differ.
            fits = _likeness(written, is_exact=not _PLACEHOLDER.search(written))
            placed = {index: number for index in free if fits(self._texts[index])}
            if len(placed) == 1:
                yield _Match(len(written) // 2, placed)

    def _match_lines(self, literal: Literal, own: list[str]) -> _Match:
        score = 0
        placed: dict[int, int] = {}
        for ours, theirs, is_equal in self._stretches(literal):
            if len(ours) == len(theirs):
                placed.update(zip(ours, literal.numbers[theirs.start : theirs.stop], strict=True))
            else:
                for at in theirs:
                    fits = _likeness(literal.texts[at])
                    index = next((index for index in ours if fits(self._texts[index])), None)
                    if index is not None:
                        placed.setdefault(index, literal.numbers[at])
            if is_equal:
                score += sum(len(self._texts[at]) for at in ours if self._texts[at] in self._places)
        found = sum(1 for index in placed if self._texts[index] in self._places)
        # Another kernel of the same file has some lines in common with this one, but not most.
        return _Match(score, placed) if 2 * found > len(own) else _Match(0, {})

    def _anchors(self, literal: Literal) -> list[tuple[int, int]]:
        """Pairs of indexes that surely belong together: lines that each side has only once."""
        once: dict[str, int | None] = {}
        for at, text in enumerate(literal.texts):
            if text in self._places:
                once[text] = None if text in once else at
        pairs = [
            (self._places[text][0], at)
            for text, at in once.items()
            if at is not None and len(self._places[text]) == 1
        ]
        rarest = min(once, key=lambda text: len(self._places[text]))
        return _longest_rising(pairs) or [(self._places[rarest][0], literal.texts.index(rarest))]

    def _stretches(self, literal: Literal) -> Iterator[tuple[range, range, bool]]:
        """Lines of the source, the literal's lines for them, and whether the two are equal."""
        anchors = self._anchors(literal)
        (first, own_first), (_, own_last) = anchors[0], anchors[-1]
        own_rest = len(literal.texts) - own_last - 1
        start, own_start = max(first - _with_slack(own_first), 0), 0
        sides: tuple[int, ...] = (
            -1,
        )  # The lines before the first anchor are counted back from it.
        for index, at in anchors:
            yield from self._compare(literal, range(start, index), range(own_start, at), sides)
            yield range(index, index + 1), range(at, at + 1), True
            start, own_start, sides = index + 1, at + 1, (0, -1)
        ours = range(start, min(start + _with_slack(own_rest), len(self._texts)))
        yield from self._compare(literal, ours, range(own_start, len(literal.texts)), (0,))

    def _compare(
        self, literal: Literal, ours: range, theirs: range, sides: tuple[int, ...]
    ) -> Iterator[tuple[range, range, bool]]:
        """`sides` are the ends, 0 and -1, at which the two ranges touch an anchor."""
        for side in sides:
            while ours and theirs and self._texts[ours[side]] == literal.texts[theirs[side]]:
                yield range(ours[side], ours[side] + 1), range(theirs[side], theirs[side] + 1), True
                ours, theirs = (ours[:-1], theirs[:-1]) if side else (ours[1:], theirs[1:])
        if not ours or not theirs:
            return
        if max(len(ours), len(theirs)) > _LONGEST_STRETCH:
            if len(ours) == len(theirs):
                yield ours, theirs, False
            return
        texts = self._texts[ours.start : ours.stop], literal.texts[theirs.start : theirs.stop]
        matcher = difflib.SequenceMatcher(None, *texts, autojunk=False)
        for tag, start, end, own_start, own_end in matcher.get_opcodes():
            if tag in ("equal", "replace"):
                yield ours[start:end], theirs[own_start:own_end], tag == "equal"


def _with_slack(count: int) -> int:
    """How many lines of the source may stand for `count` of a template's, beside an anchor."""
    return max(count, min(count + _LONGEST_STRETCH // 2, _LONGEST_STRETCH))


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence in which the first items rise."""
    ends: list[int] = []
    depths = []
    for first, _ in pairs:
        depths.append(depth := bisect.bisect_left(ends, first))
        ends[depth : depth + 1] = [first]
    chosen: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(ends) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]


def _likeness(written: str, *, is_exact: bool = False) -> Callable[[str], bool]:
    """A test of whether a line could be `written`, with values filled in or code put around it."""
    if len(written) < _SHORTEST_EVIDENCE:
        return lambda _: False
    if is_exact:
        return lambda text: written in text
    matcher = difflib.SequenceMatcher(None, "", written, autojunk=False)

    def fits(text: str) -> bool:
        matcher.set_seq1(text)
        ratios = (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio)
        return written in text or all(ratio() > 0.8 for ratio in ratios)

    return fits

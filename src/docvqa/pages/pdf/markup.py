"""Writes into a page's words what a person sees besides their letters: strike-outs, links and bullets."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from docvqa.core.geometry import Box
from docvqa.pages.layout import PlainPiece
from docvqa.pages.list_items import BULLET, BULLETS
from docvqa.pages.pdf.drawing import meeting
from docvqa.pages.phrases import is_figure
from docvqa.pages.tables.rules import Rule

# Shares of a word's height, from its top. An underline lies lower.
_STRUCK_BETWEEN = 0.36, 0.68
# A chart's grid line also runs through a label, and goes on far beyond it.
_LEAST_WRITTEN = 0.7
_LONGEST_TARGET = 300
# In heights of the word after it.
_BULLET_SIDES, _BULLET_REACH = (0.15, 0.45), 1.5
# Word sets bullets in Symbol and Wingdings, whose codes Unicode leaves to private use.
_PRIVATE_BULLETS = frozenset("\uf0b7\uf0a7\uf06c\uf06e\uf076\uf0d8")


def with_strikes(
    pieces: list[PlainPiece],
    boxes: Any,
    lines: Sequence[Rule],
    letters: Callable[[int], list[tuple[str, Box]]],
) -> list[PlainPiece]:
    """Marks what lines run through as `[struck out: …]`. `letters` gives the characters of the nth word."""
    if not (pieces and lines):
        return pieces
    heights = boxes[:, 3:] - boxes[:, 1:2]
    middles = np.hstack(
        [
            boxes[:, :1],
            boxes[:, 1:2] + _STRUCK_BETWEEN[0] * heights,
            boxes[:, 2:3],
            boxes[:, 1:2] + _STRUCK_BETWEEN[1] * heights,
        ]
    )
    crossings = meeting(middles, np.array([(line.start, line.at, line.end, line.at) for line in lines]))
    struck: dict[int, list[Rule]] = {}
    for number in np.flatnonzero(crossings.any(axis=0)).tolist():
        line, crossed = lines[number], np.flatnonzero(crossings[:, number])
        written = (boxes[crossed, 2].clip(max=line.end) - boxes[crossed, 0].clip(min=line.start)).sum()
        # A rule under one line of a table can also run through the middle of a label that spans two.
        overhang = max(boxes[crossed, 0].min() - line.start, line.end - boxes[crossed, 2].max())
        if written >= _LEAST_WRITTEN * (line.end - line.start) and overhang < heights[crossed].max() / 2:
            for n in crossed.tolist():
                struck.setdefault(n, []).append(line)
    parts = {n: _parts(letters(n), own) for n, own in struck.items() if not any(pieces[n][2:])}
    marked = list(pieces)

    def goes_on(before: int, after: int) -> bool:
        is_level = (
            before in parts
            and after in parts
            and abs(boxes[before, 1] - boxes[after, 1]) < heights[after, 0] / 2
        )
        is_close = is_level and boxes[after, 0] - boxes[before, 2] < heights[after, 0]
        return bool(is_close and parts[before][-1][0] and parts[after][0][0])

    for n, own in parts.items():
        text = " ".join(f"[struck out: {part}]" if is_struck else part for is_struck, part in own)
        text = text.removeprefix("[struck out: ") if goes_on(n - 1, n) else text
        text = text.removesuffix("]") if goes_on(n, n + 1) else text
        if any(is_struck for is_struck, _ in own):
            marked[n] = (text, *pieces[n][1:])
    return marked


def _parts(letters: list[tuple[str, Box]], lines: list[Rule]) -> list[tuple[bool, str]]:
    """Cuts a word where a strike-out begins or ends, as in a 30 that is replaced by 45 with no space."""

    def is_struck(letter: tuple[str, Box]) -> bool:
        return any(line.start < letter[1].centre[0] < line.end for line in lines)

    return [(struck, "".join(text for text, _ in part)) for struck, part in groupby(letters, is_struck)]


def with_bullets(pieces: list[PlainPiece], boxes: Any, dots: Any) -> list[PlainPiece]:
    """Spells the bullets of a symbol font, and adds those that are drawn as `dots`, as a browser's are."""
    marked = [(BULLET, *piece[1:]) if piece[0] in _PRIVATE_BULLETS else piece for piece in pieces]
    if not (pieces and len(dots)):
        return marked
    x1, y1, x2, y2 = boxes.T
    heights, dotted = y2 - y1, {}
    for left, top, right, bottom in dots.tolist():
        is_level = abs((y1 + y2) - (top + bottom)) < heights / 2
        beside = np.flatnonzero(is_level & (x2 > left - heights) & (x1 < right + _BULLET_REACH * heights))
        if beside.size and x1[first := int(beside[x1[beside].argmin()])] > right:
            text, _, turns, slanted = marked[first]
            # The points of a chart have figures beside them.
            is_word = not (turns or slanted or is_figure(text) or text in BULLETS)
            if is_word and _BULLET_SIDES[0] < (bottom - top) / heights[first] < _BULLET_SIDES[1]:
                dotted[first] = (BULLET, (left, float(y1[first]), right, float(y2[first])), 0, False)
    for first in sorted(dotted, reverse=True):
        marked.insert(first, dotted[first])
    return marked


def with_links(pieces: list[PlainPiece], boxes: Any, links: Sequence[tuple[str, Box]]) -> list[PlainPiece]:
    """Writes `[link: …]` after the words of each link, unless they spell out its target."""
    if not (pieces and links):
        return pieces
    centres, marked = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2), list(pieces)
    # A link that runs over two lines comes in two parts.
    for target, parts in groupby(links, lambda link: link[0]):
        inside = np.flatnonzero(meeting(centres, np.array([box for _, box in parts])).any(axis=1)).tolist()
        said = "".join(pieces[n][0] for n in inside).lower()
        bare = target.lower().partition(":")[2].strip("/").removeprefix("www.")
        if inside and not (bare and bare in said):
            last = marked[inside[-1]]
            shown = target if len(target) <= _LONGEST_TARGET else f"{target[:_LONGEST_TARGET]}…"
            marked[inside[-1]] = (f"{last[0]} [link: {shown}]", *last[1:])
    return marked

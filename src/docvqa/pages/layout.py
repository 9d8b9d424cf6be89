"""From words with boxes to blocks in reading order.

A block is a paragraph (or a part of a long one), a table row or a label that stands alone.
Distances are counted in line heights, so the scale of the page does not matter.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from operator import itemgetter
from statistics import median
from typing import NamedTuple

from docvqa.core.geometry import Box
from docvqa.pages.reading_order import (
    RIGHT_TO_LEFT,
    Region,
    in_logical_order,
    in_reading_order,
    is_right_to_left,
)

BLOCK_CHARACTERS = 500
_WORD_GAP = 0.9
_JUSTIFIED_GAP = 1.6
_BULLET_GAP = 3
_LINE_GAP = 0.6
_ROW_GAP = 1.5
_FIGURE_ROW_GAP = 3
_CELL_GAP = 20
_COLUMN_SLACK = 0.15
_PROSE_WIDTH = 11
_CURRENCIES = ("$", "€", "£", "¥")
_LIST_MARKER = re.compile(r"[^\w%–—-]|\(\w\)|\w{1,2}\)|\d{1,2}\.")


class Block(NamedTuple):
    text: str
    box: Box


class Piece(NamedTuple):
    """A word or a line. `turns` counts the quarter turns clockwise at which it is written."""

    text: str
    box: Box
    turns: int = 0


class EmbeddedImage(NamedTuple):
    digest: str
    box: Box


@dataclass(frozen=True)
class Layer:
    """What a PDF page says of its own text. Only `shown` and `notes` are sure to be what a person reads."""

    blocks: Sequence[Block] = ()
    """All of the words and notes below, in reading order."""
    shown: Sequence[Piece] = ()
    unmapped: Sequence[Piece] = ()
    """Words that are shown in a font without a Unicode map. Their characters are PDFium's guess."""
    invisible: Sequence[Piece] = ()
    """Words that are not shown but lie on other marks, as the OCR layer of a scan does."""
    notes: Sequence[Block] = ()
    images: Sequence[EmbeddedImage] = ()


@dataclass(eq=False)
class _Run:
    """Words side by side. `line` is shared by the runs that are level with each other."""

    text: str
    box: Box
    line: int = 0
    prose: bool = False
    near: list["_Run"] = field(default_factory=list)
    words: list[tuple[float, str]] = field(default_factory=list)
    """Each with its distance from the left of the page."""

    @property
    def figure(self) -> bool:
        return not self.text[:1].isalpha() and sum(map(str.isalpha, self.text)) <= len(self.text) / 4


def blocks_of(pieces: Sequence[Piece]) -> list[Block]:
    blocks: list[Block] = []
    for turns, _ in Counter(piece.turns for piece in pieces).most_common():
        words = [(piece.text, turned(piece.box, -turns)) for piece in pieces if piece.turns == turns]
        # A page that is written from right to left is laid out as its mirror image.
        side = -1 if is_right_to_left("".join(text for text, _ in words)) else 1
        runs = [_Run(text, _facing(box, side), words=[(box.x1, text)]) for text, box in words]
        blocks += [Block(text, turned(_facing(box, side), turns)) for text, box in _upright_blocks(runs)]
    return blocks


def lines_of(words: Sequence[Piece]) -> list[Piece]:
    """Words that follow one another both in the file and on the page, joined."""
    lines = []
    for turns, group in groupby(words, lambda word: word.turns):
        runs = _joined([_Run(word.text, turned(word.box, -turns)) for word in group], _WORD_GAP)
        lines += [Piece(run.text, turned(run.box, turns), turns) for run in runs]
    return lines


def _upright_blocks(words: list[_Run]) -> Iterator[Block]:
    # Words that follow one another in the file are trusted across a wider space.
    lines = [_joined(line, _WORD_GAP) for line in _lines(_joined(words, _JUSTIFIED_GAP))]
    runs = [run for line in lines for run in line]
    for run in runs:
        # PDFium gives the parts of a line that is upside down, or runs from right to left, in either order.
        texts = [text for _, text in sorted(run.words, key=itemgetter(0))]
        run.text = in_logical_order(texts, " ") if RIGHT_TO_LEFT.search(run.text) else " ".join(texts)
    _link_neighbours(runs)
    for stack in _stacks(runs):
        width = median(run.box.width / run.box.height for run in stack)
        for run in stack:
            run.prose = len(stack) > 1 and width >= _PROSE_WIDTH
    rows = [row for line in lines for row in _table_rows(line)]
    cells = {run for row in rows for run in row}
    groups = [[_Run(_row_text(row), _around(row))] for row in rows]
    groups += _stacks([run for run in runs if run not in cells])
    regions = [Region(_around(group), group[0].prose, index) for index, group in enumerate(groups)]
    for region in in_reading_order(regions):
        yield from _parts(groups[region.number])


def _joined(words: list[_Run], reach: float) -> list[_Run]:
    runs: list[_Run] = []
    for word in words:
        if runs and _continues(runs[-1], word, reach):
            last = runs[-1]
            last.text, last.box = f"{last.text} {word.text}", last.box.union(word.box)
            last.words += word.words
        else:
            runs.append(word)
    return runs


def _continues(run: _Run, word: _Run, reach: float) -> bool:
    a, b = run.box, word.box
    low, high = sorted((a.height, b.height))
    if word.figure:
        reach = _WORD_GAP
    elif _LIST_MARKER.fullmatch(run.text):
        reach = _BULLET_GAP * high / low
    gap = max(b.x1 - a.x2, a.x1 - b.x2)
    level = min(a.y2, b.y2) - max(a.y1, b.y1) > low / 2 and high < 2.5 * low
    return level and gap <= reach * low


def _lines(runs: list[_Run]) -> list[list[_Run]]:
    lines: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: run.box.centre[1]):
        first = lines[-1][0].box if lines else None
        if first is None or run.box.centre[1] - first.centre[1] > 0.3 * min(first.height, run.box.height):
            lines.append([])
        run.line = len(lines)
        lines[-1].append(run)
    return [sorted(line, key=lambda run: run.box.x1) for line in lines]


def _link_neighbours(runs: list[_Run]) -> None:
    """Tells each run about those a few lines above and below it, nearest line below first."""
    ordered = sorted(runs, key=lambda run: run.box.y1)
    tops = [run.box.y1 for run in ordered]
    for run in ordered:
        x1, y1, x2, y2 = run.box
        start, stop = bisect_left(tops, (y1 + y2) / 2), bisect_right(tops, y2 + _FIGURE_ROW_GAP * (y2 - y1))
        for other in ordered[start:stop]:
            if other.box.x1 < x2 and x1 < other.box.x2 and other.line > run.line:
                run.near.append(other)
                other.near.append(run)


def _gap(a: _Run, b: _Run) -> float:
    return max(a.box.y1 - b.box.y2, b.box.y1 - a.box.y2) / min(a.box.height, b.box.height)


def _stacks(runs: list[_Run]) -> list[list[_Run]]:
    """Runs that follow one another down the page, each the only one under the last. `runs` go by line."""
    members = set(runs)

    def touching(run: _Run, side: int) -> _Run | None:
        close = [
            near for near in run.near if (near.line - run.line) * side > 0 and _gap(run, near) <= _LINE_GAP
        ]
        if not close:
            return None
        first, *others = sorted(close, key=lambda near: near.line * side)
        return None if others and others[0].line == first.line else first

    stack_of: dict[_Run, list[_Run]] = {}
    stacks = []
    for run in runs:
        above = touching(run, -1)
        if above in members and above and touching(above, 1) is run and 0.6 < _ratio(above, run) < 1.6:
            stack_of[run] = stack_of[above]
        else:
            stack_of[run] = []
            stacks.append(stack_of[run])
        stack_of[run].append(run)
    return stacks


def _ratio(a: _Run, b: _Run) -> float:
    return a.box.height / b.box.height


def _table_rows(line: list[_Run]) -> Iterator[list[_Run]]:
    """Finds table rows: level runs, most of which are in columns with neighbours that are level too."""
    groups = [line[:1]]
    for left, right in pairwise(line):
        far = right.box.x1 - left.box.x2 > _CELL_GAP * left.box.height
        if right.figure:
            apart = left.prose and _neighbour_lines(right).isdisjoint(near.line for near in left.near)
        else:
            apart = left.prose or right.prose or far
        if apart:
            groups.append([])
        groups[-1].append(right)
    return filter(_is_row, groups)


def _is_row(runs: list[_Run]) -> bool:
    cells = [run for run in runs if run.text not in _CURRENCIES]
    if len(cells) < 2:
        return False
    # A total stands apart from the rows above it, yet is still a label beside figures in a column.
    if not cells[0].figure and all(run.figure and run.near for run in cells[1:]):
        return True
    shared = Counter(line for run in cells for line in _neighbour_lines(run))
    if any(run.figure for run in cells):
        in_columns = sum(any(shared[line] > 1 for line in _neighbour_lines(run)) for run in cells)
        return in_columns >= len(cells) / 2
    return max(shared.values(), default=0) >= 0.6 * len(cells)


def _row_text(row: list[_Run]) -> str:
    cells = [run.text + (" " if run.text in _CURRENCIES else " | ") for run in row[:-1]]
    return "".join(cells) + row[-1].text


def _neighbour_lines(run: _Run) -> set[int]:
    """Returns the lines of a run's close neighbours.

    Tables set figures loosely. Words must line up, or the labels of a crowded map would form rows.
    """
    if run.figure:
        return {near.line for near in run.near if _gap(run, near) <= _FIGURE_ROW_GAP}
    close = (near for near in run.near if _gap(run, near) <= _ROW_GAP)
    return {near.line for near in close if near.figure or _aligned(run, near)}


def _aligned(a: _Run, b: _Run) -> bool:
    left, right = a.box.x1 - b.box.x1, a.box.x2 - b.box.x2
    return min(abs(left), abs(right), abs(left + right) / 2) <= _COLUMN_SLACK * a.box.height


def _parts(stack: list[_Run]) -> Iterator[Block]:
    """Cuts a long paragraph between lines, so that each part has a box of its own."""
    parts: list[list[_Run]] = [[]]
    for run in stack:
        if parts[-1] and sum(len(line.text) + 1 for line in parts[-1]) + len(run.text) > BLOCK_CHARACTERS:
            parts.append([])
        parts[-1].append(run)
    return (Block("\n".join(run.text for run in part), _around(part)) for part in parts)


def _around(runs: list[_Run]) -> Box:
    return Box.enclosing(run.box for run in runs)


def _facing(box: Box, side: int) -> Box:
    return box if side > 0 else Box(-box.x2, box.y1, -box.x1, box.y2)


def turned(box: Box, turns: int) -> Box:
    """Turns a box clockwise about the origin, by quarter turns."""
    for _ in range(turns % 4):
        box = Box(-box.y2, box.x1, -box.y1, box.x2)
    return box

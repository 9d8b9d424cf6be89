"""From words with boxes to blocks in reading order.

A block is a paragraph (or a part of a long one), an item of a list, a table row or
a label that stands alone. Distances are counted in line heights, so the scale of the page does not matter.
"""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from statistics import median
from typing import Any, NamedTuple

from docvqa.core.geometry import Box
from docvqa.pages.captions import CAPTION
from docvqa.pages.lines import Line, stacks_of, written_lines
from docvqa.pages.list_items import begins_an_item
from docvqa.pages.margins import line_numbers, watermarks
from docvqa.pages.phrases import WORD_GAP, Phrase, around, is_within, joined, phrases_of
from docvqa.pages.reading_order import Region, in_reading_order, is_right_to_left
from docvqa.pages.tables.cells import cell_text, cut_at_rules, tidied
from docvqa.pages.tables.galleries import gallery_labels
from docvqa.pages.tables.grid import Grid
from docvqa.pages.tables.prose import PROSE_WIDTH, mark_prose
from docvqa.pages.tables.regions import framed_tables, level_groups, open_tables
from docvqa.pages.tables.rules import Rules
from docvqa.pages.tables.text import row_text
from docvqa.pages.words import Boxed, with_late_words_in_place

BLOCK_CHARACTERS = 500
_NO_RULES = Rules()


class Block(NamedTuple):
    text: str
    box: Box


class Piece(NamedTuple):
    """A word or a line. `turns` counts the quarter turns clockwise at which it is written."""

    text: str
    box: Box
    turns: int = 0
    slanted: bool = False
    """Whether it runs at an angle to the page's edges, as a watermark may."""


PlainPiece = tuple[str, Sequence[float], int, bool]
"""A piece as a bare tuple, which is several times cheaper to make."""


class Pieces(Sequence[Piece]):
    """Pieces that stay packed until they are asked for, which those of most pages never are."""

    def __init__(self, plain: Sequence[PlainPiece]) -> None:
        self._count, self._packed = len(plain), pickle.dumps(plain)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Piece]:
        return (Piece(text, Box(*box), *rest) for text, box, *rest in pickle.loads(self._packed))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


class EmbeddedImage(NamedTuple):
    digest: str
    box: Box
    pixels: int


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


def blocks_of(
    pieces: Sequence[PlainPiece], rules: Rules = _NO_RULES, pictures: Sequence[Box] = ()
) -> list[Block]:
    """Lays out a page. Its `rules` help to tell a table's cells apart, and its `pictures` a gallery's."""
    directions: dict[tuple[int, bool], list[Boxed]] = {}
    for text, box, turns, slanted in pieces:
        directions.setdefault((turns, slanted), []).append((text, box))
    blocks: list[Block] = []
    for (turns, _), words in sorted(directions.items(), key=lambda item: -len(item[1])):
        # A page that is written from right to left is laid out as its mirror image.
        side = -1 if is_right_to_left("".join([text for text, _ in words])) else 1
        own, shown = rules, pictures
        if turns or side < 0:
            upright = partial(_upright, turns, side)
            words, own = [(text, upright(Box(*box))) for text, box in words], rules.mapped(upright)
            shown = list(map(upright, pictures))
        else:
            words = with_late_words_in_place(words)
        phrases = phrases_of(words, side, own.divides if own.down else None)
        blocks += [
            Block(text, turned(_facing(box, side), turns))
            for text, box in _upright_blocks(phrases, own, shown)
        ]
    return blocks


def lines_of(words: Sequence[Piece]) -> list[Piece]:
    """Words that follow one another both in the file and on the page, joined."""
    lines = []
    for turns, group in groupby(words, lambda word: word.turns):
        phrases = phrases_of((word.text, turned(word.box, -turns)) for word in group)
        own = joined(phrases, lambda a, b: is_within(a, b, WORD_GAP))
        lines += [Piece(line.text, turned(around([line]), turns), turns) for line in own]
    return lines


def _upright_blocks(phrases: list[Phrase], rules: Rules, pictures: Sequence[Box]) -> list[Block]:
    numbers, marks = line_numbers(phrases), watermarks(phrases)
    apart = [Block(f"[line numbers: {' '.join(one.text for one in own)}]", around(own)) for own in numbers]
    apart += [Block(mark.text, around([mark])) for mark in marks]
    if set_apart := set(marks).union(*numbers):
        phrases = [phrase for phrase in phrases if phrase not in set_apart]
    if rules.down:
        phrases = [part for phrase in phrases for part in cut_at_rules(phrase, rules)]
    if labels := dict.fromkeys(gallery_labels(phrases, rules, pictures)):
        phrases = [phrase for phrase in phrases if phrase not in labels]
    grids, phrases = framed_tables(phrases, rules)
    lines = written_lines(phrases)
    rows: list[Line] = []
    if any(len(line) > 1 or line[0].parts for line in lines):
        mark_prose(lines, rules)
        found, taken = open_tables(lines, rules)
        if found:
            grids += found
            lines = written_lines(phrase for phrase in phrases if phrase not in taken)
            mark_prose(lines, rules)
        rows = [group for line in lines for group in level_groups(line) if _is_a_lone_row(group)]
    cells = {phrase for row in rows for phrase in row}
    stacks = stacks_of([phrase for line in lines for phrase in line if phrase not in cells])
    stacks += stacks_of([phrase for line in written_lines(labels) for phrase in line])
    groups = [list(_parts(stack)) for stack in stacks]
    regions = [Region(around(stack), _is_prose(stack), number) for number, stack in enumerate(stacks)]
    for blocks in [*map(_rows, grids), *([_lone_row(row, rules)] for row in rows)]:
        regions.append(Region(blocks[0].box.union(blocks[-1].box), False, len(groups)))
        groups.append(blocks)
    return [block for region in in_reading_order(regions) for block in groups[region.number]] + apart


def _is_prose(stack: Sequence[Phrase]) -> bool:
    return len(stack) > 1 and median(phrase.width / phrase.height for phrase in stack) >= PROSE_WIDTH


def _rows(grid: Grid) -> list[Block]:
    return [Block(row_text(row), box) for row, box in zip(grid.rows, grid.boxes, strict=True)]


def _is_a_lone_row(line: Line) -> bool:
    """Whether a line is a label with its figures, as a total that stands apart or a form's field is."""
    label, *rest = line
    if label.is_figure or not rest or not all(phrase.is_figure for phrase in rest):
        return False
    return len(rest) > 1 or bool(rest[0].near) or label.text.endswith(":")


def _lone_row(line: Line, rules: Rules) -> Block:
    cells = tidied([part for phrase in line for part in phrase.parts or [phrase]], rules)
    return Block(row_text(cell_text([cell]) for cell in cells), around(line))


def _parts(stack: list[Phrase]) -> Iterator[Block]:
    """Cuts before an item or a caption, and within a long paragraph, so that each part has its own box."""
    parts: list[list[Phrase]] = [[stack[0]]]
    length = len(stack[0].text)
    for line in stack[1:]:
        length += 1 + len(line.text)
        above = parts[-1][-1]
        if (
            length > BLOCK_CHARACTERS
            or begins_an_item(line.text, above.text)
            or _begins_a_caption(line, above)
        ):
            parts.append([])
            length = len(line.text)
        parts[-1].append(line)
    return (Block("\n".join([line.text for line in part]), around(part)) for part in parts)


def _begins_a_caption(line: Phrase, above: Phrase) -> bool:
    """A sentence may also end "…shown in" on one line and "Table 2. The" on the next."""
    is_after_a_stop = (
        above.text[-1] in ".:!?)。："
        or above.width < 0.7 * line.width
        or abs(above.height - line.height) > 0.1 * line.height
    )
    return is_after_a_stop and bool(CAPTION.match(line.text))


def _upright(turns: int, side: int, box: Box) -> Box:
    return _facing(turned(box, -turns), side)


def _facing(box: Box, side: int) -> Box:
    return box if side > 0 else Box(-box.x2, box.y1, -box.x1, box.y2)


def turned(box: Box, turns: int) -> Box:
    """Turns a box clockwise about the origin, by quarter turns."""
    for _ in range(turns % 4):
        box = Box(-box.y2, box.x1, -box.y1, box.x2)
    return box

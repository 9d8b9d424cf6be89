"""The pieces that a search finds. One never crosses a page or joins blocks that lie apart."""

import re
from collections.abc import Callable, Iterator, Sequence

from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text.find.tables import Rows, has_header, rows_in, touch

CHUNK_CHARACTERS = 500
UNREADABLE = "[unreadable]"
"""Stands for a line that OCR found and could not read."""
_ADJOINING_GAP = 0.7
_MARKUP = re.compile(r"<!--.{0,200}?-->|!\[[^\]\n]{0,200}\]\([^)\s]*\)", re.DOTALL)


def without_placeholders(markdown: str) -> str:
    """Removes comments and pictures, such as `<!-- image -->`, which are not text on the page."""
    return _MARKUP.sub("", markdown).strip()


def adjoins(above: Block, below: Block) -> bool:
    """Whether the second block starts on the line under the first."""
    a, b = above.box, below.box
    if is_row(above) and is_row(below):
        return touch(a, b)
    line = min(_line_height(above), _line_height(below))
    return a.x1 < b.x2 and b.x1 < a.x2 and -line / 2 <= b.y1 - a.y2 <= _ADJOINING_GAP * line


def is_row(block: Block) -> bool:
    return " | " in block.text and "\n" not in block.text


def passage_around(box: Box, blocks: Sequence[Block], most: int) -> Block | None:
    """Returns the whole paragraph that a box lies in, as far as it has `most` characters.

    A row, a caption or a title brings its table, which may be twice as long.
    """
    inside = [n for n, block in enumerate(blocks) if block.box.clamped(box) == block.box]
    if not inside:
        return None
    tables = [table for table in rows_in(blocks) if table.first < table.last]
    met = [table for table in tables if not set(inside).isdisjoint([*table.title, *_numbers(table)])]
    if met:
        return _table_around(met[-1], inside, blocks, 2 * most)
    span = _grown(range(inside[0], inside[-1] + 1), blocks, most, lambda n: adjoins(blocks[n], blocks[n + 1]))
    return _joined([blocks[n] for n in span]) if _length(blocks, span) <= most else None


def _numbers(table: Rows) -> range:
    return range(table.first, table.last + 1)


def _table_around(table: Rows, inside: Sequence[int], blocks: Sequence[Block], most: int) -> Block:
    rows = _numbers(table)
    own = [number for number in inside if number in rows] or [table.first]
    span = _grown(range(own[0], own[-1] + 1), blocks, most, lambda n: n in rows and n + 1 in rows)
    text, box = _joined([blocks[number] for number in sorted({*inside, *table.title, *span})])
    left_out = len(rows) - len(span)
    return Block(f"{text}\n[The table has {left_out} more rows.]" if left_out else text, box)


def _grown(span: range, blocks: Sequence[Block], most: int, joins: Callable[[int], bool]) -> range:
    """Adds blocks above and below in turn. `joins(n)` says whether block `n` and the next belong together."""
    while True:
        before = span
        if (
            span.start
            and joins(span.start - 1)
            and _length(blocks, wider := range(span.start - 1, span.stop)) <= most
        ):
            span = wider
        if (
            span.stop < len(blocks)
            and joins(span[-1])
            and _length(blocks, wider := range(span.start, span.stop + 1)) <= most
        ):
            span = wider
        if span == before:
            return span


def _length(blocks: Sequence[Block], span: range) -> int:
    return sum(len(blocks[number].text) + 1 for number in span)


def _joined(blocks: Sequence[Block]) -> Block:
    return Block("\n".join(block.text for block in blocks), Box.enclosing(block.box for block in blocks))


def lines_in(box: Box, blocks: Sequence[Block]) -> str:
    """Returns the lines that run through a box. A block's lines are taken to be equally high."""
    inside = []
    for block in blocks:
        lines, (x1, top, x2, _) = block.text.split("\n"), block.box
        step = block.box.height / len(lines)
        for number, line in enumerate(lines):
            own = Box(x1, top + number * step, x2, top + (number + 1) * step)
            if own.clamped(box).area and box.y1 <= own.centre[1] <= box.y2:
                inside.append(line)
    return "\n".join(inside)


def chunks_of(blocks: Sequence[Block]) -> list[Block]:
    """Joins and splits the blocks of one page into chunks.

    A table's title goes with its first rows, and its header begins each further chunk of it.
    """
    chunks: list[Block] = []
    titled, headers = set[int](), dict[int, str]()
    for table in (table for table in rows_in(blocks) if table.first < table.last):
        if table.title and table.title[-1] + 1 == table.first:
            titled.update(range(table.title[0] + 1, table.first + 1))
        if has_header(table) and len(header := blocks[table.first].text) <= CHUNK_CHARACTERS / 2:
            headers |= dict.fromkeys(_numbers(table)[1:], header)
    previous = None
    for number, block in enumerate(blocks):
        joins = previous is not None and (number in titled or adjoins(previous, block))
        previous = None
        for text in _split(without_placeholders(block.text)):
            if joins and len(chunks[-1].text) + 1 + len(text) <= CHUNK_CHARACTERS:
                chunks[-1] = Block(f"{chunks[-1].text}\n{text}", chunks[-1].box.union(block.box))
            elif number in headers and len(headers[number]) + 1 + len(text) <= CHUNK_CHARACTERS:
                chunks.append(Block(f"{headers[number]}\n{text}", block.box))
            else:
                chunks.append(Block(text, block.box))
            joins, previous = False, block
    return chunks


def _line_height(block: Block) -> float:
    # Text that runs up or down the page is as thick as its box is wide.
    return min(block.box.height / (block.text.count("\n") + 1), block.box.width * 2)


def _split(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = start + CHUNK_CHARACTERS
        if stop < len(text):
            for mark in ("\n\n", "\n", ". ", "。", " "):
                if (found := text.rfind(mark, start + CHUNK_CHARACTERS // 4, stop)) >= 0:
                    stop = found + len(mark)
                    break
        if piece := text[start:stop].strip():
            yield piece
        start = stop

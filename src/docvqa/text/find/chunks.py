"""The pieces that a search finds. One never crosses a page or joins blocks that lie apart."""

import re
from collections.abc import Iterator, Sequence

from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.pages.captions import CAPTION
from docvqa.pages.list_items import begins_an_item
from docvqa.text.find.tables import has_header, rows_in, touch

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


def runs_on(above: Block, below: Block) -> bool:
    """Whether two blocks are parts of one paragraph, which was cut for its length."""
    is_prose = not (is_row(above) or is_row(below) or CAPTION.match(below.text))
    return is_prose and adjoins(above, below) and not begins_an_item(below.text, above.text)


def joined(blocks: Sequence[Block]) -> Block:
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
            headers |= dict.fromkeys(range(table.first + 1, table.last + 1), header)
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

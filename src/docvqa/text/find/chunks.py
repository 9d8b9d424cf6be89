"""The pieces that a search finds. One never crosses a page or joins blocks that lie apart."""

import re
from collections.abc import Iterator, Sequence

from docvqa.core.geometry import Box
from docvqa.pages import Block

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
    line = min(_line_height(above), _line_height(below))
    return a.x1 < b.x2 and b.x1 < a.x2 and -line / 2 <= b.y1 - a.y2 <= _ADJOINING_GAP * line


def is_row(block: Block) -> bool:
    return " | " in block.text and "\n" not in block.text


def passage_around(box: Box, blocks: Sequence[Block], most: int) -> Block | None:
    """Returns the whole paragraph or table that a box lies in, as far as it has `most` characters."""
    inside = [n for n, block in enumerate(blocks) if block.box.clamped(box) == block.box]
    if not inside:
        return None
    first, last = inside[0], inside[-1]

    def joins(n: int) -> bool:
        """Whether block `n` and the next belong together."""
        if not 0 <= n < len(blocks) - 1:
            return False
        around = blocks[max(0, n - 1) : n + 3]
        # A table may have a line of its own, such as a subheading, between two rows.
        return adjoins(blocks[n], blocks[n + 1]) or (
            any(map(is_row, blocks[max(0, n - 1) : n + 1])) and any(map(is_row, around[-2:]))
        )

    def length(start: int, end: int) -> int:
        return sum(len(block.text) + 1 for block in blocks[start : end + 1])

    while True:
        up = joins(first - 1) and length(first - 1, last) <= most
        if up:
            first -= 1
        down = joins(last) and length(first, last + 1) <= most
        if down:
            last += 1
        if not (up or down):
            break
    if length(first, last) > most:
        return None
    chosen = blocks[first : last + 1]
    return Block("\n".join(block.text for block in chosen), Box.enclosing(block.box for block in chosen))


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
    """Joins and splits the blocks of one page into chunks."""
    chunks: list[Block] = []
    previous = None
    for block in blocks:
        joins = previous is not None and adjoins(previous, block)
        previous = None
        for text in _split(without_placeholders(block.text)):
            if joins and len(chunks[-1].text) + 1 + len(text) <= CHUNK_CHARACTERS:
                chunks[-1] = Block(f"{chunks[-1].text}\n{text}", chunks[-1].box.union(block.box))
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

"""A page's tables, each with its caption and with the column names that it has on its first page."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from docvqa.core.documents import Table
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.pages.captions import CAPTION, name_of
from docvqa.pages.list_items import begins_an_item
from docvqa.pages.tables.text import amount_columns, cells_of, header_rows, is_ruled_line

_LONGEST_TITLE = 300
_MOST_TITLE_BLOCKS = 3
# In heights of a row or a line.
_CAPTION_GAP = 3
# Of characters: a page's header or footer, and notes.
_MOST_ABOVE, _MOST_BELOW = 200, 300
# Shares of a page's height.
_TOP_MARGIN, _FOOT = 0.1, 0.75
_MOST_CONTINUED_PAGES = 300
_SENTENCE_END = re.compile(r"[.:][”’\"]?$")
_NAMES_A_TABLE = re.compile(r"\btables?\b", re.IGNORECASE)
_CONTINUED = re.compile(r"\bcont(?:inu|\.|[’']d)|fortsetzung|\bsuite\b|vervolg|续|續|続", re.IGNORECASE)


@dataclass
class Rows:
    """The rows of one table among a page's blocks, from the block `first` to the block `last`."""

    cells: list[list[str]]
    box: Box
    first: int
    last: int
    title: Sequence[int] = ()
    """The blocks of its caption and of the title over it, in the order of reading."""
    caption: str | None = None
    is_headed: bool = False
    """Whether Markdown says that it has a header."""


class Page(NamedTuple):
    blocks: Sequence[Block]
    box: Box


def touch(a: Box, b: Box) -> bool:
    return max(a.x1 - b.x2, b.x1 - a.x2, a.y1 - b.y2, b.y1 - a.y2) <= 0.01


def rows_in(blocks: Sequence[Block]) -> list[Rows]:
    """Finds the tables among a page's blocks. A block of Markdown may hold several."""
    tables: list[Rows] = []
    for number, block in enumerate(blocks):
        if "|" not in block.text:
            continue
        is_open, before = bool(tables) and touch(tables[-1].box, block.box), ""
        for line in block.text.split("\n"):
            if not (cells := cells_of(line)):
                is_open, before = False, line.strip("#* \r") or before
            elif not (is_open and len(cells) == len(tables[-1].cells[0])):
                caption = before if 0 < len(before) <= _LONGEST_TITLE else None
                tables.append(Rows([cells], block.box, number, number, caption=caption))
                is_open, before = True, ""
            elif len(tables[-1].cells) == 1 and "\n" in block.text and is_ruled_line(cells):
                tables[-1].is_headed = True
            else:
                tables[-1].cells.append(cells)
                tables[-1].box, tables[-1].last = tables[-1].box.union(block.box), number
    tables = [table for table in tables if len(table.cells) > 1]
    _add_captions(tables, blocks)
    return tables


def _add_captions(tables: Sequence[Rows], blocks: Sequence[Block]) -> None:
    """Gives each table the title over it, and the nearest numbered caption above that or below it."""
    if not tables:
        return
    rows = {number for table in tables for number in range(table.first, table.last + 1)}
    named = [n for n, block in enumerate(blocks) if n not in rows and CAPTION.match(block.text)]
    named = [n for n in named if _may_name_a_table(blocks[n], True)]
    for table in tables:
        table.title = sorted(_title_over(table, blocks, rows.union(named)))
    titled = [Box.enclosing([table.box, *(blocks[n].box for n in table.title)]) for table in tables]
    pairs = sorted(
        (gap, number, place)
        for number in named
        for place, table in enumerate(tables)
        if (gap := _gap(blocks[number], titled[place])) <= _CAPTION_GAP * (2 if number < table.first else 1)
        and _may_name_a_table(blocks[number], number < table.first)
    )
    captions: dict[int, int] = {}
    for _, number, place in pairs:
        if place not in captions and number not in captions.values():
            captions[place] = number
    for place, table in enumerate(tables):
        if place in captions:
            is_above = captions[place] < table.first
            table.title = [captions[place], *(n for n in table.title if is_above or _is_a_note(blocks[n]))]
        table.caption = " ".join(" ".join(blocks[n].text for n in table.title).split()) or table.caption


def _is_a_note(block: Block) -> bool:
    """Whether a block is one such as "(In millions)", which stands between a title and its table."""
    return block.text.startswith("(") and block.text.endswith(")")


def _may_name_a_table(block: Block, is_above: bool) -> bool:
    match = CAPTION.match(block.text)
    return bool(match and name_of(match)[0] in ("tab", "exh", "cha" if is_above else "tab"))


def _gap(block: Block, box: Box) -> float:
    """Measures the space between a block and a box above or below it, in the block's lines."""
    own = block.box
    if own.x2 < box.x1 - box.width / 2 or box.x2 < own.x1 or not own.height:
        return float("inf")
    return max(own.y1 - box.y2, box.y1 - own.y2) * (block.text.count("\n") + 1) / own.height


def _title_over(table: Rows, blocks: Sequence[Block], used: set[int]) -> Iterator[int]:
    """Yields the short blocks above a table, or the sentence that leads in to it, from the nearest."""
    box, length, is_titled = table.box, 0, False
    for number in reversed(range(max(0, table.first - _MOST_TITLE_BLOCKS), table.first)):
        block = blocks[number]
        length += len(block.text)
        is_sentence = bool(_SENTENCE_END.search(block.text)) and len(block.text.split()) > 6
        if (
            number in used
            or length > _LONGEST_TITLE
            or _gap(block, box) > _CAPTION_GAP / (2 if is_titled else 1)
            or block.box.y1 > box.y1
            or begins_an_item(block.text, "")
        ):
            return
        if is_sentence and (is_titled or not (block.text.endswith(":") or _NAMES_A_TABLE.search(block.text))):
            return
        below = blocks[number + 1].box
        if is_titled and (block.box.x2 < below.x1 or below.x2 < block.box.x1):
            return
        yield number
        if is_sentence:
            return
        box, is_titled = box.union(block.box), is_titled or not _is_a_note(block)


def title_named(query: str, blocks: Sequence[Block]) -> Block | None:
    """Returns the title of a table that has every word of a query."""

    def words(text: str) -> set[str]:
        return {word.removesuffix("s") for word in re.findall(r"\w+", text.casefold())}

    asked = words(query)
    titled = (rows for rows in rows_in(blocks) if rows.title and asked <= words(rows.caption or ""))
    return next((blocks[rows.title[-1]] for rows in titled), None) if asked else None


class TableFinder:
    """Finds the tables of pages. It examines each page once, however many pages a table runs over."""

    def __init__(self, page_at: Callable[[int], Awaitable[Page]]) -> None:
        self._page_at = page_at
        self._found: dict[int, tuple[Page, list[Rows]]] = {}
        self._starts: dict[int, Table | None] = {}

    async def tables_on(self, number: int, first: int) -> list[Table]:
        """Returns the tables of a page, whose file begins at the page `first`."""
        _, found = await self._rows_on(number)
        tables = [_table(number, rows) for rows in found]
        if found and (begun := await self._start(number, first)) and any(begun.columns):
            cells = [row for row in found[0].cells if row != begun.columns]
            tables[0] = replace(tables[0], columns=begun.columns, rows=cells, caption=begun.caption)
        return tables

    async def _rows_on(self, number: int) -> tuple[Page, list[Rows]]:
        if number not in self._found:
            page = await self._page_at(number)
            self._found[number] = page, rows_in(page.blocks)
        return self._found[number]

    async def _start(self, number: int, first: int) -> Table | None:
        """Returns the earliest part of a page's first table, if that began on an earlier page."""
        start = None
        for later in range(number, max(first, number - _MOST_CONTINUED_PAGES), -1):
            if later in self._starts:
                start = self._starts[later] or start
                break
            page, (rows, *_) = await self._rows_on(later)
            if not _may_continue(rows, page):
                break
            before, others = await self._rows_on(later - 1)
            if not (others and _continues(rows, page, others[-1], before)):
                break
            start = _table(later - 1, others[-1])
            if len(others) > 1:
                break
        self._starts[number] = start
        return start


def has_header(rows: Rows) -> bool:
    return rows.is_headed or header_rows(rows.cells) > 0


def _table(page: int, rows: Rows) -> Table:
    first, *rest = rows.cells
    if has_header(rows):
        return Table(page, rows.box, first, rest, rows.caption)
    return Table(page, rows.box, [""] * len(first), rows.cells, rows.caption)


def _may_continue(rows: Rows, page: Page) -> bool:
    """Whether a table stands at the top of its page, and does not say that it is a new one."""
    above = page.blocks[: rows.first]
    if rows.caption and _CONTINUED.search(rows.caption):
        return not (has_header(rows) and amount_columns(rows.cells))
    if sum(len(block.text) for block in above) > _MOST_ABOVE or any(CAPTION.match(one.text) for one in above):
        return False
    if not has_header(rows):
        return not (rows.caption or "").endswith(":")
    # A first row of words looks like a header, so only its place can tell.
    is_bare = all(block.box.y2 < _TOP_MARGIN * page.box.height for block in above)
    return is_bare and not rows.is_headed and not amount_columns(rows.cells)


def _continues(rows: Rows, page: Page, earlier: Rows, before: Page) -> bool:
    if len(rows.cells[0]) != len(earlier.cells[0]):
        return False
    if sum(len(block.text) for block in before.blocks[earlier.last + 1 :]) > _MOST_BELOW:
        return False
    is_alike = abs(rows.box.width - earlier.box.width) < earlier.box.width / 4
    is_unbounded = rows.box == page.box or earlier.box == before.box
    return is_unbounded or (is_alike and (not has_header(rows) or earlier.box.y2 > _FOOT * before.box.height))

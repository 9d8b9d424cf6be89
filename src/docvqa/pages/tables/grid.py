"""Makes a grid of the phrases of one table, in which every cell has its row and its column."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from docvqa.core.geometry import Box
from docvqa.pages.phrases import LIST_MARKER, Line, Phrase, around, level_lines
from docvqa.pages.tables.cells import by_column, cell_text, tidied
from docvqa.pages.tables.columns import Column, columns_of, names_of
from docvqa.pages.tables.rows import Cells, rows_of
from docvqa.pages.tables.rules import Rules, between
from docvqa.pages.tables.text import header_rows, is_amount

# In line heights.
_ALIGNED, _FIGURES_ALIGNED = 0.25, 0.6
_LEAST_ALIGNED = 0.6
_LONGEST_OPEN_CELL = 700

Row = list[list[Phrase]]
"""The lines of each cell."""


class Grid(NamedTuple):
    """A table. Its header, if it has one, is its first row, with each column's whole name."""

    rows: list[list[str]]
    boxes: list[Box]
    """They are as wide as the table, and each begins where the last ends."""

    @property
    def box(self) -> Box:
        return self.boxes[0].union(self.boxes[-1])


def grid_of(phrases: Sequence[Phrase], page_rules: Rules, is_framed: bool) -> Grid | None:
    """Returns None if the phrases are no table. Without a frame, lone lines at its ends are left out."""
    x1, y1, x2, y2 = around(phrases)
    rules = page_rules.within(Box(x1, y1, x2, y2 + phrases[0].height))
    lines = [tidied(line, rules) for line in level_lines(phrases)]
    columns = columns_of(lines, rules)
    if len(columns) < 2:
        return None
    cells = [by_column(line, columns) for line in lines]
    spans = rows_of(cells, columns, rules, is_framed)
    rows = [_row(cells, span, len(columns)) for span in spans]
    while rows and not is_framed and not any(rows[0][1:]):
        del rows[0], spans[0]
    while rows and not is_framed and not _is_a_last_row(rows[-1]):
        del rows[-1], spans[-1]
    if len(rows) < 2:
        return None
    count = header_rows([list(map(cell_text, row)) for row in rows])
    header, body = lines[spans[0].start : spans[count].start], lines[spans[count].start : spans[-1].stop]
    # The columns are found again without the header, whose names may span them or stand beside them.
    columns = columns_of(body, rules, header)
    names = names_of(header, columns, rules)
    cells = [by_column(line, columns) for line in lines]
    rows = [_row(cells, span, len(columns)) for span in spans[count:]]
    if len(columns) < 2 or not (
        _is_framed_table(rows, body) if is_framed else _is_open_table(rows, header, rules)
    ):
        return None
    extents = [around(phrase for cell in row for phrase in cell) for row in [names] * bool(header) + rows]
    if is_framed:
        _repeat_merged_cells(rows, extents[bool(header) :], columns, rules)
    return Grid([list(map(cell_text, row)) for row in [names] * bool(header) + rows], _tiled(extents))


def _row(cells: Sequence[Cells], span: range, width: int) -> Row:
    return [[cells[line][column] for line in span if column in cells[line]] for column in range(width)]


def _is_a_last_row(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) > 1 or (not row[0] and is_amount(filled[0][0].text))


def _is_framed_table(rows: Sequence[Row], body: Sequence[Line]) -> bool:
    """A chart's grid lines also make a frame, with labels strewn in it."""
    return 3 * sum(sum(map(bool, row)) > 1 for row in rows) >= len(rows) or all(row[0] for row in rows)


def _is_open_table(rows: Sequence[Row], header: Sequence[Line], rules: Rules) -> bool:
    """Whether cells line up in their columns, as the labels of a map or a chart do not, and are no list."""
    full = [row for row in rows if sum(map(bool, row)) > 1]
    if len(full) < 2:
        return bool(full and header) and any(is_amount(cell_text(cell)) for cell in full[0][1:])
    if len(rows[0]) == 2 and all(LIST_MARKER.fullmatch(row[0][0].text) for row in full if row[0]):
        return False
    if not rules.across and any(len(cell_text(cell)) > _LONGEST_OPEN_CELL for row in rows for cell in row):
        return False
    aligned = total = 0
    for column in range(1, len(rows[0])):
        firsts = [row[column][0] for row in rows if row[column]]
        flush = [
            a.misalignment(b) <= (_FIGURES_ALIGNED if a.is_figure and b.is_figure else _ALIGNED)
            for a, b in pairwise(firsts)
        ]
        aligned += sum(map(any, pairwise([False, *flush, False])))
        total += len(firsts) if flush or not header else 0
    return aligned >= _LEAST_ALIGNED * total > 0


def _repeat_merged_cells(
    rows: list[Row], extents: Sequence[Box], columns: Sequence[Column], rules: Rules
) -> None:
    """Gives a cell that spans rows to each of them. The rule between those rows stops short of it."""
    borders = [between(rules.across, a.centre[1], b.centre[1]) for a, b in pairwise(extents)]
    for number, column in enumerate(columns):
        is_open = [bool(own) and not any(rule.covers(column.centre) for rule in own) for own in borders]
        start = 0
        for stop, goes_on in enumerate([*is_open, False], 1):
            if goes_on:
                continue
            cells = [row[number] for row in rows[start:stop] if row[number]]
            if stop - start > 1 and _are_one_cell(cells):
                for row in rows[start:stop]:
                    row[number] = [line for cell in cells for line in cell]
            start = stop


def _are_one_cell(cells: Sequence[list[Phrase]]) -> bool:
    """A rule under the amounts alone, as above a total, also stops short of the labels."""
    pairs = [(a[-1], b[0]) for a, b in pairwise(cells)]
    return len(cells) < 3 and all(b.y1 - a.y2 < 0.2 * a.height and not a.is_figure for a, b in pairs)


def _tiled(extents: Sequence[Box]) -> list[Box]:
    x1, y1, x2, y2 = Box.enclosing(extents)
    cuts = sorted([y1, *((a.y2 + b.y1) / 2 for a, b in pairwise(extents)), y2])
    return [Box(x1, top, x2, bottom) for top, bottom in pairwise(cuts)]

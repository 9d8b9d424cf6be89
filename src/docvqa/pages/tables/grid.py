"""Makes a grid of the phrases of one table, in which every cell has its row and its column."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from docvqa.core.geometry import Box
from docvqa.pages.lines import level_lines
from docvqa.pages.list_items import LIST_MARKER
from docvqa.pages.phrases import Phrase, around
from docvqa.pages.tables.cells import by_column, cell_text, tidied
from docvqa.pages.tables.columns import Column, columns_of, names_of
from docvqa.pages.tables.rows import Cells, rows_of
from docvqa.pages.tables.rules import Rules, between
from docvqa.pages.tables.text import header_rows, is_amount

# In line heights.
_ALIGNED, _FIGURES_ALIGNED = 0.3, 1.1
# In page pixels.
_NARROWEST_COLUMN = 40
_NEIGHBOURS = 2
_LEAST_ALIGNED = 0.6
_FULL = 0.8
_LONGEST_OPEN_CELL = 700

Row = list[list[Phrase]]
"""The lines of each cell."""


class Grid(NamedTuple):
    """A table. Its header, if it has one, is its first row, with each column's whole name."""

    rows: list[list[str]]
    boxes: list[Box]
    """They are as wide as the table, and each begins where the last ends."""
    phrases: set[Phrase]


def grid_of(phrases: Sequence[Phrase], page_rules: Rules, frame: Box | None = None) -> Grid | None:
    """Returns None if the phrases are no table. A title above it and a note below are left out."""
    x1, y1, x2, y2 = around(phrases)
    is_framed = frame is not None
    rules = page_rules.within(
        Box(frame.x1 - 3, y1, frame.x2 + 3, y2) if frame else Box(x1, y1, x2, y2 + phrases[0].height)
    )
    # A frame's cells may be shaded line by line.
    rules = replace(rules, edges=()) if is_framed else rules
    given = level_lines(phrases)
    lines = [tidied(line, rules) for line in given]
    columns = columns_of(lines, rules)
    if len(columns) < 2 or (not is_framed and len(columns) > 2 * max(map(len, lines)) + 2):
        return None
    cells = [by_column(line, columns) for line in lines]
    spans = rows_of(cells, columns, rules, is_framed)
    rows = [_row(cells, span, len(columns)) for span in spans]
    while rows and not any(rows[0][1:]):
        del rows[0], spans[0]
    while rows and not is_framed and not _is_a_last_row(rows[-1]):
        del rows[-1], spans[-1]
    if len(rows) < 2:
        return None
    count = header_rows([list(map(cell_text, row)) for row in rows])
    if is_framed:
        # Between rules, a row with all its cells filled ends the header.
        count = min([count, *(number + 1 for number, row in enumerate(rows) if all(row))])
    header, body = lines[spans[0].start : spans[count].start], lines[spans[count].start : spans[-1].stop]
    # The columns are found again without the header, whose names may span them or stand beside them.
    columns = columns_of(body, rules, header)
    columns = _with_empty(columns, rules) if is_framed else columns
    names = names_of(header, columns, rules)
    cells = [by_column(line, columns) for line in lines]
    rows = [_row(cells, span, len(columns)) for span in spans[count:]]
    if len(columns) < 2 or not (_is_framed_table(rows) if is_framed else _is_open_table(rows, names, rules)):
        return None
    extents = [around(phrase for cell in row for phrase in cell) for row in [names] * bool(header) + rows]
    if is_framed:
        _repeat_merged_cells(rows, extents[bool(header) :], columns, rules)
    used = {phrase for line in given[spans[0].start : spans[-1].stop] for phrase in line}
    return Grid([list(map(cell_text, row)) for row in [names] * bool(header) + rows], _tiled(extents), used)


def _row(cells: Sequence[Cells], span: range, width: int) -> Row:
    return [[cells[line][column] for line in span if column in cells[line]] for column in range(width)]


def _with_empty(columns: list[Column], rules: Rules) -> list[Column]:
    """Adds the columns of a frame that have no text on this page."""
    ruled = [Column(a.at + 1, b.at - 1) for a, b in pairwise(rules.down) if b.at - a.at > _NARROWEST_COLUMN]
    empty = [one for one in ruled if not any(one.x1 < column.centre < one.x2 for column in columns)]
    return sorted(
        columns + [Column(one.centre - 1, one.centre + 1) for one in empty], key=lambda column: column.x1
    )


def _is_a_last_row(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) > 1 or (not row[0] and is_amount(filled[0][0].text))


def _is_framed_table(rows: Sequence[Row]) -> bool:
    """A chart's grid lines also make a frame, with labels strewn in it."""
    return 3 * sum(sum(map(bool, row)) > 1 for row in rows) >= len(rows) or all(row[0] for row in rows)


def _is_open_table(rows: Sequence[Row], names: Row, rules: Rules) -> bool:
    """Whether cells line up in their columns, as the labels of a map or a chart do not, and are no list."""
    full = [row for row in rows if sum(map(bool, row)) > 1]
    header = any(names)
    # The labels of bars fall into more columns than the legend has names, and leave most cells empty.
    spurious = sum(a == b for a, b in pairwise(names[1:])) if header else 0
    filled = sum(bool(cell) for row in full for cell in row[1:]) / max(1, len(full) * (len(names) - 1))
    # A rule may also tie one name to several full columns.
    spurious = 0 if rules.across and filled > _FULL else spurious
    if 4 * spurious >= len(names) or filled < (0.25 if header and all(names[1:]) else 0.6):
        return False
    if len(full) < 2:
        return bool(full and header) and any(is_amount(cell_text(cell)) for cell in full[0][1:])
    if len(rows[0]) == 2 and all(LIST_MARKER.fullmatch(row[0][0].text) for row in full if row[0]):
        return False
    if not rules.across and any(len(cell_text(cell)) > _LONGEST_OPEN_CELL for row in rows for cell in row):
        return False
    aligned = total = 0
    for column in range(1, len(rows[0])):
        firsts = [row[column][0] for row in rows if row[column]]
        if len(firsts) > 1 or not header:
            aligned += sum(
                _lines_up(one, firsts[max(0, n - _NEIGHBOURS) : n] + firsts[n + 1 : n + 1 + _NEIGHBOURS])
                for n, one in enumerate(firsts)
            )
            total += len(firsts)
    return aligned >= _LEAST_ALIGNED * total > 0


def _lines_up(phrase: Phrase, neighbours: Sequence[Phrase]) -> bool:
    """A bracket or a per cent sign may stick out from a column of figures."""

    def slack(other: Phrase) -> float:
        sticks_out = phrase.is_figure and not (phrase.text[-1].isdigit() and other.text[-1].isdigit())
        return _FIGURES_ALIGNED if sticks_out else _ALIGNED

    return sum(phrase.misalignment(one) <= slack(one) for one in neighbours) >= len(neighbours) / 2 > 0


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

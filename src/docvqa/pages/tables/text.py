"""A table's form in a page's text: a line for each row, with every cell in its place between bars.

Nothing of the grid is lost in it, so tables are also read back from a user's or another engine's Markdown.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from docvqa.pages.phrases import is_figure

YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_BAR = re.compile(r"(?<!\\)\|")
_RULED_LINE = re.compile(r"\s*:?-{2,}:?\s*")
# Years, dates, ranges and units name columns, although they are written in figures.
_NAME = re.compile(
    r"(?<![\d,.$€£])(?<![$€£] )(?:19|20)\d\d(?![,.]?\d)"
    r"|^\d+ ?[-–] ?\d+$|^\d+[+,]$|^\W*000\W*$|^\d\d?/\d\d?/\d\d$"
)
_NOTHING = re.compile(r"\W{0,2}[-–—−]{1,3}\W{0,2}|n[/.]?[am]\.?", re.IGNORECASE)
_MOST_TEXT_HEADERS = 3

Cells = Sequence[str]


def row_text(cells: Iterable[str]) -> str:
    return " | ".join(cell.replace("|", r"\|") for cell in cells)


def cells_of(line: str) -> list[str] | None:
    """Splits a row into its cells, or returns None if the line is no row."""
    if " |" not in line and not line.startswith("|"):
        return None
    cells = _BAR.split(line)
    # Markdown has a bar at each end, where we have a space for an empty cell.
    if line.startswith("|") and line.rstrip().endswith("|"):
        cells = cells[1:-1]
    return [cell.strip().replace(r"\|", "|") for cell in cells] if len(cells) > 1 else None


def is_ruled_line(cells: Cells) -> bool:
    """Whether a row is the one that Markdown has under a header."""
    return all(map(_RULED_LINE.fullmatch, cells))


@lru_cache(1000)
def is_amount(text: str) -> bool:
    """Whether a cell holds a quantity, or the dash that stands for none."""
    if _NOTHING.fullmatch(text):
        return True
    return is_figure(text) and any(map(str.isdigit, text)) and not _NAME.search(text)


def amount_columns(rows: Sequence[Cells]) -> list[int]:
    """Finds the columns, after the first, that hold mostly amounts from the first such row on."""
    marks = [[is_amount(cell) if cell else None for cell in row[1:]] for row in rows]
    first = next((number for number, row in enumerate(marks) if any(row)), len(rows))
    columns = zip(*marks[first:], strict=True)
    above = [sum(bool(row[n]) for row in rows[:first]) for n in range(1, len(rows[0]))]
    return [
        n
        for n, (own, names) in enumerate(zip(columns, above, strict=False), 1)
        if own.count(True) > own.count(False) and names <= 3 * own.count(True)
    ]


def header_rows(rows: Sequence[Cells]) -> int:
    """Counts the rows at the top that name the columns."""
    is_labelled = 2 * sum(bool(row[0]) for row in rows[1:]) > len(rows[1:])
    if not (numeric := amount_columns(rows)):
        return _text_header_rows(rows, is_labelled)
    count = 0
    for number, row in enumerate(rows[:-1]):
        values = [row[column] for column in numeric if row[column]]
        if values and 2 * sum(map(is_amount, values)) >= len(values):
            is_named = all(any(above[column] for above in rows[:number]) for column in numeric)
            if row[0] or is_named or not is_labelled:
                break
        elif not values and row[0] and any(row[1:]) and number:
            break
        if any(row[1:]):
            count = number + 1
    return count


def _text_header_rows(rows: Sequence[Cells], is_labelled: bool) -> int:
    if len(rows) < 2 or (rows[0][0].endswith(":") and rows[1][0].endswith(":")):
        return 0
    count = 1
    while count < min(_MOST_TEXT_HEADERS, len(rows) - 1) and is_labelled:
        is_complete = all(any(row[column] for row in rows[:count]) for column in range(1, len(rows[0])))
        has_stub = any(row[0] for row in rows[:count])
        if is_complete or (has_stub and rows[count][0]):
            break
        count += 1
    return count

"""Rows under a header, which is the first row that names the required columns."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from docvqa.benchmarks.json_rows import Problem, RawRow
from docvqa.benchmarks.userfiles.fields import DECODER, Unreadable, field_name, is_blank, named
from docvqa.util.strings import join_truncated

_HEADER_WITHIN = 100
_READ_AHEAD = 1000
# The csv module's own limit is one for the whole process, and reading a benchmark's TSV raises it.
_LONGEST_CELL = 131_072
_TOO_LONG = f"a cell is longer than {_LONGEST_CELL:,} characters, or its quote is never closed"
_DELIMITERS = ",;\t|"
_LIST_FIELDS = ("document", "answer", "options", "evidence")
_DOCUMENT_COLUMN = re.compile(r"document( ?\d+)?")
_MEANT_AS_LIST = re.compile(r"""\[\s*["'“”„‘{]""")
_PYTHON_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s*(?=['"]))?""")
_BAD_LIST = 'is not a valid list; write it as ["one", "two"], with straight quotes and / in paths'


class SheetRow(NamedTuple):
    place: str
    cells: Sequence[str | Unreadable]

    @property
    def names(self) -> list[str]:
        return [field_name(cell) if isinstance(cell, str) else "" for cell in self.cells]


class Header(NamedTuple):
    """Tells a file's header by its column names. `needs` says what it must name, for a message."""

    fits: Callable[[Sequence[str]], bool]
    needs: str


QUESTIONS = Header(
    lambda names: "question" in names and any(map(_DOCUMENT_COLUMN.fullmatch, names)),
    "the columns `question` and `document`",
)


def delimited_records(text: str, header: Header) -> Iterable[RawRow | Problem]:
    """Reads the rows of CSV or TSV text, by the delimiter with which its header can be read."""
    tops = {mark: list(islice(_rows(text, mark), _HEADER_WITHIN)) for mark in _DELIMITERS}
    for mark, top in tops.items():
        if header_in(top, header) is not None:
            return sheet_records(_rows(text, mark), header)
    return no_header((row for top in tops.values() for row in top), header)


def _rows(text: str, delimiter: str) -> Iterator[SheetRow | Problem]:
    """Splits the text into rows, and leaves out the empty ones."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"line {reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Problem(place, _csv_fault(error))
        else:
            if any(len(cell) > _LONGEST_CELL for cell in cells):
                yield Problem(place, _TOO_LONG)
            elif not all(map(is_blank, cells)):
                yield SheetRow(place, cells)


def _csv_fault(error: csv.Error) -> str:
    if "field limit" in str(error):
        return _TOO_LONG
    return 'a cell starts with a quote and does not end with one; write "A" b as """A"" b"'


def header_in(rows: Sequence[SheetRow | Problem], header: Header) -> int | None:
    for index, row in enumerate(rows[:_HEADER_WITHIN]):
        if isinstance(row, SheetRow) and header.fits(row.names):
            return index
    return None


def no_header(rows: Iterable[SheetRow | Problem], header: Header) -> list[RawRow | Problem]:
    """Blames the row that is most like a header. An empty file has no problem to report."""
    known = {"question", "id", "category", *_LIST_FIELDS}
    readable = (row for row in rows if isinstance(row, SheetRow))
    best = max(readable, key=lambda row: len(known.intersection(row.names)), default=None)
    if best is None:
        return []
    found = join_truncated([repr(name[:40]) for name in best.names if name])
    return [Problem(best.place, f"a header must name {header.needs}; found {found}")]


def sheet_records(every_row: Iterable[SheetRow | Problem], wanted: Header) -> Iterable[RawRow | Problem]:
    rest = iter(every_row)
    rows = list(islice(rest, _READ_AHEAD))
    start = header_in(rows, wanted)
    if start is None or not isinstance(header := rows[start], SheetRow):
        return no_header(rows[:_HEADER_WITHIN], wanted)
    names = header.names
    # Files that were joined end to end repeat their header.
    body = (
        row for row in chain(rows[start + 1 :], rest) if isinstance(row, Problem) or row.cells != header.cells
    )
    first = list(islice(body, _READ_AHEAD))
    # Blank cells past the header are harmless if every row has them. In one row alone, it has shifted.
    width = max(len(names), min((len(row.cells) for row in first if isinstance(row, SheetRow)), default=0))
    return (_record(row, names, width) if isinstance(row, SheetRow) else row for row in chain(first, body))


def _record(row: SheetRow, names: list[str], width: int) -> RawRow | Problem:
    if len(row.cells) > width or not all(map(is_blank, row.cells[len(names) :])):
        return Problem(
            row.place,
            f"{len(row.cells)} cells under {len(names)} columns; put quotes round a cell that holds "
            "the delimiter",
        )
    cells = [*row.cells, *[""] * (len(names) - len(row.cells))]
    pairs = zip(names, cells, strict=False)
    return RawRow(row.place, named((name, _value(name, cell)) for name, cell in pairs if name))


def _value(name: str, cell: str | Unreadable) -> object:
    """Reads a cell as one value, whatever commas or bars it holds, unless it is a list in brackets."""
    if isinstance(cell, Unreadable) or name not in _LIST_FIELDS:
        return cell
    text = cell.strip()
    if not text.startswith(("[", "{") if name in ("evidence", "options") else "["):
        return cell
    with suppress(ValueError, RecursionError):
        return DECODER.decode(text)
    with suppress(ValueError, RecursionError, SyntaxError):
        return DECODER.decode(_PYTHON_STRING.sub(_as_json, text))
    return Unreadable(_BAD_LIST) if _MEANT_AS_LIST.match(text) else cell


def _as_json(string: re.Match[str]) -> str:
    """Rewrites a Python string in a list as JSON, with the comma that pandas leaves out of an array."""
    with warnings.catch_warnings(action="ignore"):
        return json.dumps(ast.literal_eval(string[1])) + ("" if string[2] is None else ",")

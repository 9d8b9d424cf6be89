"""The one sheet of a workbook that holds questions, as a person sees it."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook

from docvqa.benchmarks.json_rows import Problem, RawRow
from docvqa.benchmarks.userfiles.csv import Header, SheetRow, header_in, sheet_records
from docvqa.benchmarks.userfiles.fields import Unreadable, is_blank
from docvqa.benchmarks.userfiles.xlsx_formats import displayed
from docvqa.core.errors import SetupError
from docvqa.util.strings import join_truncated

_MOST_MEGABYTES = 100
_NOT_COMPUTED = "is a formula without a saved result; open the workbook in a spreadsheet program and save it"

_Cells = dict[tuple[int, int], Any]


def workbook_records(path: Path, wanted: str | None, header: Header) -> Iterable[RawRow | Problem]:
    book = _load(path, results=False)
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None and wanted not in titles:
        raise SetupError(f"{path} has no sheet {wanted!r}. It has: {join_truncated(titles)}.")
    titles = [wanted] if wanted else [s.title for s in book.worksheets if s.sheet_state == "visible"]
    has_formulas = any(cell.data_type == "f" for title in titles for cell in _cells(book[title]).values())
    results = _load(path, results=True) if has_formulas else book
    sheets = {title: _rows(book[title], results[title]) for title in titles}
    headed = [title for title, rows in sheets.items() if header_in(rows, header) is not None]
    if len(headed) > 1:
        raise SetupError(
            f"Several sheets of {path} hold questions: {join_truncated(headed)}. Set data.sheet=NAME."
        )
    rows = sheets[headed[0]] if headed else max(sheets.values(), key=len, default=[])
    return sheet_records(rows, header)


def _load(path: Path, results: bool) -> Workbook:
    # openpyxl warns of each feature that it would drop on saving, and raises anything on a damaged file.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            size = sum(part.file_size for part in ZipFile(file).infolist() if part.filename.endswith(".xml"))
            if size <= _MOST_MEGABYTES * 1e6:
                return load_workbook(file, data_only=results, keep_links=False)
        except Exception as error:
            raise SetupError(
                f"{path} is damaged, has a password or is not a workbook ({error}). Save it again as .xlsx."
            ) from None
    raise SetupError(f"The cells of {path} unpack to more than {_MOST_MEGABYTES} MB. Save it as CSV.")


def _cells(sheet: Any) -> _Cells:
    """Reads the cells that the sheet stores. `iter_rows` could make a million rows of empty ones."""
    cells: _Cells = sheet._cells
    return cells


def _rows(sheet: Any, results: Any) -> list[SheetRow]:
    computed = _cells(results)
    texts = {place: _text(cell, computed.get(place, cell)) for place, cell in _cells(sheet).items()}
    filled: defaultdict[int, dict[int, str | Unreadable]] = defaultdict(dict)
    for (row, column), text in texts.items():
        if not is_blank(text):
            filled[row][column] = text
    # A cell that is merged down several rows stands for each of them.
    for merged in sheet.merged_cells.ranges:
        for row in range(merged.min_row + 1, merged.max_row + 1):
            if row in filled:
                filled[row][merged.min_col] = texts.get((merged.min_row, merged.min_col), "")
    columns = sorted({column for cells in filled.values() for column in cells})
    return [
        SheetRow(f"row {row}", [filled[row].get(column, "") for column in columns]) for row in sorted(filled)
    ]


def _text(cell: Any, result: Any) -> str | Unreadable:
    if result.data_type == "e":
        return Unreadable(f"is the spreadsheet error {result.value}")
    if result.value is None:
        return Unreadable(_NOT_COMPUTED) if cell.data_type == "f" and result.data_type == "n" else ""
    return displayed(result.value, result.number_format)

"""Reading a user's file of questions. Its suffix says what kind it is, and text is UTF-8."""

import json
from collections.abc import Iterable
from pathlib import Path

from docvqa.benchmarks.json_rows import Problem, RawRow, is_json_lines, json_items, json_lines
from docvqa.benchmarks.userfiles.csv import QUESTIONS, Header, delimited_records
from docvqa.benchmarks.userfiles.fields import DECODER
from docvqa.core.errors import SetupError
from docvqa.util.files import reading_text

_MOST_MEGABYTES = 200
_TEXT = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")


def read_records(
    path: Path, sheet: str | None = None, header: Header = QUESTIONS, decoder: json.JSONDecoder = DECODER
) -> Iterable[RawRow | Problem]:
    suffix = path.suffix.lower()
    if suffix not in (*_TEXT, *_WORKBOOKS):
        raise SetupError(f"The path must name a .jsonl, .json, .csv, .tsv or .xlsx file, not {path}.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise SetupError(f"data.sheet is for workbooks, and {path} is not one.")
    with reading_text(path):
        if path.stat().st_size > _MOST_MEGABYTES * 1e6:
            raise SetupError(f"{path} is larger than the limit of {_MOST_MEGABYTES} MB. Split it.")
        if suffix in _WORKBOOKS:
            from docvqa.benchmarks.userfiles.xlsx import workbook_records

            return workbook_records(path, sheet, header)
        if suffix in (".csv", ".tsv"):
            return delimited_records(path.read_text(encoding="utf-8-sig"), header)
    return (json_lines if is_json_lines(path) else json_items)(path, decoder)

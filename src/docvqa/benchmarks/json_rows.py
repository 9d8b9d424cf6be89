"""Rows in JSON and JSON Lines files. Lines are read one at a time, since each may hold an image."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from docvqa.core.errors import SetupError
from docvqa.util.files import reading_text

_PLAIN = json.JSONDecoder()
_WRAPPERS = ("questions", "data")
_NOT_SPACE = re.compile(r"\S")
_BUFFER_BYTES = 1 << 20


class RawRow(NamedTuple):
    """A row of a file. `place` is for the user, such as `line 7`, and `offset` is its line's first byte."""

    place: str
    fields: dict[str, Any]
    offset: int = 0


class Problem(NamedTuple):
    place: str
    cause: str


def json_lines(path: Path, decoder: json.JSONDecoder = _PLAIN) -> Iterator[RawRow | Problem]:
    for number, offset, line in _lines(path):
        try:
            yield _row(f"line {number}", decoder.decode(line.strip().removesuffix(",")), offset)
        except (ValueError, RecursionError) as error:
            yield _fault(error, number)


def json_items(path: Path, decoder: json.JSONDecoder = _PLAIN) -> Iterator[RawRow | Problem]:
    """Yields the rows of a list, of one under `questions` or `data`, or of objects that follow each other."""
    with reading_text(path):
        text = path.read_text(encoding="utf-8-sig")
    end, numbers = 0, count(1)
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            yield _fault(error, 1)
            return
        if isinstance(value, dict) and "question" not in value:
            value = next((value[key] for key in _WRAPPERS if isinstance(value.get(key), list)), value)
        yield from (
            _row(f"item {next(numbers)}", one) for one in (value if isinstance(value, list) else [value])
        )


def is_json_lines(path: Path) -> bool:
    """Whether the file holds an object on each line. The manual lets either suffix hold either form."""
    lines = [line for *_, line in islice(_lines(path), 2)]
    # The first line of JSON Lines may be the broken one, but inner lines of other JSON are indented.
    all_open = all(line.startswith("{") and line.strip() != "{" for line in lines)
    return len(lines) == 2 and (all_open or isinstance(next(json_lines(path)), RawRow))


def faultless(rows: Iterable[RawRow | Problem], path: Path, holding: str = "questions") -> Iterator[RawRow]:
    for row in rows:
        if isinstance(row, Problem):
            raise SetupError(f"{path} is not a list of {holding}. At {row.place}: {row.cause}.")
        yield row


def _lines(path: Path) -> Iterator[tuple[int, int, str]]:
    offset = 0
    with reading_text(path), path.open("rb", _BUFFER_BYTES) as file:
        for number, line in enumerate(file, 1):
            with reading_text(path, number):
                text = line.decode("utf-8-sig")
            if text.strip():
                yield number, offset, text
            offset += len(line)


def _row(place: str, value: object, offset: int = 0) -> RawRow | Problem:
    return RawRow(place, value, offset) if isinstance(value, dict) else Problem(place, "not a JSON object")


def _fault(error: Exception, first_line: int) -> Problem:
    if not isinstance(error, json.JSONDecodeError):
        return Problem(f"line {first_line}", "the JSON is nested too deeply, or a number is too long")
    hint = ". Write a backslash as \\\\, or use / in a path" if "escape" in error.msg else ""
    cause = f"not valid JSON at column {error.colno}: {error.msg}{hint}"
    return Problem(f"line {first_line + error.lineno - 1}", cause)

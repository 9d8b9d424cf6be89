"""Other people's files with a row for each question, such as predictions, corrected golds or labels.

A row finds its question by its id, or else by its document and its text. The columns may have any usual name.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from docvqa.answers.values import composed
from docvqa.benchmarks.json_rows import Problem, RawRow
from docvqa.benchmarks.userfiles import read_records
from docvqa.benchmarks.userfiles.csv import Header
from docvqa.benchmarks.userfiles.fields import Unreadable, field_name, is_blank, named
from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.util.strings import join_truncated, pluralise

_DOCUMENT = (
    "doc id",
    "docid",
    "doc no",
    "doc name",
    "document",
    "document id",
    "file",
    "file name",
    "filename",
)
_QUESTION = ("question", "query")
_NOT_A_QUESTIONS_ID = (*_DOCUMENT, "image id", "page id", "model id", "run id")
# Numbers stay as they were written, and so do keys, which may be ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda word: None)


@dataclass(frozen=True)
class KeyedRows:
    """The rows of a file. `columns` are in lower case, with spaces for underscores."""

    path: Path
    rows: Sequence[RawRow]
    columns: Sequence[str]

    @classmethod
    def read(cls, path: Path) -> "KeyedRows":
        rows = []
        for row in read_records(
            path, header=Header(_is_header, "a column of ids or of questions"), decoder=_DECODER
        ):
            if isinstance(row, Problem):
                raise SetupError(f"Cannot read {path}. At {row.place}: {row.cause}.")
            rows.append(row)
        if len(rows) == 1 and not _is_header([*map(field_name, rows[0].fields)]):
            rows = _unwrapped(rows[0].fields)
        rows = [row._replace(fields=named(row.fields.items())) for row in rows]
        if not rows:
            raise SetupError(f"{path} holds no rows.")
        return cls(path, rows, list(dict.fromkeys(name for row in rows for name in row.fields)))

    def column(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def required(self, name: str) -> str:
        if field_name(name) not in self.columns:
            raise SetupError(f"{self.path} has no column {name!r}. It has: {join_truncated(self.columns)}.")
        return field_name(name)

    def cell(self, row: RawRow, column: str | None) -> Any:
        """Returns None for a blank cell, and refuses one that cannot be read."""
        value = row.fields.get(column) if column else None
        if isinstance(value, Unreadable):
            raise self.fault(row, f"`{column}` {value.cause}")
        return None if is_blank(value) else value

    def fault(self, row: RawRow, cause: str) -> SetupError:
        return SetupError(f"{self.path}, {row.place}: {cause}.")

    def matched(self, items: Mapping[str, Item]) -> "Matched":
        """Finds each row's question. It stops if a row's id and its text name different ones."""
        id_column, text_column = self._id_column(items), self.column(_QUESTION)
        if id_column:
            ids = [self._by_id(row, id_column, text_column, items) for row in self.rows]
        elif text_column:
            ids = self._by_text(text_column, items)
        else:
            raise SetupError(
                f"No column of {self.path} holds these questions' ids, such as {next(iter(items))}, and none "
                f"holds their text. It has: {join_truncated(self.columns)}. Check data=NAME and data.split."
            )
        found = [(items[key], row) for key, row in zip(ids, self.rows, strict=True) if key]
        if not found:
            raise SetupError(
                f"No row of {self.path} is about one of these questions. Check data=NAME and data.split."
            )
        strangers = [
            str(row.fields.get(id_column)) if id_column else row.place
            for key, row in zip(ids, self.rows, strict=True)
            if not key
        ]
        return Matched(found, strangers, by_text=bool(text_column))

    def _id_column(self, items: Mapping[str, Item]) -> str | None:
        """The column that is named like an id and holds the most of these questions' ids."""
        known = {
            name: sum(_as_id(row.fields.get(name)) in items for row in self.rows)
            for name in self.columns
            if _is_id(name)
        }
        best = max(known, key=lambda name: (known[name], "question" in name), default=None)
        return best if best and known[best] else None

    def _by_id(
        self, row: RawRow, column: str, text_column: str | None, items: Mapping[str, Item]
    ) -> str | None:
        if not (item := items.get(_as_id(self.cell(row, column)))):
            return None
        text = self.cell(row, text_column)
        if text is not None and _plain(text) not in _wordings(item):
            raise self.fault(
                row,
                f"its `{column}` is {item.id}, which is the question {item.text[:80]!r}, but it asks "
                f"{str(text)[:80]!r}. The file numbers the questions in another way, or is of another "
                "edition. Without that column, rows are matched by document and question",
            )
        return item.id

    def _by_text(self, text_column: str, items: Mapping[str, Item]) -> list[str | None]:
        """A question that one document has several times is matched in the order of the rows."""
        document_column = self.column(_DOCUMENT)
        asked: defaultdict[tuple[str, str], list[Item]] = defaultdict(list)
        for item in items.values():
            for wording in _wordings(item):
                asked[_document(item.doc_id) if document_column else "", wording].append(item)
        keys = [
            (_document(self.cell(row, document_column) or ""), _plain(self.cell(row, text_column)))
            for row in self.rows
        ]
        counts, seen, ids = Counter(keys), Counter[tuple[str, str]](), list[str | None]()
        for row, key in zip(self.rows, keys, strict=True):
            alike = asked.get(key, [])
            is_one_documents = len({item.doc_id for item in alike}) == 1
            if alike[1:] and not (is_one_documents and counts[key] == len(alike)):
                names = join_truncated([item.id for item in alike])
                raise self.fault(row, f"it could be any of the questions {names}. Add a column `question_id`")
            ids.append(alike[seen[key] % len(alike)].id if alike else None)
            seen[key] += 1
        return ids


@dataclass(frozen=True)
class Matched:
    """The rows with their questions. `strangers` name those that have none.

    `by_text` is whether the rows hold their questions' text, so that a match by chance is ruled out.
    """

    found: Sequence[tuple[Item, RawRow]]
    strangers: Sequence[str]
    by_text: bool

    def one_each(self, file: KeyedRows) -> dict[str, RawRow]:
        rows: dict[str, RawRow] = {}
        for item, row in self.found:
            if (first := rows.setdefault(item.id, row)).fields != row.fields:
                raise file.fault(
                    row, f"it repeats the question {item.id} of {first.place}. Keep one of the two"
                )
        return rows

    @property
    def notes(self) -> list[str]:
        if not self.strangers:
            return []
        rows = pluralise(len(self.strangers), "row")
        return [f"Left out {rows} about other questions: {join_truncated(self.strangers)}."]


def _is_id(name: str) -> bool:
    is_named_so = name in ("id", "qid", "questionid", "uid", "index", "idx") or name.endswith(" id")
    return is_named_so and name not in _NOT_A_QUESTIONS_ID


def _is_header(names: Sequence[str]) -> bool:
    return len(names) > 1 and any(_is_id(name) or name in _QUESTION for name in names)


def _unwrapped(fields: Mapping[str, Any]) -> list[RawRow]:
    """Reads one JSON object that holds a list of rows, or that maps each id to its row or its answer."""
    lists = [
        value for value in fields.values() if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
        return [RawRow(f"item {number}", row) for number, row in enumerate(lists[0], 1)]
    return [
        RawRow(f"the key {key!r}", {"id": key} | (value if isinstance(value, dict) else {"answer": value}))
        for key, value in fields.items()
    ]


def _as_id(cell: object) -> str:
    """A data frame writes the id 7 as 7.0 where its column has a gap."""
    text = str(cell).strip()
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def _plain(text: object) -> str:
    return " ".join(composed(str(text)).casefold().split())


def _wordings(item: Item) -> set[str]:
    """A question's text as the solver gets it, and without the options that are written out under it."""
    stem = item.text.rsplit("\n", len(item.options))[0] if item.options else item.text
    return {_plain(item.text), _plain(stem)}


def _document(name: object) -> str:
    return _plain(PurePosixPath(str(name).replace("\\", "/")).name).removesuffix(".pdf")

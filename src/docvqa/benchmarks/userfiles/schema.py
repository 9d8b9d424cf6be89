"""Checking a user's records, whatever kind of file they came from. The problems are found in one pass."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from docvqa.benchmarks.json_rows import Problem, RawRow
from docvqa.benchmarks.userfiles.fields import Unreadable, is_blank
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.util.strings import well_formed

Written = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value),
]


def _as_text(value: str | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else value.strip()


def _path(written: str) -> str:
    if re.search(r"[\x00-\x1f]", written):
        raise ValueError('holds a tab or a line break; write a path with /, and several as ["one", "two"]')
    return posixpath.normpath(written.replace("\\", "/"))


DocumentPath = Annotated[Written, AfterValidator(_path)]
# An accent may be typed as one character or two. Only a path has to keep its own form.
Text = Annotated[Written, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]

_EXPECTED = {
    "question": "must be text",
    "document": "must be a path or a list of paths",
    "id": "must be text or a number",
    "answer": "must be text, a number or a list of them, none empty",
    "category": "must be text or a number",
    "options": f'must be 2 to {len(ascii_uppercase)} texts, as in ["one", "two"], or columns A, B, ...',
    "evidence": 'must be a page counted from 1, {"page": 1, "box": [x1, y1, x2, y2]} or a list of those',
}
_ONE_ROW = "keep one row, and list every right answer in it"
_NUMBERED = re.compile(r"(answer|document|option|choice) ?(\d{1,4})")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")


class EvidenceInput(BaseModel, extra="forbid", defer_build=True):
    """Evidence as users write it, with pages counted from 1, in the document or in its `file`."""

    page: PositiveInt = 1
    file: DocumentPath | None = None
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None

    @model_validator(mode="before")
    @classmethod
    def _page_alone(cls, value: Any) -> Any:
        return {"page": value} if isinstance(value, str) else value

    def evidence(self, first_page: int = 0) -> Evidence:
        return Evidence(page=first_page + self.page - 1, box=Box(*self.box).ordered() if self.box else None)


class LocalQuestion(BaseModel, defer_build=True):
    """A row of a user's file. Once it is checked, the answers to a question with options are letters."""

    question: Text
    document: tuple[DocumentPath, ...]
    id: Text | None = None
    answer: tuple[Text, ...] = ()
    category: Text | None = None
    options: tuple[Text, ...] = Field((), min_length=2, max_length=len(ascii_uppercase))
    evidence: tuple[EvidenceInput, ...] = ()
    columns: dict[str, str] = {}

    @field_validator("document", "answer", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @field_validator("evidence", mode="before")
    @classmethod
    def _places(cls, value: Any) -> Any:
        if isinstance(value, str):
            return re.split(r"[,;\s]+", value.strip())
        return value if isinstance(value, list) else [value]

    @field_validator("options", mode="before")
    @classmethod
    def _by_letter(cls, value: Any) -> Any:
        if isinstance(value, dict) and sorted(value) == list(ascii_uppercase[: len(value)].lower()):
            return [value[letter] for letter in sorted(value)]
        return value


def check(records: Iterable[RawRow | Problem], most: int) -> tuple[list[LocalQuestion], list[Problem]]:
    """Sorts rows into questions and problems, and stops once it has more than `most` problems."""
    entries: list[LocalQuestion] = []
    problems: list[Problem] = []
    first_places: dict[str, str] = {}
    first_golds: dict[object, tuple[set[str], str]] = {}
    for record in records:
        if len(problems) > most:
            break
        if isinstance(record, Problem):
            problems.append(record)
            continue
        entry, causes = _entry(record.fields)
        if entry:
            entries.append(entry)
        if entry and entry.answer and not causes:
            gold, place = first_golds.setdefault(_asked(entry), (set(entry.answer), record.place))
            if gold != set(entry.answer):
                causes.append(f"{place} asks the same of this document, with another answer; {_ONE_ROW}")
        if isinstance(given := record.fields.get("id"), str) and (given := given.strip()):
            if given in first_places:
                causes.append(f"the id {given!r} is already used on {first_places[given]}")
            first_places.setdefault(given, record.place)
        problems += [Problem(record.place, cause) for cause in causes]
    return entries, problems


def _asked(entry: LocalQuestion) -> object:
    document = tuple(unicodedata.normalize("NFC", name) for name in entry.document)
    return document, " ".join(entry.question.split()), entry.options


def _entry(written: dict[str, object]) -> tuple[LocalQuestion | None, list[str]]:
    fields = _gathered(written)
    causes = list(_misspellings(tuple(written)))
    try:
        entry = LocalQuestion.model_validate(fields)
    except ValidationError as error:
        faults = {str(fault["loc"][0]): fault for fault in reversed(error.errors())}
        return None, causes + [
            f"`{name}` {_cause(name, fields.get(name), fault)}" for name, fault in reversed(faults.items())
        ]
    ours = {*_EXPECTED, *(column for columns in _spread(tuple(written)).values() for column in columns)}
    entry.columns = {
        well_formed(name.replace(" ", "_")): well_formed(_as_text(value))
        for name, value in written.items()
        if name and name not in ours and isinstance(value, str | bool) and not is_blank(value)
    }
    if entry.options:
        try:
            entry.answer = tuple(dict.fromkeys(_letter(answer, entry.options) for answer in entry.answer))
        except ValueError as error:
            causes.append(str(error))
    return entry, causes


def _cause(name: str, value: object, fault: ErrorDetails) -> str:
    if value is None:
        return "is missing"
    if isinstance(fault["input"], Unreadable):
        return fault["input"].cause
    if fault["type"] == "value_error":
        return fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "string_unicode":
        return "has a \\u escape that is half of a character"
    return _EXPECTED[name] + (f"; it is {value[:80]!r}" if isinstance(value, str) else "")


def _gathered(written: dict[str, object]) -> dict[str, object]:
    """Returns the fields that are filled in, and joins the lists that were spread over columns."""
    fields = {name: written[name] for name in _EXPECTED if not is_blank(written.get(name))}
    for name, columns in _spread(tuple(written)).items():
        values = [written.get(column) for column in columns]
        filled = [value for value in values if not is_blank(value)]
        if not filled:
            continue
        if name != "options":
            first = fields.get(name, [])
            fields[name] = [*(first if isinstance(first, list) else [first]), *filled]
        elif name in fields:
            fields[name] = Unreadable("are given both as a list and as columns; keep one")
        elif any(map(is_blank, values[: len(filled)])):
            fields[name] = Unreadable(
                "have an empty column before a filled one, which would move the letters"
            )
        else:
            fields[name] = filled
    return fields


@lru_cache(maxsize=256)
def _spread(names: tuple[str, ...]) -> dict[str, list[str]]:
    """Finds the columns of each list that has several: `answer 1`, `answer 2`, ..., or `A`, `B`, ..."""
    columns: dict[str, list[str]] = {}
    for match in sorted(filter(None, map(_NUMBERED.fullmatch, names)), key=lambda match: int(match[2])):
        columns.setdefault(match[1] if match[1] in _EXPECTED else "options", []).append(match[0])
    for prefix in ("", "option ", "option", "choice ", "choice"):
        lettered = [prefix + letter for letter in ascii_uppercase.lower()]
        run = list(takewhile(names.__contains__, lettered))
        # One letter further, so that a single absent letter is seen as a gap.
        if len(run) > 1 or (run and lettered[2] in names):
            further = len(run) + 1 < len(lettered) and lettered[len(run) + 1] in names
            columns["options"] = lettered[: len(run) + 2] if further else run
    return columns


def _letter(answer: str, options: tuple[str, ...]) -> str:
    lettered = dict(zip(ascii_uppercase, options, strict=False))
    match = _LETTER.fullmatch(answer)
    as_letter = [letter for letter in lettered if match and match[1].upper() == letter]
    as_text = [letter for letter, text in lettered.items() if text == answer] or [
        letter
        for letter, text in lettered.items()
        if answer.casefold()
        in (form.casefold() for form in (text, f"({letter}) {text}", f"{letter}. {text}"))
    ]
    meant = sorted({*as_letter, *as_text})
    if not meant:
        last = ascii_uppercase[len(options) - 1]
        raise ValueError(
            f"the answer {answer[:80]!r} is neither a letter from A to {last} nor an option's text"
        )
    if len(meant) > 1:
        raise ValueError(
            f"the answer {answer[:80]!r} could be option {' or '.join(meant)}; write it like ({meant[0]})"
        )
    return meant[0]


@lru_cache(maxsize=256)
def _misspellings(names: tuple[str, ...]) -> list[str]:
    """Finds fields that are nearly one of ours, since a misspelt `answer` would leave the run unscored."""
    spread = _spread(names)
    absent = [name for name in _EXPECTED if name not in names and name not in spread]
    return [
        f"`{name}` is not a field; did you mean `{meant}`?"
        for name in names
        if name not in _EXPECTED
        for meant in get_close_matches(name, absent, n=1, cutoff=0.82)
    ]

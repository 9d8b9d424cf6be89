"""The rows that each benchmark's evaluation server takes, written and read. Runs store the formats' names."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import JsonValue

from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.scoring.madqa import parts_of

AS_LINES = frozenset({"madqa"})
"""The formats that are JSON Lines. The others are one JSON list."""
_ID_KEYS = {"madqa": "id", "docvqa": "questionId", "docvqa2026": "question_id", "mp-docvqa": "questionId"}


class Prediction(NamedTuple):
    """An answer to a question, empty if there is none. `page` is where it was found, counted from 0."""

    item: Item
    answer: str
    full_answer: str
    page: int | None = None
    citations: tuple[tuple[str, int], ...] = ()
    """In a collection, each cited file and its page from 1."""


def _id_key(format_name: str) -> str:
    if format_name not in _ID_KEYS:
        raise SetupError(
            f"There is no submission format {format_name!r}. Choose from: {', '.join(_ID_KEYS)}."
        )
    return _ID_KEYS[format_name]


def submission_rows(format_name: str, answers: Sequence[Prediction]) -> list[dict[str, JsonValue]]:
    key = _id_key(format_name)
    rows: list[dict[str, JsonValue]] = []
    for item, answer, full_answer, page, citations in answers:
        if format_name == "docvqa2026":
            rows.append(
                {"category": item.category, key: item.id, "answer": answer, "full_answer": full_answer}
            )
        elif format_name == "madqa":
            cited: list[JsonValue] = [
                {"document": PurePosixPath(file).name, "page": n} for file, n in citations
            ]
            rows.append(
                {key: item.id, "question": item.text, "answer": [*parts_of(answer)], "citations": cited}
            )
        elif not item.id.isdecimal():
            raise SetupError(f"This format needs whole numbers as question ids, and {item.id!r} is not.")
        elif format_name == "docvqa":
            rows.append({key: int(item.id), "answer": answer})
        else:
            rows.append({key: int(item.id), "answer": answer, "answer_page": page})
    return rows


def submission_answers(format_name: str | None, rows: object) -> dict[str, str]:
    """The answers in a file's parsed JSON, by question id. Without a format, the id is `question_id`."""
    key = _id_key(format_name) if format_name else "question_id"
    if not isinstance(rows, list):
        raise SetupError(f"A submission must be a JSON list of objects with `{key}` and `answer`.")
    answers: dict[str, str] = {}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or type(row.get(key)) not in (str, int) or "answer" not in row:
            raise SetupError(f"Row {number} of the submission needs `{key}` and `answer`.")
        if str(row[key]) in answers:
            raise SetupError(f"Row {number} of the submission repeats the question {row[key]}.")
        answers[str(row[key])] = "" if row["answer"] is None else str(row["answer"])
    return answers

"""The rows that each benchmark's evaluation server takes, written and read. Runs store the formats' names."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from docvqa.core.errors import SetupError
from docvqa.core.questions import Item


class Prediction(NamedTuple):
    """An answer to a question, empty if there is none. `page` is where it was found, counted from 0."""

    item: Item
    answer: str
    full_answer: str
    page: int | None = None


class _Format(NamedTuple):
    id_key: str
    row: Callable[[Prediction], dict[str, JsonValue]]


def _docvqa2026(prediction: Prediction) -> dict[str, JsonValue]:
    return {
        "category": prediction.item.category,
        "question_id": prediction.item.id,
        "answer": prediction.answer,
        "full_answer": prediction.full_answer,
    }


def _docvqa(prediction: Prediction) -> dict[str, JsonValue]:
    if not prediction.item.id.isdecimal():
        raise SetupError(
            f"This format needs whole numbers as question ids, and {prediction.item.id!r} is not."
        )
    return {"questionId": int(prediction.item.id), "answer": prediction.answer}


def _mp_docvqa(prediction: Prediction) -> dict[str, JsonValue]:
    return _docvqa(prediction) | {"answer_page": prediction.page}


_FORMATS = {
    "docvqa2026": _Format("question_id", _docvqa2026),
    "docvqa": _Format("questionId", _docvqa),
    "mp-docvqa": _Format("questionId", _mp_docvqa),
}


def _format(name: str) -> _Format:
    if name not in _FORMATS:
        raise SetupError(
            f"There is no submission format {name!r}. Choose from: {', '.join(sorted(_FORMATS))}."
        )
    return _FORMATS[name]


def submission_rows(format_name: str, answers: Sequence[Prediction]) -> list[dict[str, JsonValue]]:
    row = _format(format_name).row
    return [row(prediction) for prediction in answers]


def submission_answers(format_name: str | None, rows: object) -> dict[str, str]:
    """The answers in a file's parsed JSON, by question id. Without a format, the id is `question_id`."""
    key = _format(format_name).id_key if format_name else "question_id"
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

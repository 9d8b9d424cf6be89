"""Voting across trials, runs and submission files. The result never depends on their order."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docvqa.benchmarks.submissions import AS_LINES, Prediction, submission_answers, submission_rows
from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.scoring import Scorer
from docvqa.scoring.voting import tally
from docvqa.storage import Result, Run
from docvqa.util.files import write_atomic
from docvqa.util.strings import join_truncated, pluralise

_MOST_BYTES = 256_000_000
_IDS_LISTED = 40


def predictions_of(results: Sequence[Result]) -> list[Prediction]:
    return [
        _prediction(
            result.item,
            "" if result.answer is None else result.outcome.answer or "",
            result.outcome.cited[0].page if result.outcome.cited else None,
            tuple(dict.fromkeys(result.outcome.cited_files)),
        )
        for result in results
    ]


def read_predictions(path: Path, format_name: str | None) -> list[Prediction]:
    """Reads a submission file. Numbers are kept as written, and an empty answer is no answer."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SetupError(f"It is over {_MOST_BYTES // 10**6} MB.")
        rows: Any = _rows(path.read_bytes(), format_name)
        answers = submission_answers(format_name, rows)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not a JSON file in UTF-8: {error}.") from error
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from error
    return [
        _prediction(
            Item(
                id=question_id,
                doc_id="",
                text=_only(str, row.get("question")) or "",
                category=_only(str, row.get("category")),
            ),
            answer,
            _only(int, row.get("answer_page")),
            _citations(row),
        )
        for (question_id, answer), row in zip(answers.items(), rows, strict=True)
    ]


def _rows(content: bytes, format_name: str | None) -> Any:
    if format_name in AS_LINES:
        return [json.loads(line, parse_float=str) for line in content.splitlines() if line.strip()]
    return json.loads(content, parse_float=str)


def _citations(row: dict[str, Any]) -> tuple[tuple[str, int], ...]:
    places = (_only(dict, place) or {} for place in _only(list, row.get("citations")) or ())
    pairs = ((_only(str, place.get("document")), _only(int, place.get("page"))) for place in places)
    return tuple((file, page) for file, page in pairs if file and page)


def _prediction(
    item: Item, answer: str, page: int | None, citations: tuple[tuple[str, int], ...]
) -> Prediction:
    answer = answer if answer.strip() else ""
    return Prediction(item, answer, answer, page, citations)


def _only(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else None


def check_same_ids(files: dict[Path, list[Prediction]]) -> None:
    ids = {path: {prediction.item.id for prediction in predictions} for path, predictions in files.items()}
    everything = set().union(*ids.values())
    gaps = [
        f"{path} lacks {listed(sorted(everything - own))}" for path, own in ids.items() if own != everything
    ]
    if gaps:
        raise SetupError(
            f"The files do not cover the same questions: {'; '.join(gaps)}. "
            "Complete them, or add --fill ANSWER to vote with what there is."
        )


def listed(ids: Sequence[str], most: int = _IDS_LISTED) -> str:
    return f"{pluralise(len(ids), 'question')} ({join_truncated(ids, most)})"


def vote(predictions: Sequence[Prediction], rule: Scorer, abstain_weight: float = 1) -> dict[str, Prediction]:
    """The winner of each question that has a vote."""
    cast: defaultdict[str, list[Prediction]] = defaultdict(list)
    for prediction in predictions:
        if prediction.answer:
            cast[prediction.item.id].append(prediction)
    winners = {}
    for question_id, votes in cast.items():
        item = fullest_item(votes)
        answer = tally((prediction.answer for prediction in votes), item, rule, abstain_weight)[0].answer
        pages = Counter(b.page for b in votes if b.answer == answer and b.page is not None)
        page = min(pages, key=lambda number: (-pages[number], number), default=None)
        cited = Counter(one.citations for one in votes if one.answer == answer and one.citations)
        citations = min(cited, key=lambda places: (-cited[places], places), default=())
        winners[question_id] = Prediction(item, answer, answer, page, citations)
    return winners


def fullest_item(predictions: Sequence[Prediction]) -> Item:
    """Returns a run's item if a prediction has one, since a file knows little more than the id."""
    return max(
        (prediction.item for prediction in predictions), key=lambda item: (item.text, item.category or "")
    )


def unanswered(run: Run, results: Sequence[Result]) -> list[str]:
    """The ids of the questions of the run's split for which it has no vote."""
    answered = {prediction.item.id for prediction in predictions_of(results) if prediction.answer}
    return [key for key in run.manifest.split_ids or run.manifest.wanted if key not in answered]


def is_submission(content: bytes, format_name: str) -> bool:
    """Whether a file's rows have just the fields that we write, which a file of questions does not."""
    [sample] = submission_rows(format_name, [Prediction(Item(id="0", doc_id="", text=""), "", "")])
    try:
        rows = _rows(content, format_name)
    except (ValueError, RecursionError):
        return False
    return isinstance(rows, list) and all(
        isinstance(row, dict) and row.keys() == sample.keys() for row in rows
    )


def write_submission(path: Path, format_name: str, answers: Sequence[Prediction]) -> None:
    rows = submission_rows(format_name, answers)
    if format_name in AS_LINES:
        write_atomic(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    else:
        write_atomic(path, json.dumps(rows, indent=2, ensure_ascii=False) + "\n")

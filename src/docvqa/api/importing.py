"""Taking in other people's files: predictions become a run, and golds and labels are added to one."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from docvqa.benchmarks.json_rows import RawRow
from docvqa.benchmarks.keyed_rows import KeyedRows
from docvqa.benchmarks.published import list_in
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence, Gold, Item, Sample
from docvqa.reports.submission import listed
from docvqa.runner.resume import check_place
from docvqa.scoring.base import bare
from docvqa.storage import Manifest, Outcome, Record, Run
from docvqa.storage.locks import Shard, claim, shared_files_lock
from docvqa.storage.results import Review
from docvqa.storage.writer import RunWriter
from docvqa.util.files import safe_name
from docvqa.util.strings import join_truncated, pluralise

_PREDICTED = (
    "pred", "prediction", "predicted answer", "pred answer", "model answer", "generated answer", "response",
    "model response", "output", "model output",
)  # fmt: skip
_GOLD = ("gold answer", "gold", "ground truth", "answer")
_PAGES = ("pages", "cited pages", "pred pages", "predicted pages", "retrieved pages")
_LABEL = ("label", "human label", "verdict", "correct", "is correct")
_OF_A_SUBMISSION = {"question id", "questionid", "id", "answer", "full answer", "category", "answer page"}
_RIGHT = ("correct answer", "correct", "right", "yes", "y", "true", "pass", "1", "1.0")
_WRONG = ("incorrect answer", "incorrect", "wrong", "no", "n", "false", "fail", "0", "0.0", "refusal")


def import_predictions(
    path: Path, job: Job, name: str | None, answer_column: str | None
) -> tuple[Run, list[str]]:
    """Stores a file of predictions as a run of one trial, and says what else it did.

    A question that the file lacks has failed. A file that holds only pages, such as a ranking, is unscored.
    """
    config, file = job.config, KeyedRows.read(path)
    selection = config.load_data(with_documents=config.data.judge_sees_page)
    matched = file.matched(selection.split_items)
    rows = matched.one_each(file)
    # Two splits can share some ids, so a file must show in one way or the other that it is of this one.
    if matched.strangers and not matched.by_text and rows.keys() < set(selection.split_ids):
        raise SetupError(
            f"{path} answers {listed(matched.strangers)} that {config.data.name}/{config.data.split} does "
            "not have. Choose the data with data=NAME data.split=SPLIT."
        )
    column = (
        file.required(answer_column) if answer_column else _answer_column(file, rows, selection.split_items)
    )
    samples = [sample for sample in selection.samples if column or sample.item.id in rows]
    items = {s.item.id: s.item if column else s.item.model_copy(update={"gold": None}) for s in samples}

    chosen = "".join(filter(None, [name, answer_column, config.protocol.name if config.protocol else None]))
    digest = hashlib.sha256(path.read_bytes() + f"{config.data.cache_key}{chosen}".encode()).hexdigest()[:16]
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") if name else ""
    run_id = f"scored/{safe_name(slug or path.stem)}-{digest[:8]}"
    run = Run(config.output_dir / run_id)
    manifest = Manifest(
        run_id=run_id,
        created=datetime.now(UTC),
        fingerprint=digest,
        setup={"submission": path.name},
        labels={"solver": name or path.stem, "data": config.data.name},
        benchmark=config.data.name,
        split=config.data.split,
        grading=config.data.grading,
        protocol=config.protocol,
        trials=1,
        wanted=tuple(items),
        split_ids=selection.split_ids,
    )
    lists_as_python = config.data.rules.lists == "literal"
    records = [_record(file, rows.get(s.item.id), s, column, lists_as_python, manifest) for s in samples]
    shown = {"data": {key: job.composed["data"].get(key) for key in ("max_pages", "window")}}
    check_place(run, run_id)
    writer = RunWriter(run, job.redactor())
    with claim(run.path, Shard()), shared_files_lock(run.path):
        writer.describe(
            manifest, items, {"imported_from": path.name, "diagnostic": config.diagnostic, **shown}
        )
        stored = {outcome.question_id for outcome in run.episodes.outcomes()}
        for record in records:
            if record.question_id not in stored:
                writer.save(record)
        notes = _imported_labels(run, file, [(item, rows[key]) for key, item in items.items() if key in rows])
    source = (
        f"The answers are those of the column `{column}`."
        if column
        else "The file holds pages and no answers."
    )
    return run, [source, *matched.notes, *notes]


def _answer_column(file: KeyedRows, rows: Mapping[str, RawRow], items: Mapping[str, Item]) -> str | None:
    """Finds the column of the answers. A file that repeats its questions' rows has their gold in `answer`."""
    advice = f"Name the predictions' column with --answer-column. It has: {join_truncated(file.columns, 30)}."
    named = [name for name in _PREDICTED if name in file.columns]
    if named[1:]:
        raise SetupError(f"{file.path} has both `{named[0]}` and `{named[1]}`. {advice}")
    if named or (file.column(_PAGES) and "answer" not in file.columns):
        return named[0] if named else None
    if "answer" not in file.columns:
        raise SetupError(f"{file.path} has no column that is named like an answer. {advice}")
    are_gold = (_is_gold(row.fields.get("answer"), items[key].gold) for key, row in rows.items())
    if set(file.columns) - _OF_A_SUBMISSION and all(are_gold):
        raise SetupError(f"The column `answer` of {file.path} holds the gold answers. {advice}")
    return "answer"


def _is_gold(cell: Any, gold: Gold | None) -> bool:
    return gold is not None and (str(cell) in gold.answers or cell == list(gold.answers))


def _record(
    file: KeyedRows,
    row: RawRow | None,
    sample: Sample,
    column: str | None,
    lists_as_python: bool,
    run: Manifest,
) -> Record:
    answer = file.cell(row, column) if row else None
    if isinstance(answer, list):
        answer = str(answer) if lists_as_python else ", ".join(map(str, answer))
    has_failed = column is not None and answer is None
    files = sample.document.files() if run.grading.judge_sees_page else ()
    return Record(
        question_id=sample.item.id,
        trial=1,
        status="failed" if has_failed else "answered",
        answer=None if has_failed else str("" if answer is None else answer),
        error="The file has no answer to this question." if has_failed else None,
        cited=tuple(Evidence(page=page) for page in _cited_pages(file, row)) if row else (),
        cited_files=_cited_files(file, row) if row else (),
        started=run.created,
        files=tuple(str(path.absolute()) for path in files),
    )


def _cited_files(file: KeyedRows, row: RawRow) -> tuple[tuple[str, int], ...]:
    """Reads MADQA's `citations`."""
    try:
        places = file.cell(row, file.column(["citations"])) or ()
        return tuple(dict.fromkeys((str(place["document"]), int(place["page"])) for place in places))
    except (TypeError, ValueError, LookupError):
        # Other files use this name for other things.
        return ()


def _cited_pages(file: KeyedRows, row: RawRow) -> list[int]:
    """Reads a list of pages, which count from 1, or MP-DocVQA's `answer_page`, which counts from 0."""
    if (column := file.column(_PAGES)) is None:
        page = str(file.cell(row, "answer page"))
        return [int(page)] if page.isdecimal() else []
    try:
        pages = [int(page) for page in list_in(file.cell(row, column))]
    except (TypeError, ValueError):
        raise file.fault(row, f"`{column}` must be a list of page numbers, such as [4, 3, 22]") from None
    if 0 in pages:
        raise file.fault(row, f"`{column}` holds a page 0, and pages count from 1")
    return [page - 1 for page in pages]


def add_golds(writer: RunWriter, path: Path) -> list[str]:
    """Gives a run's questions the gold answers of a file. Those that the file lacks keep theirs."""
    file, items = KeyedRows.read(path), dict(writer.run.items)
    if not (column := file.column(_GOLD)):
        raise SetupError(
            f"{path} needs a column `answer` or `gold_answer`. It has: {join_truncated(file.columns)}."
        )
    matched = file.matched(items)
    golds = {key: _gold(file, row, column, items[key]) for key, row in matched.one_each(file).items()}
    changed = {key: gold for key, gold in golds.items() if gold and gold != items[key].gold}
    writer.replace_items(
        items | {key: items[key].model_copy(update={"gold": gold}) for key, gold in changed.items()}
    )
    notes = [f"{path.name} gave {pluralise(len(changed), 'question')} another gold answer.", *matched.notes]
    if kept := [key for key in writer.run.manifest.wanted if not golds.get(key)]:
        notes.append(f"It has no gold answer for {listed(kept, 5)}, which stay as they were.")
    return notes


def _gold(file: KeyedRows, row: RawRow, column: str, item: Item) -> Gold | None:
    if (cell := file.cell(row, column)) is None:
        return None
    earlier = item.gold or Gold(answers=())
    form = file.cell(row, "answer format") or earlier.format
    # Where golds have types, a list is one answer. Elsewhere it holds the alternatives.
    answers = tuple(map(str, cell)) if isinstance(cell, list) and not form else (str(cell),)
    return Gold(answers=answers, wrong=tuple(one for one in earlier.wrong if one not in answers), format=form)


def add_labels(run: Run, path: Path) -> list[str]:
    """Stores people's verdicts on some of a run's answers. A row may name its `answer` or `trial`."""
    file = KeyedRows.read(path)
    if not (column := file.column(_LABEL)):
        raise SetupError(f"{path} needs a column `label`. It has: {join_truncated(file.columns)}.")
    matched = file.matched(run.items)
    answers = file.column((*_PREDICTED, "answer"))
    return [*_store_labels(run, file, matched.found, column, answers), *matched.notes]


def _imported_labels(run: Run, file: KeyedRows, rows: Sequence[tuple[Item, RawRow]]) -> list[str]:
    """Stores the verdicts in a file of predictions, whose `label` may instead be the gold answer."""
    column = file.column(("label", "human label"))
    cells = [(item, cell) for item, row in rows if (cell := file.cell(row, column)) is not None]
    if not column or all(_is_gold(cell, item.gold) for item, cell in cells):
        return []
    if odd := [cell for _, cell in cells if _verdict(cell) is None]:
        return [
            f"The column `{column}` was not taken as labels, since {odd[0]!r} is neither right nor wrong."
        ]
    return _store_labels(run, file, rows, column)


def _verdict(cell: object) -> bool | None:
    word = bare(unicodedata.normalize("NFKC", str(cell)))
    return word in _RIGHT if word in (*_RIGHT, *_WRONG) else None


def _store_labels(
    run: Run, file: KeyedRows, rows: Sequence[tuple[Item, RawRow]], column: str, answers: str | None = None
) -> list[str]:
    outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
    for outcome in run.episodes.outcomes():
        if outcome.final:
            outcomes[outcome.question_id].append(outcome)
    reviews: dict[tuple[str, str], Review] = {}
    for item, row in rows:
        if (cell := file.cell(row, column)) is None:
            continue
        if (verdict := _verdict(cell)) is None:
            raise file.fault(
                row, f"the label {cell!r} is neither right nor wrong. Write correct or incorrect"
            )
        answer = _labelled_answer(file, row, outcomes[item.id], answers)
        review = Review(question_id=item.id, answer=answer, reply=str(cell), verdict=verdict)
        if reviews.setdefault((item.id, answer), review).verdict != review.verdict:
            raise file.fault(row, f"an earlier row gives this answer to {item.id} the opposite label")
    labels = run.grader().labels
    for review in reviews.values():
        labels.put(run.items[review.question_id], review)
    right = sum(review.verdict is True for review in reviews.values())
    return [f"By the labels in {file.path.name}, {right:,} of {pluralise(len(reviews), 'answer')} are right."]


def _labelled_answer(file: KeyedRows, row: RawRow, outcomes: Sequence[Outcome], column: str | None) -> str:
    trial, text = file.cell(row, "trial"), file.cell(row, column)
    answers = {outcome.answer or "" for outcome in outcomes if trial in (None, str(outcome.trial))}
    if text is not None:
        answers = {answer for answer in answers if answer.split() == str(text).split()}
    if not answers:
        raise file.fault(
            row, "the run gave no such answer to this question, so the label is about another run"
        )
    if len(answers) > 1:
        raise file.fault(row, "this question's trials gave several answers. Add a column `trial` or `answer`")
    return answers.pop()

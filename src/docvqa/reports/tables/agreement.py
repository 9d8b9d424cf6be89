"""How far a scorer and a judge agree with people's labels, and the score that those labels correct it to."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from docvqa.reports.cells import Cell, Line, Table, interval, number, share, text
from docvqa.reports.correction import corrected
from docvqa.reports.intervals import Estimate, estimate
from docvqa.reports.tables.rows import ReportRow
from docvqa.reports.trials import QuestionKey, average, question_key, trial_scores_of
from docvqa.scoring.metrics import mean
from docvqa.storage import Result
from docvqa.util.strings import pluralise

_PASS = 0.5
_FEW_LABELS = 30
_NOTE = (
    "An answer passes with a score of 0.5 or more. A false pass is one that people marked wrong, and a false "
    "failure one that they marked right. The correction assumes that labels were drawn at random."
)


def agreement_table(rows: Sequence[ReportRow]) -> Table | None:
    lines = [line for row in rows for line in _lines(row)]
    benchmark = rows[0].group.benchmark
    title = f"Agreement with people's labels on {benchmark}"
    return Table("agreement", title, lines, [_NOTE], benchmark) if lines else None


def _lines(row: ReportRow) -> Iterator[Line]:
    grading = row.group.manifest.grading
    results = [result for result in row.group.counted if result.outcome.final and result.score is not None]
    if all(result.label is None for result in results):
        return
    yield _line(row, f"scorer {grading.scorer}", results, lambda result: result.rule_score)
    if grading.judge:
        yield _line(row, f"judge {grading.judge.model}", results, lambda result: result.score)


def _line(
    row: ReportRow, who: str, results: Sequence[Result], score_of: Callable[[Result], float | None]
) -> Line:
    results = [replace(result, score=score_of(result)) for result in results]
    labelled = [result for result in results if result.label is not None]
    passes = [((result.score or 0) >= _PASS, result.label) for result in labelled]
    by_question: defaultdict[QuestionKey, list[Result]] = defaultdict(list)
    for result in labelled:
        by_question[question_key(result.item)].append(result)
    pairs = {
        key: (fmean(result.score or 0 for result in own), fmean(bool(result.label) for result in own))
        for key, own in by_question.items()
    }
    scores = trial_scores_of(results)
    alone = estimate(trial_scores_of(replace(r, score=float(bool(r.label))) for r in labelled), mean)
    best = alone if len(labelled) == len(results) else corrected(scores, pairs)
    cells = {
        "by": text("by", who),
        "labels": number("labels", len(labelled)),
        "right": number("labelled_right", sum(bool(result.label) for result in labelled)),
        "agreement": share("agreement", fmean(passed == label for passed, label in passes)),
        "false passes": number("false_passes", passes.count((True, False))),
        "false failures": number("false_failures", passes.count((False, True))),
        "its score": share("score", average(scores, mean)),
        "by labels": _with_bounds("by_labels", alone),
        "corrected": share("corrected", best.value),
        "95% interval": interval(best),
    }
    few = [f"only {pluralise(len(pairs), 'question')} labelled"] if len(pairs) < _FEW_LABELS else []
    line = row.line(cells)
    return replace(line, flags=[*line.flags, *few])


def _with_bounds(key: str, score: Estimate) -> Cell:
    cell = share(key, score.value)
    return replace(cell, data={**cell.data, f"{key}:low": score.low, f"{key}:high": score.high})

"""A run's summary and the other files that are derived from its records."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel

from docvqa.core.models import Role, Usage, total_of
from docvqa.reports.answers import answers_table, asks_each_file
from docvqa.reports.caveats import as_sentences, caveats_of, lacks_judge, unfinished
from docvqa.reports.formats import rows_as_csv
from docvqa.reports.standing import Standing
from docvqa.reports.submission import listed, predictions_of, unanswered, vote, write_submission
from docvqa.reports.trials import average, std_over_trials, trial_scores_of
from docvqa.scoring import Metric, Scored, metric
from docvqa.storage import Result, Run, Status
from docvqa.storage.directory import scorer_of
from docvqa.storage.early_stop import counted, skipped
from docvqa.storage.results import Grader
from docvqa.storage.trouble import Trouble
from docvqa.util.files import write_atomic


class CategorySummary(BaseModel):
    questions: int
    episodes: int
    errors: int
    score: float | None


class JudgeSummary(BaseModel):
    """What a judge changed. `rule_score` is the score without it, and `uses` counts its rulings."""

    model: str
    rule_score: float | None
    uses: int
    accepted: int


class Summary(BaseModel):
    """A run's score, progress and usage, as `summary.json` holds them.

    `score` is from 0 to 1, counts errors as 0, and is None without gold answers.

    `usage` is that of the episodes summarised, of whose calls the reply cache answered `cached_calls`.
    `spent` is what was paid for: without those calls, and with episodes interrupted, repeated or dropped.
    It includes `review_usage`, which is that of the judge and the extractor.
    `unjudged` episodes await a judge, an extractor or their scorer, and meanwhile count by the rule alone.
    While there are any, `score_range` is the lowest and the highest final score. `lacks_judge` is whether
    some need a judge, and the run has none.
    `no_submission` says why a benchmark that has a submission format has no `submission.json`.
    With `early_stop`, scores are those of the majority answers. `unfinished` and `caveats` are to be
    shown with the score.
    """

    run_id: str
    benchmark: str
    split: str
    protocol: str | None = None
    scorer: str
    metric: str
    questions: int
    unscored_questions: int
    trials: int
    wanted: int
    final: int
    errors: int
    pending: int
    complete: bool
    statuses: dict[Status, int]
    score: float | None
    score_std: float | None
    score_by_trial: dict[int, float]
    extras: dict[str, float]
    early_stop: str | None
    by_category: dict[str, CategorySummary]
    usage: dict[Role, Usage]
    spent: Usage
    cached_calls: int = 0
    redone: list[str]
    judge: JudgeSummary | None
    unjudged: int
    score_range: tuple[float, float] | None = None
    lacks_judge: bool = False
    review_usage: Usage
    trouble: Trouble = Trouble()
    unfinished: list[str] = []
    caveats: list[str] = []
    no_submission: str | None = None

    @property
    def notes(self) -> list[str]:
        return as_sentences([*self.caveats, *self.unfinished])


def _score(results: Sequence[Result], metric_name: str) -> float | None:
    scored_trials = trial_scores_of(results)
    return average(scored_trials, metric(metric_name)) if scored_trials else None


def _trial_scores(results: Sequence[Result], headline: Metric) -> dict[int, float]:
    rows: defaultdict[int, list[Scored]] = defaultdict(list)
    for result in results:
        if result.score is not None:
            rows[result.outcome.trial].append(result.scored)
    return {trial: headline(rows[trial]) for trial in sorted(rows)}


def usage_by_role(results: Sequence[Result]) -> dict[Role, Usage]:
    usage: defaultdict[Role, list[Usage]] = defaultdict(list)
    for result in results:
        for role, used in result.outcome.usage.items():
            usage[role].append(used)
    return {role: total_of(used) for role, used in usage.items()}


def summarise(run: Run, results: Sequence[Result]) -> Summary:
    manifest = run.manifest
    statuses = Counter(result.outcome.status for result in results)
    scored, headline = counted(results, run.manifest), metric(manifest.grading.metric)
    wanted = len(manifest.wanted) * manifest.trials - len(skipped(results, manifest))
    final = len(results) - statuses["error"]
    unjudged = sum(result.awaits is not None for result in results)
    categories: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.item.category:
            categories[result.item.category].append(result)
    return Summary(
        run_id=manifest.run_id,
        benchmark=manifest.benchmark,
        split=manifest.split,
        protocol=run.protocol,
        scorer=manifest.grading.scorer,
        metric=manifest.grading.metric,
        questions=len(manifest.wanted),
        unscored_questions=sum(run.items[key].gold is None for key in manifest.wanted),
        trials=manifest.trials,
        wanted=wanted,
        final=final,
        errors=statuses["error"],
        pending=wanted - len(results),
        complete=final == wanted,
        statuses=dict(statuses),
        score=_score(scored, manifest.grading.metric),
        score_std=std_over_trials(trial_scores_of(scored), headline),
        score_by_trial={} if manifest.early_stop else _trial_scores(scored, headline),
        extras={
            name: score for name in manifest.grading.extras if (score := _score(scored, name)) is not None
        },
        early_stop=manifest.early_stop,
        by_category={name: _category(run, categories[name]) for name in sorted(categories)},
        usage=usage_by_role(results),
        spent=run.spent(),
        cached_calls=sum(result.outcome.cached_calls for result in results),
        judge=_judge(run, results),
        unjudged=unjudged,
        score_range=Standing.of([(run, results)]).reach(headline) if unjudged else None,
        lacks_judge=any(lacks_judge(manifest, result) for result in results),
        review_usage=total_of(r.usage() for r in Grader(manifest.grading, run.path).reviews.values()),
        trouble=Trouble.total(result.outcome.trouble for result in results),
        unfinished=unfinished([(run, results)]),
        caveats=caveats_of([(run, results)]),
        no_submission=_no_submission(run, results, final == wanted),
        redone=sorted({key for redo in manifest.redone for key in redo.question_ids}),
    )


def _no_submission(run: Run, results: Sequence[Result], complete: bool) -> str | None:
    if not run.manifest.grading.submission:
        return None
    if not complete:
        return "There is no submission.json until the run is finished."
    if gaps := unanswered(run, results):
        return (
            f"There is no submission.json, since the split has no answer for {listed(gaps, 5)}. "
            "To write one all the same: docvqa submit RUN --fill Unknown -o entry.json"
        )
    return None


def _judge(run: Run, results: Sequence[Result]) -> JudgeSummary | None:
    grading = run.manifest.grading
    if grading.judge is None:
        return None
    by_rule = [replace(result, score=result.rule_score) for result in counted(results, run.manifest)]
    return JudgeSummary(
        model=grading.judge.model,
        rule_score=_score(by_rule, grading.metric),
        uses=sum(result.verdict is not None for result in results),
        accepted=sum(result.verdict is True for result in results),
    )


def _category(run: Run, results: Sequence[Result]) -> CategorySummary:
    return CategorySummary(
        questions=len({result.item.id for result in results}),
        episodes=len(results),
        errors=sum(not result.outcome.final for result in results),
        score=_score(counted(results, run.manifest), run.manifest.grading.metric),
    )


def result_row(result: Result) -> dict[str, Any]:
    item, outcome, total = result.item, result.outcome, result.outcome.total
    row = {
        "question_id": item.id,
        "doc_id": item.doc_id,
        "category": item.category,
        "trial": outcome.trial,
        "status": outcome.status,
        "answer": outcome.answer,
        "score": None if result.awaits else result.score,
        "rule_score": None if result.awaits == "scorer" else result.rule_score,
        "scored_answer": result.answer,
        "verdict": result.verdict,
        "label": result.label,
        "awaits": result.awaits,
        "question": item.text,
        "gold": list(item.gold.answers) if item.gold else None,
        "error": outcome.error,
        "exhausted": outcome.exhausted,
        "pages": outcome.page_count,
        "turns": outcome.turns,
        "looks": outcome.looks,
        **vars(outcome.trouble),
        "checks": list(outcome.checks),
        "lost_attempts": list(outcome.lost_attempts),
        "calls": total.calls,
        "input_tokens": total.input_tokens,
        "output_tokens": total.output_tokens,
        "cost": total.cost,
        "paid": total.cost and (outcome.paid.cost or 0.0),
        "seconds": outcome.seconds,
        "cited": [
            # Someone else's citation may name a file alone, whose place in the collection is not known.
            {"page": place and place.page + 1, "box": place and place.box and list(place.box.rounded())}
            | ({"file": own[0], "file_page": own[1]} if own else {})
            for place, own in zip_longest(outcome.cited, outcome.cited_files)
        ],
    }
    taken = (*row, "run", "why_missed")
    return row | {f"data.{name}" if name in taken else name: value for name, value in item.columns.items()}


def write_derived(run: Run, results: Sequence[Result]) -> Summary:
    summary = summarise(run, results)
    rows = [json.dumps(result_row(result), ensure_ascii=False) + "\n" for result in results]
    write_atomic(run.path / "results.jsonl", "".join(rows))
    write_atomic(run.path / "summary.json", summary.model_dump_json(indent=2) + "\n")
    if asks_each_file(run.manifest):
        write_atomic(run.path / "answers.csv", rows_as_csv(answers_table(run, results).records()))
    submission = run.path / "submission.json"
    if (name := run.manifest.grading.submission) and not summary.no_submission:
        winners = vote(predictions_of(results), scorer_of(run))
        write_submission(
            submission, name, [winners[key] for key in run.manifest.split_ids or run.manifest.wanted]
        )
    else:
        submission.unlink(missing_ok=True)
    run.episodes.save_index()
    return summary

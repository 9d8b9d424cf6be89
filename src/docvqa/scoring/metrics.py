"""Metrics: the scored answers of one trial in, a number from 0 to 1 out.

Each works on any subset or resample. The weight of a group that is absent goes to the others in proportion.
"""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.scoring.base import bare
from docvqa.scoring.madqa import anls_star
from docvqa.util.groups import group_by

NOT_ANSWERABLE = "Not answerable"
CV_BENCH_WEIGHTS = {"ADE20K": 0.25, "COCO": 0.25, "Omni3D": 0.5}


class Scored(NamedTuple):
    """An answer with its question and its score. `answer` is None when the episode gave none.

    `declined` is whether the answer says that the document does not tell, where a judge has ruled on that.
    """

    item: Item
    answer: str | None
    score: float
    declined: bool | None = None


Metric = Callable[[Sequence[Scored]], float]


def mean(rows: Sequence[Scored]) -> float:
    return fmean(row.score for row in rows) if rows else 0.0


def mean_over_cycles(rows: Sequence[Scored]) -> float:
    return fmean(_means_by("cycle", rows).values()) if rows else 0.0


def cv_bench(rows: Sequence[Scored]) -> float:
    means = _means_by("source", rows)
    return fmean(means.values(), [CV_BENCH_WEIGHTS[source] for source in means]) if rows else 0.0


def answerable_f1(rows: Sequence[Scored]) -> float:
    """Computes MMLongBench-Doc's F1. An episode without an answer is a wrong attempt, as it is there."""
    answerable = [row for row in rows if row.item.gold and not is_unanswerable(row.item.gold.answers)]
    attempts = sum(not _declines(row) for row in rows)
    earned = sum(row.score for row in answerable)
    return min(1.0, 2 * earned / (len(answerable) + attempts)) if earned and attempts else 0.0


def mean_anls_star(rows: Sequence[Scored]) -> float:
    return fmean(anls_star(row.answer or "", row.item) for row in rows) if rows else 0.0


def is_unanswerable(golds: Sequence[str]) -> bool:
    return any(gold.startswith(NOT_ANSWERABLE) for gold in golds)


def _declines(row: Scored) -> bool:
    return bare(row.answer or "") == bare(NOT_ANSWERABLE) if row.declined is None else row.declined


def _means_by(tag: str, rows: Sequence[Scored]) -> dict[str, float]:
    groups = group_by(rows, lambda row: row.item.tags[tag][0])
    return {name: mean(group) for name, group in groups.items()}


_METRICS: dict[str, Metric] = {
    "anls_star": mean_anls_star,
    "answerable_f1": answerable_f1,
    "cv_bench": cv_bench,
    "mean": mean,
    "mean_over_cycles": mean_over_cycles,
}


def metric(name: str) -> Metric:
    if name not in _METRICS:
        raise SetupError(f"There is no metric {name!r}. Choose from: {', '.join(sorted(_METRICS))}.")
    return _METRICS[name]

"""The viewer's figures. Each is the text of a cell of `docvqa report`, or is formatted by the same code."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from docvqa.reports.cells import ABSENT, Cell, Table, dollars, points
from docvqa.reports.summary import Summary
from docvqa.reports.tables.agreement import agreement_table
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.tables.rows import ReportRow, by_benchmark
from docvqa.reports.tables.scores import all_priced, scores_table
from docvqa.util.strings import pluralise

_PRICES = ("tokens", "cost", "paid", "seconds")
_IN_THE_HEADLINE = ("configuration", "avg@1", "95% interval")


def sweep_tables(rows: Sequence[ReportRow]) -> list[dict[str, Any]]:
    """The tables of each benchmark and protocol. A line of scores names its row by its position."""
    tables = []
    for own in by_benchmark(rows).values():
        positions = [next(n for n, row in enumerate(rows) if row is one) for one in own]
        tables.append(_described(scores_table(own), own) | {"columns": positions})
        if agreement := agreement_table(own):
            tables.append(_described(agreement, own))
    return tables


def run_figures(group: RunGroup, summary: Summary) -> dict[str, Any]:
    """The figures of a group of one run."""
    rows = [ReportRow(group, {"solver": summary.run_id}, {}, ())]
    cells, agreement = scores_table(rows).lines[0].cells, agreement_table(rows)
    return {
        "score": group.score and points(group.score.value),
        "caption": list(_caption(cells, summary)) if group.score else ["unscored"],
        "figures": list(_figures(cells, rows, summary)),
        "categories": [
            {
                "name": name,
                "value": row.score,
                "score": points(row.score),
                "size": pluralise(row.questions, "question"),
            }
            for name, row in summary.by_category.items()
        ],
        "trials": [
            {"name": f"Trial {trial}", "value": score, "score": points(score)}
            for trial, score in summary.score_by_trial.items()
        ],
        "usage": {
            role: [
                pluralise(used.calls, "call"),
                f"{used.input_tokens:,} tokens in",
                f"{used.output_tokens:,} out",
                "no price" if used.cost is None else dollars(used.cost, _is_priced(group, role)),
            ]
            for role, used in [*summary.usage.items(), ("judging", summary.review_usage)]
            if used.calls
        },
        "tables": [_described(agreement, rows)] if agreement else [],
    }


def _caption(cells: Mapping[str, Cell], summary: Summary) -> Iterator[str]:
    if summary.early_stop:
        yield "majority vote"
    yield f"scored by {summary.scorer}" + (
        " and a judge" if summary.judge and summary.scorer != "judge" else ""
    )
    if summary.metric != "mean":
        yield summary.metric
    if spread := cells["avg@1"].shown.partition("±")[2]:
        yield f"±{spread} over trials"
    if (interval := cells["95% interval"].shown) != ABSENT:
        yield f"95% interval {interval}"


def _figures(
    cells: Mapping[str, Cell], rows: Sequence[ReportRow], summary: Summary
) -> Iterator[tuple[str, str]]:
    group = rows[0].group
    for heading, cell in cells.items():
        is_plain = (heading, cell.shown) in (("failed", "0"), ("errors", "0"), ("trials", "1"))
        if heading not in _IN_THE_HEADLINE and cell.shown != ABSENT and not is_plain:
            yield _labelled(heading, rows), cell.shown
    if group.results and not group.manifest.is_imported:
        yield "looks per episode", f"{fmean(result.outcome.looks for result in group.results):,.1f}"
    if summary.spent.cost:
        yield (
            "spent in all",
            dollars(summary.spent.cost, _is_priced(group) and all_priced([summary.review_usage])),
        )


def _is_priced(group: RunGroup, role: str | None = None) -> bool:
    usage = (pair for result in group.results for pair in result.outcome.usage.items())
    return all_priced(used for its, used in usage if role in (None, its))


def _labelled(heading: str, rows: Sequence[ReportRow]) -> str:
    unit = "answer" if any(row.group.manifest.early_stop for row in rows) else "episode"
    return f"{heading} per {unit}" if heading in _PRICES else heading


def _described(table: Table, rows: Sequence[ReportRow]) -> dict[str, Any]:
    headings = table.headings
    return {
        "title": table.title,
        "headings": [_labelled(heading, rows) for heading in headings],
        "lines": [
            {
                "cells": [line.cells.get(heading, Cell(ABSENT)).shown for heading in headings],
                "flags": line.flags,
            }
            for line in table.lines
        ],
        "notes": table.notes,
    }

"""Tables over many runs. A row is a configuration, and whatever weakens its numbers travels with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite

from docvqa.core.errors import SetupError
from docvqa.reports.answers import answers_table, asks_each_file
from docvqa.reports.cells import Table
from docvqa.reports.tables.agreement import agreement_table
from docvqa.reports.tables.baseline import with_baseline
from docvqa.reports.tables.evidence import evidence_table
from docvqa.reports.tables.reasons import crops_table, missed_table, misses_table
from docvqa.reports.tables.rows import ReportRow, by_benchmark
from docvqa.reports.tables.scores import scores_table, usage_table
from docvqa.reports.tables.slices import (
    BUILT_IN,
    benchmarks_table,
    check_axis,
    pivot_table,
    slice_table,
    slices_of,
    tags_of,
)
from docvqa.reports.tables.styling import rows_called


@dataclass(frozen=True)
class ReportOptions:
    """Which tables a report has, and how they are computed.

    Without `by`, a benchmark is sliced by whichever of category, task and length divide it.
    """

    ks: Sequence[int] = ()
    by: Sequence[str] = ()
    pivot: tuple[str, str] | None = None
    only: Sequence[str] = ()
    abstain_weight: float = 1
    baseline: str | None = None

    def wants(self, table: str) -> bool:
        return not self.only or table in self.only


def report_tables(rows: Sequence[ReportRow], options: ReportOptions) -> list[Table]:
    options = replace(options, by=[_as_stored(by, tags_of(rows)) for by in options.by])
    _check(rows, options)
    baselines = (
        {row.group.benchmark: row for row in rows_called(rows, options.baseline)} if options.baseline else {}
    )
    tables = [
        table
        for benchmark, own in by_benchmark(rows).items()
        for table in _of_benchmark(own, options, baselines.get(benchmark))
        if table
    ]
    if options.wants("answers"):
        tables += [
            answers_table(*read)
            for row in rows
            for read in row.group.read
            if asks_each_file(read[0].manifest)
        ]
    if (
        options.wants("benchmarks")
        and len({row.group.benchmark for row in rows if row.group.scored_trials}) > 1
    ):
        tables.append(benchmarks_table(rows))
    if absent := [name for name in options.only if all(table.name != name for table in tables)]:
        raise SetupError(
            f"This report has no table {absent[0]!r}. The tables are scores, usage, a slice's name, "
            "pivot (with --pivot), misses and evidence (with gold evidence), missed, agreement (with "
            "`docvqa score RUN --labels FILE`), crops (with diagnostic=crop_black), "
            "answers (with data.each_file) and benchmarks (with several)."
        )
    return tables


def _as_stored(name: str, tags: Sequence[str]) -> str:
    """Returns a slice's name as a user's column is stored: in lower case, with underscores."""
    return name if name in tags else re.sub(r"[\s_-]+", "_", name.strip().lower())


def _check(rows: Sequence[ReportRow], options: ReportOptions) -> None:
    slices = [*BUILT_IN, *tags_of(rows)]
    if unknown := [by for by in options.by if by not in slices]:
        raise SetupError(f"There is no slice {unknown[0]!r}. Choose from: {', '.join(slices)}.")
    most = max(row.group.largest_k for row in rows)
    counts_pages = set(options.only) == {"evidence"}
    if unfit := [k for k in options.ks if k < 1 or (k > most and not counts_pages)]:
        raise SetupError(
            f"k={unfit[0]} is not possible: k counts from 1, and the most trials that a configuration has of "
            f"every scored question is {most}. Runs that stopped early do not count."
        )
    if not isfinite(options.abstain_weight) or options.abstain_weight < 0:
        raise SetupError("The weight of an abstention must be a number, 0 or more.")
    for key in options.pivot or ():
        check_axis(rows, key)


def _of_benchmark(
    rows: Sequence[ReportRow], options: ReportOptions, baseline: ReportRow | None
) -> Iterator[Table | None]:
    if options.wants("scores"):
        scores = scores_table(rows, options.ks, options.abstain_weight)
        yield with_baseline(scores, rows, baseline) if baseline else scores
    if "usage" in options.only or (
        not options.only and any("models" in r.group.manifest.setup for r in rows)
    ):
        yield usage_table(rows)
    if options.pivot and options.wants("pivot"):
        yield pivot_table(rows, *options.pivot)
    named = [*options.by, *(name for name in options.only if name in (*BUILT_IN, *tags_of(rows)))]
    for by in filter(options.wants, dict.fromkeys(named or BUILT_IN)):
        slices = slices_of(rows, by)
        if len(slices) > (0 if named else 1):
            yield slice_table(rows, by, slices)
    if options.wants("misses"):
        yield misses_table(rows)
    if "missed" in options.only:
        yield missed_table(rows)
    if "evidence" in options.only:
        yield evidence_table(rows, options.ks if set(options.only) == {"evidence"} else ())
    if options.wants("agreement"):
        yield agreement_table(rows)
    if options.wants("crops"):
        yield crops_table(rows)

"""Each row's paired difference from a baseline, corrected for the number of rows that are compared."""

from collections.abc import Sequence
from dataclasses import replace

from docvqa.reports.cells import ABSENT, Cell, Table, p_value, points
from docvqa.reports.intervals import Difference, holm
from docvqa.reports.standing import Standing
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.tables.rows import ReportRow
from docvqa.util.strings import pluralise


def with_baseline(scores: Table, rows: Sequence[ReportRow], baseline: ReportRow) -> Table:
    """Adds each row's difference from the baseline to `scores`, which has a line for each of `rows`."""
    obstacles = {row.name: _obstacle(row.group, baseline.group) for row in rows if row is not baseline}
    others = [row for row in rows if row is not baseline and not obstacles[row.name]]
    gaps = {
        row.name: _paired(row.group, baseline.group).minus(
            baseline.group.standing, row.group.headline, len(others)
        )
        for row in others
    }
    tested = {name: gap.p_value for name, gap in gaps.items() if gap.p_value is not None}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    lines = []
    for row, line in zip(rows, scores.lines, strict=True):
        cells = list(line.cells.items())
        at = 1 + next(n for n, (heading, _) in enumerate(cells) if heading == "95% interval")
        added = _cells(gaps.get(row.name), corrected.get(row.name))
        flags = list(line.flags)
        if obstacle := obstacles.get(row.name):
            flags.append(f"not compared with the baseline, since {obstacle}")
        lines.append(replace(line, cells=dict([*cells[:at], *added.items(), *cells[at:]]), flags=flags))
    note = (
        f"Differences from {baseline.name} are paired on the shared questions, and corrected for "
        f"{pluralise(len(gaps), 'comparison')}: p by Holm's method, and the 95% intervals by Bonferroni's."
    )
    return replace(scores, lines=lines, notes=[*scores.notes, note])


def _obstacle(group: RunGroup, baseline: RunGroup) -> str | None:
    """Says why the two cannot be compared, or returns None if they can."""
    if differences := group.scoring_differences(baseline):
        return f"they differ in {', and in '.join(differences)}"
    stopping = [one.manifest.early_stop and one.manifest.trials for one in (group, baseline)]
    if stopping[0] != stopping[1]:
        return "their scores are not over the same number of voting trials"
    if _paired(group, baseline).now.keys().isdisjoint(baseline.scored_trials):
        return "they have no scored question in common"
    return None


def _paired(group: RunGroup, baseline: RunGroup) -> Standing:
    clashes = group.clashes(baseline)
    return group.standing.only({key for key in group.standing.best if key[0] not in clashes})


def _cells(gap: Difference | None, p: float | None) -> dict[str, Cell]:
    value, low, high = (gap.value, gap.low, gap.high) if gap else (None, None, None)
    bounds = ABSENT if low is None else f"{points(low, '+')} to {points(high, '+')}"
    return {
        "difference": Cell(
            points(value, "+"), {"difference": value, "paired": gap.questions if gap else None}
        ),
        "its interval": Cell(bounds, {"difference:low": low, "difference:high": high}),
        "p": Cell(p_value(p), {"p_value": p}),
    }

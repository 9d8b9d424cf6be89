"""Two configurations, paired on the questions that both have."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from docvqa.core.errors import SetupError
from docvqa.reports.cells import Cell, Line, Table, gap_cells, number, points, share, text
from docvqa.reports.intervals import Difference, difference
from docvqa.reports.standing import Standing
from docvqa.reports.tables.groups import RunGroup, group_runs
from docvqa.reports.tables.rows import names_of, written
from docvqa.reports.tables.scores import FEW_CLUSTERS
from docvqa.reports.trials import TrialScores, average
from docvqa.scoring import Scored
from docvqa.scoring.metrics import mean
from docvqa.storage import Run
from docvqa.util.strings import join_truncated, pluralise

_FLIP = 0.5
_ROUNDING = 1e-9


class Comparison(NamedTuple):
    """The tables, and whether A is worse than B beyond chance. None means that it may yet prove so."""

    tables: list[Table]
    is_worse: bool | None


def compare_runs(first: Sequence[Run], second: Sequence[Run]) -> Comparison:
    groups = _one_group(first, "A"), _one_group(second, "B")
    _check(*groups)
    measure, (a, b) = _comparable(groups)
    clashes = groups[0].clashes(groups[1])
    paired = {key for key in a.best.keys() & b.best.keys() if key[0] not in clashes}
    shared = paired & a.now.keys() & b.now.keys()
    if clashes and not shared:
        raise SetupError(
            f"A and B have different questions or documents under the same ids, such as {min(clashes)}, "
            "so there is nothing to pair."
        )
    if not shared:
        raise SetupError("A and B have no scored question in common, so there is nothing to pair.")
    a, b = a.only(paired), b.only(paired)
    sides = a.only(shared).now, b.only(shared).now
    gap, benchmark = a.minus(b, groups[0].headline), groups[0].benchmark
    unsettled = a.unsettled | b.unsettled
    lines = []
    for letter, group, name, scored_trials in zip("AB", groups, names_of(groups), sides, strict=True):
        cells = {
            "side": text("side", letter),
            "configuration": text("configuration", written(name)),
            "episodes": number("episodes", len(group.results)),
            measure: share(measure, average(scored_trials, group.headline)),
            "failed": number("failed", group.failed),
            "errors": number("errors", group.errors),
        }
        left_out = len(group.scored_trials) - len(shared)
        unpaired = [f"{pluralise(left_out, 'question')} left out, which the other lacks"] if left_out else []
        lines.append(Line(cells, [*group.flags, *unpaired]))
    flags = [f"{flag} ({letter})" for letter, side in zip("AB", lines, strict=True) for flag in side.flags]
    verdict = _verdict(gap, len(unsettled))
    line = Line({"pair": Cell("A - B", {"verdict": verdict}, prose=True), **gap_cells(gap)}, flags)
    notes = [*_cautions(groups, gap), verdict]
    tables = [
        Table("sides", f"Scores on the shared questions of {benchmark}", lines, benchmark=benchmark),
        _flips(a.only(shared - unsettled).now, b.now, benchmark),
        Table("difference", f"Paired difference in {measure}", [line], notes, benchmark),
    ]
    if gap.clear:
        return Comparison(tables, gap.value < 0)
    at_worst = difference(a.worst, b.best, groups[0].headline) if unsettled else gap
    return Comparison(tables, None if at_worst.clear and at_worst.value < 0 else False)


def _one_group(runs: Sequence[Run], letter: str) -> RunGroup:
    groups = group_runs(runs)
    if len(groups) > 1:
        names = [
            f"{written(n)} on {group.benchmark}" for n, group in zip(names_of(groups), groups, strict=True)
        ]
        raise SetupError(
            f"{letter} holds {len(groups)} configurations: {join_truncated(names)}. Name the runs of one."
        )
    return groups[0]


def _check(a: RunGroup, b: RunGroup) -> None:
    if a.benchmark != b.benchmark:
        raise SetupError(
            f"A is on {a.benchmark} and B on {b.benchmark}. Compare runs of one split and one protocol."
        )
    if differences := a.scoring_differences(b):
        raise SetupError(
            f"A and B are not scored alike. They differ in {', and in '.join(differences)}. "
            "`docvqa score RUN` gives a run another scorer, extractor or judge, and repeating its own "
            "command gives it corrected gold answers. Neither asks a question again."
        )
    if both := {run.path.resolve() for run in a.runs} & {run.path.resolve() for run in b.runs}:
        raise SetupError(f"{min(both)} is in both A and B. Give each run to one side.")


def _comparable(groups: Sequence[RunGroup]) -> tuple[str, list[Standing]]:
    """Returns a measure that both sides have, and their standings in it.

    A run that stopped early has only its vote, so the other side then votes too.
    """
    stopped = {group.manifest.trials for group in groups if group.manifest.early_stop}
    if not stopped:
        return "avg@1", [group.standing for group in groups]
    k = max(stopped)
    if len(stopped) > 1 or any(not group.manifest.early_stop and group.largest_k < k for group in groups):
        raise SetupError(
            f"A run that stopped early has only SC@{k}, so the other needs {k} trials of every question."
        )
    return f"SC@{k}", [
        group.standing if group.manifest.early_stop else group.standing.voted(group.votes(k))
        for group in groups
    ]


def _verdict(gap: Difference, unsettled: int) -> str:
    open_questions = f"{pluralise(unsettled, 'question')} with an error, or a trial not yet run or judged"
    if gap.low is None or gap.high is None:
        return "These data cannot tell A from B: all the questions are on one document."
    if not gap.clear:
        advice = f" That allows for any outcome of {open_questions}. Finish the runs to narrow it."
        return (
            f"These data cannot tell A from B: anything from B ahead by {points(-gap.low)} points "
            f"to A ahead by {points(gap.high)} fits them.{advice if unsettled else ''}"
        )
    winner, loser = "AB" if gap.value > 0 else "BA"
    least, most = sorted((abs(gap.low), abs(gap.high)))
    regardless = f", whatever the outcome of {open_questions}" if unsettled else ""
    return f"{winner} is better than {loser}, by {points(least)} to {points(most)} points{regardless}."


def _cautions(groups: Sequence[RunGroup], gap: Difference) -> Iterator[str]:
    if any(group.failed for group in groups):
        yield "Failed episodes count as 0 and may make the difference."
    if 1 < gap.clusters < FEW_CLUSTERS:
        yield f"An interval from only {gap.clusters} documents is rough."


def _flips(a: TrialScores, b: TrialScores, benchmark: str) -> Table:
    gaps = {key: mean(a[key]) - mean(b[key]) for key in a}
    lines = []
    for key in sorted(gaps, key=lambda key: (-gaps[key], key)):
        if abs(gaps[key]) >= _FLIP - _ROUNDING:
            item = a[key][0].item
            cells = {
                "id": text("question_id", item.id),
                "question": text("question", item.text, 60),
                "gold": text("gold", item.gold.answers[0] if item.gold and item.gold.answers else None, 40),
                "A": share("a", mean(a[key])),
                "B": share("b", mean(b[key])),
                "A said": text("a_answer", _commonest(a[key]), 40),
                "B said": text("b_answer", _commonest(b[key]), 40),
            }
            lines.append(Line(cells))
    ahead, behind = (sum(sign * gap > _ROUNDING for gap in gaps.values()) for sign in (1, -1))
    note = (
        f"A is ahead on {pluralise(ahead, 'question')}, B on {behind:,}, and neither on "
        f"{len(gaps) - ahead - behind:,}. {len(lines):,} flipped: the scores are at least 50 points apart."
    )
    return Table("flipped", "Questions that flipped", lines, [note], benchmark)


def _commonest(rows: Sequence[Scored]) -> str | None:
    return Counter(row.answer for row in rows).most_common(1)[0][0]

"""Tables that say why: where the misses looked, what the crops were worth, and how the turns were spent."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from docvqa.reports.cells import ABSENT, Cell, Line, Table, gap_cells, number, points, share, text
from docvqa.reports.misses import REASONS, miss_in
from docvqa.reports.standing import is_measured
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.tables.rows import ReportRow
from docvqa.reports.trials import average
from docvqa.storage.experiment import TO_POOL

_HEADINGS = (
    "never looked",
    "no reply",
    "in part",
    "too wide",
    "read it",
    "saw it",
    "out of budget",
    "failed",
    "untraced",
)


def _black(group: RunGroup) -> bool:
    return group.manifest.setup.get("diagnostic") == "crop_black"


def misses_table(rows: Sequence[ReportRow]) -> Table | None:
    """Counts each row's misses by their reason. Runs with black crops see nothing, and are left out."""
    known = {row.name: [r for r in row.group.results if r.item.evidence and r.item.gold] for row in rows}
    rows = [row for row in rows if known[row.name] and not _black(row.group)]
    if not rows:
        return None
    lines = []
    for row in rows:
        reasons = Counter(
            miss.reason
            for run, results in row.group.by_run
            for result in results
            if (miss := miss_in(run, result))
        )
        cells = {"episodes": number("episodes", len(known[row.name]))}
        cells["missed"] = number("missed", reasons.total())
        for heading, reason in zip(_HEADINGS, REASONS, strict=True):
            cells[heading] = number(heading.replace(" ", "_"), reasons[reason])
        lines.append(row.line(cells))
    notes = [
        "Episodes whose question has gold evidence. Errors and unjudged answers are not among the misses."
    ]
    if any(e.box is None for row in rows for result in known[row.name] for e in result.item.evidence):
        notes.append(
            "Where the evidence is only a page, legible looks at half of that page count as seeing it."
        )
    benchmark = rows[0].group.benchmark
    return Table("misses", f"Why it missed on {benchmark}", lines, notes, benchmark)


def missed_table(rows: Sequence[ReportRow]) -> Table:
    """Lists every episode whose settled score is below 1."""
    lines = []
    for row in rows:
        for run, results in row.group.by_run:
            for result in results:
                if is_measured(result) and result.score is not None and result.score < 1:
                    item, miss = result.item, miss_in(run, result)
                    cells = {
                        "configuration": text("configuration", row.name),
                        "id": text("question_id", item.id),
                        "trial": Cell(
                            str(result.outcome.trial), {"trial": result.outcome.trial, "run": str(run.path)}
                        ),
                        "question": text("question", item.text, 60),
                        "gold": text(
                            "gold", item.gold.answers[0] if item.gold and item.gold.answers else None, 40
                        ),
                        "answer": text("answer", result.answer, 40),
                        "why": text("why", miss.words if miss else result.outcome.error, 80),
                    }
                    lines.append(Line(cells))
    benchmark = rows[0].group.benchmark
    return Table(
        "missed", f"Missed on {benchmark}", lines, [] if lines else ["Nothing was missed."], benchmark
    )


def crops_table(rows: Sequence[ReportRow]) -> Table | None:
    blacks = [row for row in rows if _black(row.group) and row.group.scored_trials]
    if not blacks:
        return None
    lines = []
    for black in blacks:
        partners = [row for row in rows if _controls(black.group, row.group)]
        lines += [_gap(real, black) for real in partners]
        if not partners:
            flag = "no run here has the same settings and questions with diagnostic=none"
            lines.append(Line({"configuration": text("configuration", black.name)}, [*black.flags, flag]))
    benchmark = rows[0].group.benchmark
    notes = ["Real minus black, in points, paired on the questions that both runs have."]
    return Table("crops", f"Real against black crops on {benchmark}", lines, notes, benchmark)


def _controls(black: RunGroup, real: RunGroup) -> bool:
    """Whether the two differ in the diagnostic and in nothing else."""
    mismatches = black.experiment.mismatches(real.experiment, TO_POOL)
    return (
        real.manifest.setup.get("diagnostic", "none") == "none"
        and all(mismatch[:2] == ("setting", "diagnostic") for mismatch in mismatches)
        and not black.scored_trials.keys().isdisjoint(real.scored_trials)
    )


def _gap(real: ReportRow, black: ReportRow) -> Line:
    headline, cells = real.group.headline, {"configuration": text("configuration", real.name)}
    shared = [key for key in real.group.scored_trials if key in black.group.scored_trials]
    flags = []
    for side, row in (("real", real), ("black", black)):
        cells[side] = share(side, average({key: row.group.scored_trials[key] for key in shared}, headline))
        flags += [f"{flag} ({side})" for flag in row.flags]
    return Line(cells | gap_cells(real.group.standing.minus(black.group.standing, headline)), flags)


def iterations_table(rows: Sequence[ReportRow]) -> Table:
    lines = []
    for row in rows:
        outcomes = [result.outcome for result in row.group.results if result.outcome.final]
        capped = [o.exhausted == "turns" or o.turns >= o.turn_cap for o in outcomes if o.turn_cap]
        forced = [outcome.status == "forced" for outcome in outcomes]
        budgets = Counter(outcome.exhausted for outcome in outcomes if outcome.exhausted)
        spent = ", ".join(f"{name} {times}" for name, times in budgets.most_common())
        cells = {
            "episodes": number("episodes", len(outcomes)),
            **_spread("turns", [outcome.turns for outcome in outcomes]),
            **_spread("looks", [outcome.looks for outcome in outcomes]),
            "hit cap": _rate("hit_cap", capped),
            "forced": _rate("forced", forced),
            "ran out of": text("ran_out_of", spent or None),
            "errors": number("errors", row.group.errors),
        }
        lines.append(row.line(cells))
    notes = [
        "Mean (median, 90th percentile, most). 'hit cap' is the share of episodes with a turn cap that "
        "used all of their own. Episodes that ended in an error are left out."
    ]
    benchmark = rows[0].group.benchmark
    return Table("iterations", f"Turns and looks on {benchmark}", lines, notes, benchmark)


def _rate(key: str, events: Sequence[bool]) -> Cell:
    rate = sum(events) / len(events) if events else None
    return Cell(f"{points(rate)}%" if events else ABSENT, {key: rate})


def _spread(name: str, counts: Sequence[int]) -> dict[str, Cell]:
    if not counts:
        return {name: Cell(ABSENT)}
    mean, median, most = statistics.fmean(counts), float(statistics.median(counts)), max(counts)
    high = sorted(counts)[math.ceil(9 * len(counts) / 10) - 1]
    data = {f"{name}_mean": mean, f"{name}_median": median, f"{name}_p90": high, f"{name}_max": most}
    return {name: Cell(f"{mean:.1f} ({median:g}, {high}, {most})", data)}

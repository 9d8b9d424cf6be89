"""What is printed when a run ends."""

import shlex
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from docvqa.cli.output import console, dollars, one_line, percent, printable, tokens
from docvqa.core.models import total_of
from docvqa.reports.summary import Summary
from docvqa.util.strings import pluralise

if TYPE_CHECKING:
    from docvqa.runner.evaluation import RunReport


def print_closing(report: "RunReport", resume: str, redact: Callable[[str], str]) -> None:
    lines = [f"Saved in {report.path}"]
    if not report.stop:
        lines.append(f"Look by look: {report.html or shlex.join(['docvqa', 'view', str(report.path)])}")
    if report.stop and report.stop.cause != "setup":
        lines.append(f"Stopped early. {report.stop.message}")
    if report.unfinished:
        if report.summary.lacks_judge:
            resume += " judge=NAME"
        lines.append(f"{pluralise(report.unfinished, 'episode')} left. To resume: {resume}")
    print_summary(report.summary, lines, redact)


def print_summary(summary: Summary, closing_lines: Sequence[str], redact: Callable[[str], str]) -> None:
    screen = console()
    under = f", under {summary.protocol}" if summary.protocol else ""
    screen.print(printable(f"\n{summary.run_id}: {summary.benchmark}, {summary.split}{under}"), style="bold")
    screen.print(_table(summary))
    usage = [
        f"{role}: {pluralise(used.calls, 'call')}, {tokens(used.input_tokens)} tokens in, "
        f"{tokens(used.output_tokens)} out" + (f", {dollars(used.cost)}" if used.cost else "")
        for role, used in [*summary.usage.items(), ("judging", summary.review_usage)]
        if used.calls
    ]
    if summary.cached_calls:
        cost = total_of(summary.usage.values()).cost
        paid = f" The method costs {dollars(cost)}, and {dollars(summary.spent.cost or 0)} was paid."
        usage.append(f"The cache answered {summary.cached_calls:,} of these calls.{paid if cost else ''}")
    extras = [f"{name}: {percent(value)}" for name, value in summary.extras.items()]
    for line in (*extras, *usage, *caveats(summary), *closing_lines):
        screen.print(printable(redact(line)), soft_wrap=True)


def caveats(summary: Summary) -> list[str]:
    notes = summary.notes
    if (judge := summary.judge) and judge.uses and summary.score is not None:
        notes.append(
            f"The rule alone gives {percent(judge.rule_score)}. "
            f"The judge accepted {judge.accepted:,} of the {judge.uses:,} misses that it ruled on."
        )
    if summary.no_submission:
        notes.append(summary.no_submission)
    return notes


def score_text(summary: Summary) -> str:
    """Formats a run's score, as a range while some answers are unjudged."""
    if summary.score_range:
        return " to ".join(map(percent, summary.score_range))
    return percent(summary.score) if summary.final + summary.errors else "-"


def _table(summary: Summary) -> Table:
    table = Table("category", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("questions", "episodes", "errors", "score"):
        table.add_column(heading, justify="right")
    for name, row in summary.by_category.items():
        table.add_row(
            one_line(name, 50), str(row.questions), str(row.episodes), str(row.errors), percent(row.score)
        )
    score = score_text(summary)
    if summary.score_std is not None and not summary.score_range:
        score += f" ± {summary.score_std * 100:.1f}"
    episodes = str(summary.final + summary.errors)
    table.add_row("all", str(summary.questions), episodes, str(summary.errors), score, style="bold")
    return table

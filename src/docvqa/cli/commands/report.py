"""`docvqa report`, `compare` and `iter-stats`: tables over finished or running runs."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from docvqa.cli.errors import Reported
from docvqa.cli.output import console, printable
from docvqa.cli.output.tables import deliver, draw
from docvqa.core.errors import SetupError
from docvqa.reports.tables import ReportOptions, report_tables
from docvqa.reports.tables.comparison import compare_runs
from docvqa.reports.tables.reasons import iterations_table
from docvqa.reports.tables.rows import by_benchmark, rows_of
from docvqa.reports.tables.styling import Style, styled_rows, styled_tables
from docvqa.storage.find import find_runs

_WORSE = 1
Format = Literal["terminal", "markdown", "latex", "csv", "json"]
PlotFormat = Literal["svg", "png", "pdf"]
Runs = Annotated[list[str], Argument(help="Run folders, folders of runs, globs or run ids.")]
As = Annotated[Format | None, Option("--format", "-f", help="By default, what the output's suffix says.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write to this file.")]


def report(
    runs: Runs,
    form: As = None,
    output: Output = None,
    k: Annotated[str, Option("--k", "-k", metavar="K,...", help="The k of pass@k, SC@k or cited@k.")] = "",
    by: Annotated[list[str] | None, Option(help="Slice by category, task, length or a tag.")] = None,
    pivot: Annotated[str, Option(metavar="DOWN,ACROSS", help="Two settings, such as lm,vlm.")] = "",
    only: Annotated[list[str] | None, Option(help="Just this table, such as scores or misses.")] = None,
    abstain_weight: Annotated[float, Option(help="What an abstention's vote weighs in SC@k.")] = 1,
    plots: Annotated[Path | None, Option(metavar="FOLDER", help="Also draw figures, here.")] = None,
    plot_format: Annotated[PlotFormat, Option(help="The figures' file type.")] = "svg",
    baseline: Annotated[str | None, Option(metavar="ROW", help="Add paired differences from it.")] = None,
    row: Annotated[list[str] | None, Option(help="Just these rows, in this order. Repeatable.")] = None,
    columns: Annotated[str, Option(metavar="A,B,...", help="Just these columns, in this order.")] = "",
    name: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Rename a row or column.")] = None,
    sort: Annotated[str | None, Option(metavar="COLUMN", help="Put its best row first.")] = None,
    bold: Annotated[bool, Option("--bold", help="Set the best of each column in bold.")] = False,
    caption: Annotated[str | None, Option(help="Plain text, in place of the title.")] = None,
    label: Annotated[str | None, Option(help="For LaTeX, such as tab:main.")] = None,
) -> None:
    options = ReportOptions(_numbers(k), by or (), _pair(pivot), only or (), abstain_weight, baseline)
    read = find_runs(runs)
    found = rows_of(read)
    names = dict(_renaming(given, [one.own_name for one in found]) for given in name or ())
    chosen = [column.strip() for column in columns.split(",") if column.strip()]
    style = Style(row or (), chosen, names, sort, bold, caption, label)
    rows = styled_rows(found, style)
    deliver(styled_tables(report_tables(rows, options), found, style), form, output, read)
    if plots:
        draw(rows, plots, plot_format, abstain_weight)


def compare(
    a: Annotated[str, Argument(help="A run, or a folder or quoted glob of one configuration's runs.")],
    b: Annotated[str, Argument(help="The same, for the other side.")],
    form: As = None,
    output: Output = None,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with 1 if A is worse than B beyond chance.")
    ] = False,
) -> None:
    first, second = find_runs([a]), find_runs([b])
    tables, is_worse = compare_runs(first, second)
    deliver(tables, form, output, [*first, *second])
    if any(table.name == "flipped" and table.lines for table in tables):
        command = shlex.join(["docvqa", "view", a, b, "--flips"])
        screen = console(stderr=output is None and form not in (None, "terminal"))
        screen.print(printable(f"To see the flips side by side: {command}"), soft_wrap=True)
    if fail_if_worse and is_worse is None:
        raise SetupError(
            "A may yet turn out worse than B. Finish and judge both runs, and compare them again."
        )
    if fail_if_worse and is_worse:
        raise Reported(_WORSE)


def iter_stats(runs: Runs, form: As = None, output: Output = None) -> None:
    read = find_runs(runs)
    groups = by_benchmark(rows_of(read))
    deliver([iterations_table(rows) for rows in groups.values()], form, output, read)


def _renaming(given: str, rows: list[str]) -> tuple[str, str]:
    """Splits `OLD=NEW`. A row's own name may hold `=`, so the longest name that fits is taken."""
    old = max((row for row in rows if given.startswith(f"{row}=")), key=len, default=given.rpartition("=")[0])
    if not old or not (new := given[len(old) + 1 :].strip()):
        raise SetupError(f"--name takes OLD=NEW, such as avg@1=Accuracy, and not {given!r}.")
    return old, new


def _numbers(listed: str) -> list[int]:
    try:
        return sorted({int(part) for part in listed.split(",")}) if listed else []
    except ValueError:
        raise SetupError(f"--k takes whole numbers, such as 4 or 2,4,8, and not {listed!r}.") from None


def _pair(listed: str) -> tuple[str, str] | None:
    if not listed:
        return None
    keys = [key.strip() for key in listed.split(",")]
    if len(keys) != 2 or keys[0] == keys[1]:
        raise SetupError(f"--pivot takes two different settings, such as lm,vlm, and not {listed!r}.")
    return keys[0], keys[1]

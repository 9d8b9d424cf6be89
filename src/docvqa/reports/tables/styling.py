"""A report as a paper wants it: chosen rows and columns under their display names, with the best in bold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from docvqa.core.errors import SetupError
from docvqa.reports.cells import ABSENT, Cell, Line, Table
from docvqa.reports.tables.rows import ReportRow, by_benchmark
from docvqa.util.strings import join_truncated

_LOWER_IS_BETTER = ("tokens", "cost", "paid", "seconds")
_NO_MERIT = {"questions", "trials", "95% interval", "failed", "errors", "difference", "its interval", "p"}
_WITHOUT_SCORES = ("usage", "misses", "missed", "crops", "answers")


@dataclass(frozen=True)
class Style:
    """How a report is set out for a paper. `names` gives display names to rows and columns."""

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    sort: str | None = None
    bold: bool = False
    caption: str | None = None
    label: str | None = None


def rows_called(rows: Sequence[ReportRow], name: str) -> list[ReportRow]:
    """Finds a row by its name in the report or by one of its runs, on each benchmark that has it."""

    def has_run(row: ReportRow) -> bool:
        return any(f"/{run.path.as_posix()}".endswith(f"/{name.strip('/')}") for run in row.group.runs)

    found = [row for row in rows if name in (row.name, row.own_name)] or list(filter(has_run, rows))
    if not found or len({row.group.benchmark for row in found}) < len(found):
        raise SetupError(f"{name!r} is not the name of one row. The rows are: {_listed(rows)}.")
    return found


def _listed(rows: Sequence[ReportRow]) -> str:
    return join_truncated([repr(one) for one in dict.fromkeys(row.own_name for row in rows)], 30)


def styled_rows(rows: Sequence[ReportRow], style: Style) -> list[ReportRow]:
    rows = [row for name in dict.fromkeys(style.rows) for row in rows_called(rows, name)] or rows
    rows = [replace(row, display_name=style.names.get(row.own_name)) for row in rows]
    if len({(row.group.benchmark, row.name) for row in rows}) < len(rows):
        raise SetupError("Two rows would have one name. Choose each once, and give each a name of its own.")
    return rows


def styled_tables(tables: Sequence[Table], rows: Sequence[ReportRow], style: Style) -> list[Table]:
    """Applies a style to tables. One that has none of the chosen columns keeps all of its own."""
    headings = list(dict.fromkeys(heading for table in tables for heading in table.headings))
    known = [*dict.fromkeys(map(_bare, headings))]
    wanted = [*style.columns, *filter(None, [style.sort])]
    wanted += [name for name in style.names if all(name != row.own_name for row in rows)]
    if unknown := [name for name in wanted if name not in (*known, *headings)]:
        raise SetupError(
            f"This report has no row or column {unknown[0]!r}. The columns are: {', '.join(known)}. "
            f"The rows are: {_listed(rows)}."
        )
    if (style.caption or style.label) and len(tables) > 1:
        names = ", ".join(table.name for table in tables)
        raise SetupError(f"A caption or label is for one table, and there are: {names}. Choose with --only.")
    if style.label and not re.fullmatch(r"[A-Za-z0-9:._/-]+", style.label):
        raise SetupError("A label takes letters, digits and any of : . _ / -, as in tab:main.")
    shown = styled_rows(rows, style)
    return [_styled(table, style, _doubts(table, shown) if style.bold else {}) for table in tables]


def _doubts(table: Table, rows: Sequence[ReportRow]) -> dict[str, str]:
    """The columns of scores in which no row can be called the best, each with the reason."""
    columns = set(table.headings[1:]) - _NO_MERIT - set(_LOWER_IS_BETTER)
    peers = by_benchmark(
        [row for row in rows if row.group.score and table.benchmark in (None, row.group.benchmark)]
    )
    if any(row.group.scoring_differences(own[0].group) for own in peers.values() for row in own[1:]):
        return dict.fromkeys(columns, "the rows are not scored alike")
    if any(
        row.group.standing.best.keys() != own[0].group.standing.best.keys()
        for own in peers.values()
        for row in own
    ):
        return dict.fromkeys(columns, "the rows cover different questions")
    groups = [row.group for own in peers.values() for row in own]
    if not any(group.standing.unsettled for group in groups):
        return {}
    *others, (lowest, _) = sorted(group.standing.reach(group.headline) for group in groups)
    has_averages = table.name == "scores" and not any(group.manifest.early_stop for group in groups)
    if has_averages and all(highest < lowest for _, highest in others):
        columns.discard("avg@1")
    return dict.fromkeys(columns, "finishing the runs could change which is best")


def _styled(table: Table, style: Style, doubts: Mapping[str, str]) -> Table:
    if not table.lines:
        return table
    first, *rest = table.headings
    lines, notes = list(table.lines), list(table.notes)
    if key := next((heading for heading in rest if style.sort in (heading, _bare(heading))), None):
        lines.sort(key=lambda line: -_merit(line, key))
    if style.bold and table.name not in _WITHOUT_SCORES:
        for heading in set(rest) - _NO_MERIT - doubts.keys():
            lines = _with_best_in_bold(lines, heading)
        notes += [f"Scores are not in bold where {reason}." for reason in set(doubts.values())]
    kept = [
        heading for name in style.columns for heading in rest if name in (heading, _bare(heading))
    ] or rest
    names = {h: style.names.get(h) or style.names.get(_bare(h)) or h for h in (first, *kept)}
    if len(set(names.values())) < len(names):
        raise SetupError("Two columns would have one name. Give each a name of its own.")
    lines = [
        replace(line, cells={names[h]: line.cells[h] for h in names if h in line.cells}) for line in lines
    ]
    return replace(table, lines=lines, notes=notes, caption=style.caption, label=style.label)


def _with_best_in_bold(lines: list[Line], heading: str) -> list[Line]:
    """Sets a column's best value in bold, and any other that is printed alike."""
    best = max(lines, key=lambda line: _merit(line, heading)).cells.get(heading, Cell(ABSENT)).shown
    if len(lines) < 2 or best in (ABSENT, "unscored"):
        return lines
    return [
        replace(line, cells={**line.cells, heading: replace(cell, bold=True)})
        if (cell := line.cells.get(heading)) and cell.shown.split()[0] == best.split()[0]
        else line
        for line in lines
    ]


def _merit(line: Line, heading: str) -> float:
    cell = line.cells.get(heading, Cell(ABSENT))
    value = next(iter(cell.data.values()), None)
    # A cost that lacks a model's price is only a lower bound.
    if not isinstance(value, int | float) or cell.shown.startswith("≥"):
        return float("-inf")
    return -value if heading in _LOWER_IS_BETTER else value


def _bare(heading: str) -> str:
    """Returns a heading without the number of questions that follows a slice's name."""
    return re.sub(r" \([\d,]+\)$", "", heading)

"""Tables whose every cell is a score: on parts of a benchmark, by two settings, or across benchmarks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.reports.cells import Cell, Line, Table, scored, share, text
from docvqa.reports.tables.rows import ReportRow, setting, settings, shown, written
from docvqa.reports.trials import QuestionKey, question_key

BUILT_IN = ("category", "task", "length")
_LENGTHS = {1: "1 page", 10: "2–10 pages", 30: "11–30 pages", 100: "31–100 pages"}
_LONGEST, _NONE = "over 100 pages", "(none)"
_ORDER = [*_LENGTHS.values(), _LONGEST]


def tags_of(rows: Sequence[ReportRow]) -> list[str]:
    return sorted(
        {
            tag
            for row in rows
            for result in row.group.results
            for tag in (*result.item.tags, *result.item.columns)
        }
    )


def slices_of(rows: Sequence[ReportRow], by: str) -> dict[str, set[QuestionKey]]:
    """The scored questions of each slice. A question with several values of a tag is in each of theirs."""
    results = [result for row in rows for result in row.group.results if result.score is not None]
    # An episode that ended in an error may not know the length, and must not fall out of its slice for that.
    pages = {question_key(r.item): r.outcome.page_count for r in results if r.outcome.page_count}
    slices: defaultdict[str, set[QuestionKey]] = defaultdict(set)
    for key, item in {question_key(result.item): result.item for result in results}.items():
        for value in _values(item, by, pages.get(key)) or [_NONE]:
            slices[value].add(key)
    order = sorted(slices, key=lambda v: (v == _NONE, _ORDER.index(v) if v in _ORDER else 0, v))
    return {value: slices[value] for value in order}


def _values(item: Item, by: str, pages: int | None) -> Sequence[str]:
    if by == "length":
        return [next((name for most, name in _LENGTHS.items() if pages <= most), _LONGEST)] if pages else []
    if by in BUILT_IN and (value := getattr(item, by)):
        return [value]
    return [item.columns[by]] if by in item.columns else item.tags.get(by, ())


def slice_table(rows: Sequence[ReportRow], by: str, slices: dict[str, set[QuestionKey]]) -> Table:
    lines = []
    for row in rows:
        cells = {}
        for value, keys in slices.items():
            score = row.group.standing.only(keys | _not_begun(row, by, value)).estimate(row.group.headline)
            cells[f"{value} ({len(keys):,})"] = scored(f"{by}={value}", score)
        lines.append(row.line(cells))
    benchmark = rows[0].group.benchmark
    title = f"By {'document length' if by == 'length' else by} on {benchmark}"
    return Table(by, title, lines, ["The number of questions is in brackets."], benchmark)


def _not_begun(row: ReportRow, by: str, value: str) -> set[QuestionKey]:
    """The questions of a slice that have no episode yet. Their length is not known, so it may be any."""
    standing = row.group.standing
    items = (standing.best[key][0].item for key in standing.unsettled - standing.now.keys())
    return {question_key(i) for i in items if by == "length" or value in (_values(i, by, None) or [_NONE])}


def check_axis(rows: Sequence[ReportRow], key: str) -> None:
    if not any(key in row.labels or setting(settings(row.group), key) is not None for row in rows):
        known = sorted({name for row in rows for name in (*row.labels, *row.parts)})
        raise SetupError(
            f"These runs have no setting {key!r} to pivot on. Choose from: {', '.join(known)}, "
            "or a key of `setup` in manifest.json, such as lm.temperature."
        )


def pivot_table(rows: Sequence[ReportRow], down: str, across: str) -> Table:
    """Tabulates scores by two settings. Rows that also differ in a third get lines of their own."""
    rests = [{k: v for k, v in row.parts.items() if not _under(k, down, across)} for row in rows]
    grid: defaultdict[str, dict[str, ReportRow]] = defaultdict(dict)
    for row, rest in zip(rows, rests, strict=True):
        further = {key: value for key, value in rest.items() if any(r.get(key) != value for r in rests)}
        name, heading = f"{_axis(row, down)} {written(further)}".strip(), _axis(row, across)
        grid[row.name if heading in grid[name] else name][heading] = row
    corner = f"{down} \\ {across}"
    lines = [_line(corner, text(down, name), cells, f"{across}=") for name, cells in grid.items()]
    benchmark = rows[0].group.benchmark
    return Table("pivot", f"{down} by {across} on {benchmark}", lines, benchmark=benchmark)


def _under(key: str, *axes: str) -> bool:
    return any(key == axis or key.startswith(f"{axis}.") for axis in axes)


def _axis(row: ReportRow, key: str) -> str:
    own = row.labels.get(key) or shown(setting(settings(row.group), key))
    details = {name: value for name, value in row.parts.items() if name.startswith(f"{key}.")}
    return f"{own} {written(details)}".strip()


def _line(corner: str, name: Cell, rows: Mapping[str, ReportRow], prefix: str = "") -> Line:
    cells = {heading: scored(prefix + heading, row.group.score) for heading, row in rows.items()}
    flags = [f"{flag} ({heading})" for heading, row in rows.items() for flag in row.flags]
    return Line({corner: name, **cells}, flags)


def benchmarks_table(rows: Sequence[ReportRow]) -> Table:
    """Tabulates scores across benchmarks, with a mean only for a configuration that has them all."""
    covered = list(dict.fromkeys(row.group.benchmark for row in rows if row.group.score))
    grid: defaultdict[str, dict[str, ReportRow]] = defaultdict(dict)
    for row in rows:
        if row.group.benchmark in covered:
            grid[row.name][row.group.benchmark] = row
    lines = []
    for name, own in grid.items():
        line = _line("configuration", text("configuration", name), own)
        scores = {benchmark: row.group.score.value for benchmark, row in own.items() if row.group.score}
        lacking = [benchmark for benchmark in covered if benchmark not in scores]
        cells = {h: line.cells.get(h, scored(h, None)) for h in ("configuration", *covered)}
        mean = share("mean", None if lacking else fmean(scores.values()))
        cells["mean"] = Cell(mean.shown, {**mean.data, "mean_covers": ", ".join(covered)})
        lines.append(Line(cells, [*line.flags, *(f"no mean without {name}" for name in lacking)]))
    return Table(
        "benchmarks", "Across benchmarks", lines, [f"The mean weighs equally: {', '.join(covered)}."]
    )

"""A table before it has a format. A cell holds both what a person reads and what a program does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from docvqa.reports.intervals import Difference, Estimate

Value = str | int | float | None
ABSENT = "-"
MARK = "†"


@dataclass(frozen=True)
class Cell:
    """One cell of a table: the text that is `shown`, and the `data` behind it.

    `data` is unrounded, with scores from 0 to 1. `prose` is set flush left, and may be wrapped.
    """

    shown: str
    data: Mapping[str, Value] = field(default_factory=dict)
    prose: bool = False
    bold: bool = False


@dataclass(frozen=True)
class Line:
    """One line of a table: its cells by their headings, of which the first names the line."""

    cells: Mapping[str, Cell]
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    lines: Sequence[Line]
    notes: Sequence[str] = ()
    benchmark: str | None = None
    caption: str | None = None
    label: str | None = None

    @property
    def headings(self) -> list[str]:
        return list(dict.fromkeys(heading for line in self.lines for heading in line.cells))

    def is_prose(self, heading: str) -> bool:
        return any(line.cells[heading].prose for line in self.lines if heading in line.cells)

    def grid(self, escaped: Callable[[str], str] = str, bold: str = "{}") -> list[list[str]]:
        """Returns the text of every cell, line by line. `bold` is the format of a cell that is bold."""
        headings, grid = self.headings, []
        for line in self.lines:
            name, *rest = (line.cells.get(heading, Cell(ABSENT)) for heading in headings)
            cells = [(bold if cell.bold else "{}").format(escaped(plain(cell.shown))) for cell in rest]
            mark = f" {MARK}" if line.flags else ""
            grid.append([escaped(plain(name.shown) + mark), *cells])
        return grid

    def footnotes(self) -> list[str]:
        flagged = [(next(iter(line.cells.values())).shown, line.flags) for line in self.lines if line.flags]
        flags = [f"{MARK} {name}: {'; '.join(flags)}." for name, flags in flagged]
        return [plain(note) for note in (*flags, *self.notes)]

    def records(self) -> list[dict[str, Value]]:
        return [
            {key: value for cell in line.cells.values() for key, value in cell.data.items()}
            | {"flags": "; ".join(line.flags)}
            for line in self.lines
        ]


def plain(words: str) -> str:
    """Returns the text as one line, with nothing that could drive a terminal or reorder its neighbours."""
    return "".join(c if c.isprintable() else "\ufffd" for c in " ".join(words.split()))


def text(key: str, words: str | None, width: int | None = None) -> Cell:
    cut = words if words is None or width is None or len(words) <= width else words[: width - 1] + "…"
    return Cell(ABSENT if cut is None else cut, {key: words}, prose=True)


def number(key: str, value: float | None, spec: str = ",") -> Cell:
    return Cell(ABSENT if value is None else format(value, spec), {key: value})


def points(score: float | None, sign: str = "") -> str:
    return ABSENT if score is None else f"{100 * score:{sign}z.1f}"


def dollars(cost: float | None, is_whole: bool = True) -> str:
    """Formats a cost, which is only a lower bound unless every model had a price."""
    return ABSENT if cost is None else f"{'' if is_whole else '≥'}${cost:,.4f}"


def share(key: str, score: float | None) -> Cell:
    return Cell(points(score), {key: score})


def scored(key: str, score: Estimate | None) -> Cell:
    """Makes a cell that shows a score, and has its interval in the data."""
    if score is None:
        return Cell(ABSENT, {key: None})
    bounds = {f"{key}:low": score.low, f"{key}:high": score.high, f"{key}:questions": score.questions}
    return Cell(points(score.value), {key: score.value, **bounds})


def interval(score: Estimate | None) -> Cell:
    low, high = (score.low, score.high) if score else (None, None)
    signed = isinstance(score, Difference)
    words = f"{points(low, '+')} to {points(high, '+')}" if signed else f"{points(low)}–{points(high)}"
    data = {"low": low, "high": high, "clusters": score.clusters if score else None}
    return Cell(ABSENT if low is None else words, data)


def p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def gap_cells(gap: Difference) -> dict[str, Cell]:
    return {
        "questions": number("questions", gap.questions),
        "difference": Cell(points(gap.value, "+"), {"difference": gap.value}),
        "95% interval": interval(gap),
        "p": Cell(p_value(gap.p_value), {"p_value": gap.p_value}),
    }

"""A table's columns: where they lie, which one a phrase is in, and what its header calls them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from docvqa.pages.phrases import Line, Phrase
from docvqa.pages.tables.rules import Rule, Rules, between
from docvqa.pages.tables.text import is_amount

# In line heights.
_FLUSH = 0.25
# What one more column under a heading is worth, against its being off centre by so many columns.
_GAIN = 0.3


@dataclass
class Column:
    x1: float
    x2: float

    @property
    def centre(self) -> float:
        return (self.x1 + self.x2) / 2

    def widen(self, other: "Column | Phrase") -> None:
        self.x1, self.x2 = min(self.x1, other.x1), max(self.x2, other.x2)


def met_by(phrase: Phrase, columns: Sequence[Column]) -> list[int]:
    x1, x2 = phrase.x1, phrase.x2
    return [n for n, column in enumerate(columns) if column.x1 < x2 and x1 < column.x2]


def column_of(phrase: Phrase, columns: Sequence[Column]) -> int:
    """Returns a phrase's column. Text that runs over several belongs to the first."""
    met = met_by(phrase, columns)
    if len(met) == 1 or (met and not phrase.is_figure and phrase.x1 < columns[met[0]].x2 - phrase.height):
        return met[0]
    return max(
        range(len(columns)), key=lambda n: min(phrase.x2, columns[n].x2) - max(phrase.x1, columns[n].x1)
    )


def columns_of(lines: Sequence[Line], rules: Rules, header: Sequence[Line] = ()) -> list[Column]:
    """Finds the stretches that phrases fill, with clear space between. The fullest lines decide first."""
    columns: list[Column] = []
    for line in sorted(lines, key=len, reverse=True):
        for phrase in line:
            met, margin = met_by(phrase, columns), phrase.height / 2
            if len(met) > 1 or (columns and between(rules.down, phrase.x1 + margin, phrase.x2 - margin)):
                continue
            if met:
                columns[met[0]].widen(phrase)
            else:
                columns.append(Column(phrase.x1, phrase.x2))
    columns.sort(key=lambda column: column.x1)
    number = 0
    while number < len(columns) - 1:
        if _are_one(number, columns, lines, rules, header):
            columns[number].widen(columns.pop(number + 1))
        else:
            number += 1
    return columns


def _are_one(
    number: int, columns: list[Column], lines: Sequence[Line], rules: Rules, header: Sequence[Line]
) -> bool:
    """Whether a stretch and the next are parts of one column, such as a label's indent or a centred dash."""
    left, right = columns[number : number + 2]
    if between(rules.down, left.x2 - 1, right.x1 + 1):
        return False
    apart = bridged = 0
    own: tuple[list[Phrase], list[Phrase]] = [], []
    for line in lines:
        first, second = (
            [one for one in line if one.x1 < side.x2 and side.x1 < one.x2] for side in (left, right)
        )
        if first and second and first[-1] is second[0]:
            bridged += not first[-1].is_figure
        else:
            apart += bool(first and second)
            own[0].extend(first)
            own[1].extend(second)
    if apart:
        is_ruled = len(rules.down) >= len(columns) / 2
        is_narrow = right.x1 - left.x2 < own[0][0].height
        return bridged + is_narrow > apart + (not bridged) or (
            is_ruled and 2 * apart < max(map(len, own)) and _named(number, columns, header) < 2
        )
    has_digits = (
        any(is_amount(one.text) and any(map(str.isdigit, one.text)) for one in side) for side in own
    )
    return _named(number, columns, header) < 2 and not all(has_digits)


def _named(number: int, columns: Sequence[Column], header: Sequence[Line]) -> int:
    """Counts the names that a header has for a stretch and the next."""
    start = columns[number - 1].x2 if number else columns[0].x1 - 1e6
    end = columns[number + 1].x2
    return max((sum(start < one.centre and one.x1 < end for one in line) for line in header), default=0)


def names_of(header: Sequence[Line], columns: list[Column], rules: Rules) -> list[list[Phrase]]:
    """Returns the phrases that name each column, from the top. A name over no cells adds a column."""
    if not header:
        return [[] for _ in columns]
    fullest = max(reversed(header), key=len)
    leaves = _leaves(fullest, columns, rules)
    wide = [Column(column.x1, column.x2) for column in columns]
    for phrase, span in leaves.items():
        if len(span) == 1:
            wide[span[0]].widen(phrase)
    names: list[list[Phrase]] = [[] for _ in columns]
    for number, line in enumerate(header):
        below = header[number + 1][0].middle if number + 1 < len(header) else line[0].y2 + line[0].height
        is_last = number + 1 == len(header)
        if line is fullest and is_last and all(len(span) == 1 for span in leaves.values()):
            spans = [leaves[phrase] for phrase in line]
        else:
            spans = _spans(line, wide, rules, below, leaves, header)
        for phrase, span in zip(line, spans, strict=True):
            for column in span:
                names[column].append(phrase)
    return names


def _leaves(line: Line, columns: list[Column], rules: Rules) -> dict[Phrase, list[int]]:
    """Finds the columns under a header's fullest line. A name may lie left of its figures."""
    placed: dict[Phrase, list[Column]] = {
        phrase: [columns[n] for n in met_by(phrase, columns)] for phrase in line
    }
    for phrase in line:
        if placed[phrase]:
            continue
        after = sum(column.x1 < phrase.x1 for column in columns)
        free = [
            column
            for column in columns[max(0, after - 1) : after + 1]
            if not any(column in own for own in placed.values())
            and not rules.divides(*sorted((column.centre, phrase.centre)), phrase.middle)  # type: ignore[call-arg]
        ]
        if not free:
            columns.insert(after, Column(phrase.x1, phrase.x2))
        is_before_labels = len(free) == 2 and after == 1
        nearest = min(free, key=lambda column: abs(column.centre - phrase.centre), default=None)
        placed[phrase] = [free[1] if is_before_labels else nearest or columns[after]]
    # A long name may reach over the edge of a column that has its own.
    alone = [own[0] for own in placed.values() if len(own) == 1]
    for phrase, own in placed.items():
        if len(own) > 1:
            placed[phrase] = [column for column in own if column not in alone] or own
    return {phrase: [columns.index(column) for column in own] for phrase, own in placed.items()}


def _spans(
    line: Line,
    columns: Sequence[Column],
    rules: Rules,
    below: float,
    leaves: dict[Phrase, list[int]],
    header: Sequence[Line],
) -> list[list[int]]:
    """Finds the columns that each phrase of a header's line stands over."""
    cores = [leaves.get(phrase) or met_by(phrase, columns) for phrase in line]
    is_grouping = _is_grouping(line, cores, leaves, header)
    spans: list[list[int]] = []
    for number, phrase in enumerate(line):
        first = spans[-1][-1] + 1 if spans else int(phrase.x1 > columns[0].x2)
        later = (core[0] for core in cores[number + 1 :] if core)
        free = range(
            min([first, *cores[number]]), max([next(later, len(columns)), *(n + 1 for n in cores[number])])
        )
        span = _ruled_span(phrase, line, columns, rules, below)
        if span is None and is_grouping:
            span = _centred_span(phrase, cores[number], columns, free)
        spans.append(span or cores[number] or [column_of(phrase, columns)])
    return spans


def _is_grouping(
    line: Line, cores: Sequence[list[int]], leaves: dict[Phrase, list[int]], header: Sequence[Line]
) -> bool:
    """Whether a line has headings over several columns, and not just the tops of names that are wrapped."""
    if any(len(core) != 1 for core in cores) or (
        len(line) == 1
        and line[0].text.startswith("(")
        and cores[0] != [0]
        and line[0] not in leaves
        and len(line[0].words) > 1
    ):
        return True
    under = {span[0]: phrase for phrase, span in leaves.items()}
    pairs = [(phrase, under.get(core[0])) for phrase, core in zip(line, cores, strict=True) if core[0]]
    pairs = [(phrase, leaf) for phrase, leaf in pairs if leaf and leaf.middle > phrase.y2]
    if not pairs:
        return False
    names = [leaf.text for leaf in leaves]
    repeats = all(leaf and names.count(leaf.text) > 1 for _, leaf in pairs)
    next_top = min(one.y1 for other in header for one in other if one.middle > line[0].y2)
    is_apart = next_top - line[0].y2 > 0.3 * line[0].height
    return (
        repeats or is_apart or any(leaf and phrase.misalignment(leaf) > 2 * _FLUSH for phrase, leaf in pairs)
    )


def _ruled_span(
    phrase: Phrase, line: Line, columns: Sequence[Column], rules: Rules, below: float
) -> list[int] | None:
    """Returns the columns between the rules beside a heading, or of a rule that it has to itself."""
    sides = [rule.at for rule in rules.down if rule.covers(phrase.middle)]
    candidates = [Rule(0, *ends) for ends in pairwise([-1e9, *sides, 1e9])] if sides else []
    under = between(rules.across, phrase.middle, below)
    candidates += [
        rule
        for rule in under
        if not rule.covers(columns[0].centre) and rule.end - rule.start > phrase.width + 4
    ]
    for rule in candidates:
        if [one for one in line if rule.covers(one.centre)] == [phrase]:
            span = [n for n, column in enumerate(columns) if rule.covers(column.centre)]
            if span and (span[0] or phrase.x1 < columns[0].x2 or len(span) == 1):
                return span
    return None


def _centred_span(phrase: Phrase, core: list[int], columns: Sequence[Column], free: range) -> list[int]:
    """Chooses the free columns that a heading is centred over, or that it begins or ends flush with."""
    if core == [0] or len(columns) < 2:
        return core
    pitch = mean(b.centre - a.centre for a, b in pairwise(columns[len(columns) > 2 :]))

    def cost(span: range) -> float:
        x1, x2 = columns[span[0]].x1, columns[span[-1]].x2
        is_flush = min(abs(phrase.x1 - x1), abs(phrase.x2 - x2)) < _FLUSH * phrase.height
        off_centre = abs(phrase.centre - (x1 + x2) / 2) / pitch
        return (min(off_centre, _GAIN / 2) if is_flush and not is_centred else off_centre) - _GAIN * len(span)

    is_centred = (
        bool(core)
        and abs(phrase.centre - (columns[core[0]].x1 + columns[core[-1]].x2) / 2) < _FLUSH * phrase.height / 2
    )
    spans = [range(a, b + 1) for a in free for b in free if a <= b and all(a <= n <= b for n in core)]
    return list(min(spans, key=cost, default=core))

"""A table's columns: where they lie, which one a phrase is in, and what its header calls them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean

from docvqa.pages.lines import Line
from docvqa.pages.phrases import Phrase
from docvqa.pages.tables.rules import Rule, Rules, between
from docvqa.pages.tables.text import YEAR, is_amount

# In line heights.
_FLUSH = 0.25
_LEADING = 0.35
# What one more column under a heading is worth, against its being off centre by so many columns.
_GAIN = 0.3
_SHIFTS = (0, 0.1, 0.2, 0.3, -0.1, -0.2, -0.3)


@dataclass
class Column:
    x1: float
    x2: float
    surplus: int = field(default=0, compare=False)
    """How many more of its phrases are figures than words."""

    @property
    def centre(self) -> float:
        return (self.x1 + self.x2) / 2

    def widen(self, other: "Column | Phrase") -> None:
        self.x1, self.x2 = min(self.x1, other.x1), max(self.x2, other.x2)


def met_by(phrase: Phrase, columns: Sequence[Column], margin: float = 0) -> list[int]:
    x1, x2 = phrase.x1 + margin, phrase.x2 - margin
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
            columns[met[0] if met else -1].surplus += 1 if phrase.is_figure else -1
    columns.sort(key=lambda column: column.x1)
    number = 0
    # Far more stretches than any line has phrases are scattered labels, and not worth examining.
    while number < len(columns) - 1 <= 4 * max(map(len, lines)):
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
    spans: dict[Phrase, list[int]] = {}

    def sure_span(phrase: Phrase, core: list[int], number: int) -> list[int] | None:
        """Returns a phrase's columns if rules or the phrase under it tell them."""
        line, lower = header[number], header[number + 1 :]
        met = ([one for one in other if one.meets(phrase.x1, phrase.x2)] for other in lower)
        under = next(filter(None, met), [])
        is_heading = number == 0 and under and _heads_a_series(under[0], line, fullest)
        if len(under) == 1 and _is_wrapped(phrase, under[0], rules) and not is_heading:
            return spans[under[0]]
        is_lowest = not under and len(core) == 1 and not any(core[0] in own for own in spans.values())
        below = lower[0][0].middle if lower else phrase.y2 + phrase.height
        ruled = _ruled_span(phrase, line, wide, rules, below)
        if is_lowest and not _is_a_note(phrase, line, leaves):
            # Its rule may take in a column without a name of its own, such as a share beside an amount.
            named = {n for own in (*leaves.values(), *spans.values()) for n in own}
            return ruled if ruled and core[0] in ruled and named & {*ruled} == {*core} else core
        return ruled or (core if line is fullest and len(core) == 1 else None)

    for number, line in reversed(list(enumerate(header))):
        cores = [leaves.get(phrase) or met_by(phrase, wide) for phrase in line]
        known = [sure_span(phrase, core, number) for phrase, core in zip(line, cores, strict=True)]
        spans.update(zip(line, _spans(line, cores, known, wide), strict=True))
    return [[phrase for line in header for phrase in line if n in spans[phrase]] for n in range(len(columns))]


def _is_a_note(phrase: Phrase, line: Line, leaves: dict[Phrase, list[int]]) -> bool:
    """Whether a phrase is one such as "(in millions)", which stands under all the names."""
    if len(line) > 1 or phrase in leaves or not phrase.text.startswith("(") or " " not in phrase.text:
        return False
    return all(abs(phrase.x2 - name.x2) > _FLUSH * phrase.height for name in leaves)


def _is_wrapped(phrase: Phrase, under: Phrase, rules: Rules) -> bool:
    """Whether two phrases are lines of one name."""
    is_close = under.y1 - phrase.y2 < _LEADING * phrase.height and not any(
        rule.covers(under.centre) for rule in between(rules.across, phrase.middle, under.middle)
    )
    return is_close and phrase.misalignment(under) < 2 * _FLUSH


def _heads_a_series(name: Phrase, line: Line, names: Line) -> bool:
    """Whether a name comes again, or is one of several years, and so needs a heading over it."""
    alike = [
        one for one in names if one.text == name.text or (YEAR.search(one.text) and YEAR.search(name.text))
    ]
    is_repeated = sum(one.text == name.text for one in alike) > 1 and len(line) < len(names) - 1
    return len({one.text for one in line}) == len(line) and (is_repeated or len(alike) > len(line))


def _leaves(line: Line, columns: list[Column], rules: Rules) -> dict[Phrase, list[int]]:
    """Finds the columns under a header's fullest line. A name may lie left of its figures."""
    placed: dict[Phrase, list[Column]] = {
        phrase: [columns[n] for n in met_by(phrase, columns, phrase.height / 2)] for phrase in line
    }
    # With a name for each column, or for each but the labels', the order decides.
    if (skipped := len(columns) - len(line)) in (0, 1) and not (skipped and rules.down):
        pairs = list(zip(line, columns[skipped:], strict=True))
        # A first name may reach over the end of a long label.
        if skipped and line[0].x1 > columns[0].centre and placed[line[0]] == columns[:1]:
            pairs = pairs[1:]
        if all(column in placed[phrase] or not placed[phrase] for phrase, column in pairs):
            return {phrase: [number] for number, phrase in enumerate(line, skipped)}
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
    line: Line, cores: Sequence[list[int]], known: Sequence[list[int] | None], columns: Sequence[Column]
) -> list[list[int]]:
    """Finds the columns that each phrase of a line stands over. It surely meets its `cores`."""
    cores = [own or core for own, core in zip(known, cores, strict=True)]

    def spans_at(shift: float) -> tuple[float, list[list[int]]]:
        total, spans = abs(shift), list[list[int]]()
        for number, (phrase, core) in enumerate(zip(line, cores, strict=True)):
            first = spans[-1][-1] + 1 if spans else int(phrase.x1 > columns[0].x2)
            stop = next((later[0] for later in cores[number + 1 :] if later), len(columns))
            free = range(min([first, *core]), max([stop, *(n + 1 for n in core)]))
            cost, span = (0, core) if known[number] else _centred_span(phrase, core, columns, free, shift)
            total += cost
            spans.append(span or [column_of(phrase, columns)])
        return total, spans

    # Headings are centred over cells, in which the figures may all lie to one side.
    return min(map(spans_at, _SHIFTS if known.count(None) > 1 else [0]))[1]


def _ruled_span(
    phrase: Phrase, line: Line, columns: Sequence[Column], rules: Rules, below: float
) -> list[int] | None:
    """Returns the columns between the rules beside a heading, or of a rule that it has to itself."""
    sides = [rule.at for rule in rules.down if rule.covers(phrase.middle)]
    candidates = [Rule(0, *ends) for ends in pairwise([-1e9, *sides, 1e9])]
    candidates = candidates if sides and len(rules.down) >= len(columns) - 1 else []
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


def _centred_span(
    phrase: Phrase, core: list[int], columns: Sequence[Column], free: range, shift: float
) -> tuple[float, list[int]]:
    """Chooses the free columns that a heading is centred over, or is flush with, with their misfit."""
    if core == [0] or len(columns) < 2:
        return 0, core
    pitch = mean(b.centre - a.centre for a, b in pairwise(columns[len(columns) > 2 :]))

    def offset(first: int, last: int) -> float:
        return phrase.centre - (columns[first].x1 + columns[last].x2) / 2

    def cost(first: int, last: int) -> float:
        off_centre = abs(offset(first, last) / pitch + shift)
        edge = min(abs(phrase.x1 - columns[first].x1), abs(phrase.x2 - columns[last].x2))
        if edge < _FLUSH * phrase.height and not is_centred:
            off_centre = min(off_centre, _GAIN / 2)
        return off_centre - _GAIN * (last - first + 1)

    is_centred = bool(core) and abs(offset(core[0], core[-1])) < phrase.height * (
        0.125 if len(core) == 1 else 0.75
    )
    spans = [(a, b) for a in free for b in free if a <= b and all(a <= n <= b for n in core)]
    return min(((cost(a, b), list(range(a, b + 1))) for a, b in spans), default=(0, core))

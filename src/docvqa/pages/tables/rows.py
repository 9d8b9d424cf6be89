"""A table's rows: which of its lines belong together, because a cell is wrapped or set at another height."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from docvqa.pages.phrases import Phrase
from docvqa.pages.tables.columns import Column
from docvqa.pages.tables.rules import Rules, between
from docvqa.pages.tables.text import is_amount

Cells = dict[int, Phrase]
"""A line's phrases, by column."""

# In line heights.
_TIGHTER = 0.13
_OVERLAPPING = 0.8
_WIDEST_LEADING = 1.75
_LONG_LABEL = 12
# What each sign counts towards two lines being one row: their spacing, their words and their lengths.
_CERTAIN, _TIGHT, _LOOSE = 10, 3, -2
_RUNS_ON, _NEW_LABEL, _NEW_ROW, _PARTIAL = 2.5, -1, -4, 1
_HAD_ROOM, _FULL_LABEL = -2.4, 1.5
_UNFINISHED = re.compile(r"(?:[,/&-]|\b(?:and|or|of|the|to|for|in|on|from|by|with|at|a)|\([^)]*)$")


def rows_of(lines: Sequence[Cells], columns: Sequence[Column], rules: Rules, is_framed: bool) -> list[range]:
    """Groups lines into rows. The likeliest neighbours join first, unless two figures would share a cell."""
    evidence = _Evidence(lines, columns, rules, is_framed)
    scores = [evidence.score(number) for number in range(len(lines) - 1)]
    row_of = [range(number, number + 1) for number in range(len(lines))]
    for number in sorted((n for n, score in enumerate(scores) if score > 0), key=lambda n: -scores[n]):
        upper, lower = row_of[number], row_of[number + 1]
        above = set().union(*(evidence.filled[n] for n in upper))
        if all(above.isdisjoint(evidence.figures[n]) for n in lower):
            row = range(upper.start, lower.stop)
            row_of[row.start : row.stop] = [row] * len(row)
    return list(dict.fromkeys(row_of))


def _middle(line: Cells) -> float:
    return sum(phrase.middle for phrase in line.values()) / len(line)


def _is_lower_case(phrase: Phrase) -> bool:
    return phrase.text.lstrip("(")[:1].islower()


class _Evidence:
    """What speaks for and against a line and the next being in one row."""

    def __init__(
        self, lines: Sequence[Cells], columns: Sequence[Column], rules: Rules, is_framed: bool
    ) -> None:
        self._lines, self._columns, self._is_framed = lines, columns, is_framed
        self._height = median(phrase.height for line in lines for phrase in line.values())
        by_column = [[line[n] for line in lines if n in line] for n in range(len(columns))]
        numeric = {n for n, own in enumerate(by_column) if 2 * sum(one.is_figure for one in own) > len(own)}
        self.figures = [{n for n in numeric if n in line and line[n].is_figure} for line in lines]
        self._has_figures = bool(numeric)
        first = next((n for n, own in enumerate(self.figures) if own), 0)
        self.filled = [
            line.keys() & numeric if n < first else self.figures[n] for n, line in enumerate(lines)
        ]
        """The columns of figures in which each line has one, or has the name that stands over them."""
        # A small letter says nothing in a column of identifiers.
        self._sentences = {
            n
            for n, own in enumerate(by_column)
            if 4 * sum(not _is_lower_case(one) for one in own[1:]) >= len(own) - 1
            and any(" " in one.text for one in own)
        }
        middles = list(map(_middle, lines))
        self._pitches = [(b - a) / self._height for a, b in pairwise(middles)]
        self._ruled = [
            _is_ruled(line, a, b, rules) for line, (a, b) in zip(lines, pairwise(middles), strict=False)
        ]
        self._is_ruled_by_row = self._has_a_rule_for_each_row()
        self._row_pitch, self._is_pitch_known = self._usual_row_pitch()
        tight = [pitch for pitch in self._stacked_pitches() if pitch < self._row_pitch - _TIGHTER]
        self._leading = median(tight) if tight else None

    def score(self, number: int) -> float:
        """Is positive if line `number` and the next are more likely one row than two."""
        lower, pitch = self._lines[number + 1], self._pitches[number]
        if self._ruled[number]:
            return -1
        if self._is_interleaved(number):
            return _CERTAIN - pitch
        if not self._is_framed and self._is_at_a_subheading(number):
            return -1
        if self._is_ruled_by_row:
            return 1 / (1 + abs(pitch))
        if pitch > _WIDEST_LEADING or (
            self._is_interleaved(number + 1) and not any(map(_is_lower_case, lower.values()))
        ):
            return -1
        # Of two pairs that are otherwise alike, the closer wins.
        return sum(self._signs(number)) - pitch / 100

    def _signs(self, number: int) -> Iterator[float]:
        upper, lower = self._lines[number], self._lines[number + 1]
        shared, is_tight = upper.keys() & lower.keys(), self._pitches[number] < self._row_pitch - _TIGHTER
        yield _TIGHT if is_tight else _LOOSE if self._leading else 0
        sentences = shared & self._sentences
        if any(_is_lower_case(lower[n]) or (number and _UNFINISHED.search(upper[n].text)) for n in sentences):
            yield _RUNS_ON
        elif 0 in shared:
            is_whole = self._begins_a_row(number + 1) and len(upper) > 1
            yield _NEW_ROW if is_whole and not (is_tight and self._is_pitch_known) else _NEW_LABEL
        if 0 not in lower and not self.figures[number + 1] and len(lower) < max(2, len(self._columns) - 1):
            yield _PARTIAL
        if shared and not any(self._is_full(upper[n], lower[n], n) for n in shared):
            yield _HAD_ROOM
        elif upper.keys() == shared == {0} and upper[0].width > _LONG_LABEL * self._height:
            yield _FULL_LABEL

    def _is_at_a_subheading(self, number: int) -> bool:
        """Whether a line or the next is a label that heads the rows under it."""
        upper, lower = self._lines[number], self._lines[number + 1]
        if upper.keys() == {0}:
            is_above_one = (
                0 in lower and lower[0].text.endswith(":") and not self._is_full(upper[0], lower[0], 0)
            )
            return upper[0].text.endswith(":") or is_above_one
        is_header = bool(self.filled[number]) and not any(is_amount(one.text) for one in upper.values())
        return is_header and lower.keys() == {0} and not _is_lower_case(lower[0])

    def _is_interleaved(self, number: int) -> bool:
        """Whether a line and the next overlap, as the cells of a row do that are centred on its height."""
        if number >= len(self._pitches) or self._pitches[number] >= _OVERLAPPING * min(
            1, self._row_pitch or 1
        ):
            return False
        return self._lines[number].keys().isdisjoint(self._lines[number + 1])

    def _is_full(self, phrase: Phrase, following: Phrase, column: int) -> bool:
        """Whether the next line's first word would not have fitted on this one."""
        word = following.width * (len(following.text.split()[0]) + 1) / len(following.text)
        own = self._columns[column]
        indent = phrase.x1 - own.x1 if column == 0 else 0
        return indent + phrase.width + word > own.x2 - own.x1 - self._height / 2

    def _begins_a_row(self, number: int) -> bool:
        line = self._lines[number]
        if self._has_figures:
            return bool(self.figures[number])
        return (
            0 in line
            and len(line) > 1
            and not any(_is_lower_case(line[n]) for n in line.keys() & self._sentences)
        )

    def _has_a_rule_for_each_row(self) -> bool:
        cuts = [0, *(number + 1 for number, is_ruled in enumerate(self._ruled) if is_ruled), len(self._lines)]
        bands = [range(a, b) for a, b in pairwise(cuts)]
        # In a frame, several lines of one row of text may each begin with a capital.
        most = 3 if self._is_framed and len(bands) > 3 and not self._has_figures else 1
        crowded = [band for band in bands[1:] if sum(map(self._begins_a_row, band)) > most]
        return (
            len(bands) > 2
            and 4 * len(crowded) <= len(bands)
            and 2 * sum(map(len, crowded)) < len(self._lines)
        )

    def _stacked_pitches(self) -> list[float]:
        pairs = zip(self._pitches, pairwise(self._lines), strict=True)
        return [pitch for pitch, (upper, lower) in pairs if upper.keys() & lower.keys()]

    def _usual_row_pitch(self) -> tuple[float, bool]:
        """Returns the distance from a row's last line to the next row's first, and if it is certain."""
        certain = [pitch for n, pitch in enumerate(self._pitches) if self.figures[n] & self.figures[n + 1]]
        ruled = [pitch for pitch, is_ruled in zip(self._pitches, self._ruled, strict=True) if is_ruled]
        starts = sum(map(self._begins_a_row, range(len(self._lines))))
        if known := sorted(certain + ruled * (len(ruled) > max(2, starts / 2))):
            return known[len(known) // 4], True
        if not (pitches := sorted(self._stacked_pitches())):
            return 0, False
        wider = [pitch for pitch in pitches if pitch > pitches[len(pitches) // 8] + _TIGHTER]
        return (wider[len(wider) // 4] if len(wider) >= max(2, len(pitches) / 8) else pitches[0]), False


def _is_ruled(upper: Cells, top: float, bottom: float, rules: Rules) -> bool:
    """Whether a rule or the edge of a shade lies between two lines. A word's underline is neither."""
    return any(
        not any(
            phrase.x1 - 2 < rule.start and rule.end < phrase.x2 + phrase.height / 2
            for phrase in upper.values()
        )
        for rule in (*between(rules.across, top, bottom), *between(rules.edges, top, bottom))
    )

"""The straight lines of a page, and the frames of tables that they form."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from docvqa.core.geometry import Box

# In page pixels.
_SAME = 2.5
_TOUCHING = 4
# LaTeX breaks an upright rule for each rule across.
_BREAK = 14
_MOST_RULES = 400


class Rule(NamedTuple):
    """A line at the height or the distance from the left `at`, which runs from `start` to `end`."""

    at: float
    start: float
    end: float

    def covers(self, place: float) -> bool:
        return self.start <= place <= self.end


@dataclass(frozen=True)
class Rules:
    """Each list is ordered by `at`. `edges` are the tops and bottoms of shaded areas."""

    across: Sequence[Rule] = ()
    down: Sequence[Rule] = ()
    edges: Sequence[Rule] = ()

    @classmethod
    def of(cls, lines: Iterable[Sequence[float]], edges: Iterable[Sequence[float]] = ()) -> "Rules":
        across, down = [], []
        for x1, y1, x2, y2 in lines:
            if x2 - x1 >= y2 - y1:
                across.append(Rule((y1 + y2) / 2, x1, x2))
            else:
                down.append(Rule((x1 + x2) / 2, y1, y2))
        return cls(
            _merged(across),
            _merged(down, _BREAK),
            _merged([Rule(y, x1, x2) for x1, y, x2, _ in edges if x2 > x1]),
        )

    def mapped(self, moved: Callable[[Box], Box]) -> "Rules":
        lines = [Box(start, at, end, at) for at, start, end in self.across]
        lines += [Box(at, start, at, end) for at, start, end in self.down]
        return Rules.of(map(moved, lines), (moved(Box(start, at, end, at)) for at, start, end in self.edges))

    def within(self, box: Box) -> "Rules":
        def kept(rules: Sequence[Rule], low: float, high: float, start: float, end: float) -> list[Rule]:
            return [rule for rule in between(rules, low, high) if rule.start < end and start < rule.end]

        x1, y1, x2, y2 = box
        return Rules(
            kept(self.across, y1, y2, x1, x2),
            kept(self.down, x1, x2, y1, y2),
            kept(self.edges, y1, y2, x1, x2),
        )

    def divides(self, x1: float, x2: float, y: float) -> bool:
        """Whether a rule runs down between two places at one height."""
        first = bisect_left(self._places, x1 - 1)
        if first == len(self._places) or self._places[first] > x2 + 1:
            return False
        return any(rule.covers(y) for rule in between(self.down, x1 - 1, x2 + 1))

    @cached_property
    def _places(self) -> list[float]:
        return [rule.at for rule in self.down]


def between(rules: Sequence[Rule], low: float, high: float) -> Sequence[Rule]:
    return rules[bisect_left(rules, (low,)) : bisect_right(rules, (high,))]


def _merged(rules: list[Rule], gap: float = _SAME) -> list[Rule]:
    """Joins the pieces of a line, which most programs draw cell by cell."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if not levels or rule.at - levels[-1][0].at > _SAME:
            levels.append([])
        levels[-1].append(rule)
    merged: list[Rule] = []
    for level in levels:
        own: list[Rule] = []
        for rule in sorted(level, key=lambda rule: rule.start):
            if not own or rule.start > own[-1].end + gap:
                own.append(rule)
            elif rule.end > own[-1].end:
                own[-1] = Rule(own[-1].at, own[-1].start, rule.end)
        merged += own
    return sorted(rule for rule in merged if rule.end - rule.start > 2 * _TOUCHING)


def frames(rules: Rules) -> Iterator[Box]:
    """Finds the areas that rules divide into rows and columns. Where the columns change, another begins."""
    if not rules.down or max(len(rules.across), len(rules.down)) > _MOST_RULES:
        return
    for across, down in _connected(rules):
        if _is_a_box(across, down):
            continue
        left, right = min(rule.start for rule in across), max(rule.end for rule in across)
        inner = [rule for rule in down if left + _TOUCHING < rule.at < right - _TOUCHING]
        ends = [min(rule.start for rule in down), max(rule.end for rule in down)]
        bands = [
            (a, b)
            for a, b in pairwise(sorted([*ends, *(rule.at for rule in across)]))
            if b - a > 2 * _TOUCHING
        ]
        held: list[tuple[float, float]] = []
        columns: list[float] = []
        for top, bottom in bands:
            if not (own := [rule.at for rule in inner if rule.covers((top + bottom) / 2)]):
                continue
            # One undivided band between two others is a subheading, unless it is tall enough for a paragraph.
            is_far = (
                held and top - held[-1][1] > 1.5 * min(b - a for a, b in [*held, (top, bottom)]) + _TOUCHING
            )
            if is_far or not (_are_among(own, columns) or _are_among(columns, own)):
                yield from [Box(left, held[0][0], right, held[-1][1])] if len(held) > 1 else []
                held, columns = [], []
            held.append((top, bottom))
            columns = max(columns, own, key=len)
        yield from [Box(left, held[0][0], right, held[-1][1])] if len(held) > 1 else []


def _is_a_box(across: set[Rule], down: Sequence[Rule]) -> bool:
    """Whether the upright rules only box in some cells, as is done to stress a column of an open table."""
    if len(down) != 2:
        return False
    sides = [rule.at for rule in down]
    return any(_are_among(sides, (rule.start, rule.end)) for rule in across)


def _are_among(places: Sequence[float], others: Sequence[float]) -> bool:
    return all(any(abs(place - other) <= _TOUCHING for other in others) for place in places)


def _connected(rules: Rules) -> list[tuple[set[Rule], list[Rule]]]:
    """Groups the rules that cross or touch."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for rule in rules.down:
        level = between(rules.across, rule.start - _BREAK / 2, rule.end + _BREAK / 2)
        across = {one for one in level if one.start - _TOUCHING <= rule.at <= one.end + _TOUCHING}
        if not across:
            continue
        met = [group for group in groups if not across.isdisjoint(group[0])]
        groups = [group for group in groups if across.isdisjoint(group[0])]
        groups.append(
            (across.union(*(own for own, _ in met)), [rule, *(one for _, own in met for one in own)])
        )
    return groups

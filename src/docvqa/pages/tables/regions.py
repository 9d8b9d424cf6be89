"""Finds a page's tables: within frames of rules, and wherever level phrases form columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

from docvqa.core.geometry import Box
from docvqa.pages.captions import CAPTION
from docvqa.pages.lines import Line
from docvqa.pages.list_items import LIST_MARKER
from docvqa.pages.phrases import Phrase, around
from docvqa.pages.tables.grid import Grid, grid_of
from docvqa.pages.tables.rules import Rules, between, frames
from docvqa.pages.tables.text import YEAR, is_amount

# In line heights. Figures are set more loosely than words.
_ROW_GAP, _FIGURE_ROW_GAP = 1.8, 3.2
_HEADER_GAP, _HEADER_REACH = 1.3, 4.5
_LARGER = 1.3
_MOST_LINES_BETWEEN = 30
_RECENT_ROWS = 4
_MOST_OPEN = 8
_FOOTNOTE = re.compile(r"(?:\(\w\)|[*†‡]+) |(?:Notes?|Sources?):")


def framed_tables(phrases: list[Phrase], rules: Rules) -> tuple[list[Grid], list[Phrase]]:
    """Returns the tables that rules frame, and the phrases that are left."""
    grids = []
    for frame in frames(rules):
        inside = [phrase for phrase in phrases if _is_in(phrase, frame)]
        crossed = sum(
            rules.divides(one.x1 + one.height / 2, one.x2 - one.height / 2, one.middle) for one in inside
        )
        if len(inside) > max(3, 5 * crossed) and (grid := grid_of(inside, rules, frame)):
            grids.append(grid)
            phrases = [phrase for phrase in phrases if phrase not in grid.phrases]
    return grids, phrases


def open_tables(lines: Sequence[Line], rules: Rules) -> tuple[list[Grid], set[Phrase]]:
    """Returns the tables that white space shows, and their phrases. Prose must have been marked."""
    regions: list[_Region] = []
    for number, line in enumerate(lines):
        for group in level_groups(line):
            row = [part for phrase in group for part in phrase.parts or [phrase]]
            row = row[1:] if _leads_in(row) else row
            if len(row) < 2 or (_is_listed(row) and not _goes_on_a_list(regions, number)):
                continue
            recent = (
                one for one in regions[: -_MOST_OPEN - 1 : -1] if 0 < number - one.last <= _MOST_LINES_BETWEEN
            )
            if not any(region.takes(row, number, lines, rules) for region in recent):
                regions.append(_Region([row], number, number, list(row)))
    grids: list[Grid] = []
    taken: set[Phrase] = set()
    tabled = {phrase for region in regions if len(region.rows) > 1 for phrase in region.phrases}
    # From the bottom up, so that a heading between two tables goes to the one under it.
    for region in reversed(regions):
        if len(region.rows) < 2 and not any(map(_is_amount, region.rows[0][1:])):
            continue
        tabled.difference_update(region.phrases)
        found = [*region.above(lines, tabled, rules), *region.inside(lines), *region.below(lines, tabled)]
        found = [phrase for phrase in found if phrase not in taken]
        if found and (grid := grid_of(found, rules)):
            grids.append(grid)
            taken |= grid.phrases
            tabled |= grid.phrases
    return grids, taken


def level_groups(line: Line) -> Iterator[Line]:
    """Yields the stretches of a line between its prose."""
    return (list(group) for is_prose, group in groupby(line, lambda phrase: phrase.is_prose) if not is_prose)


def _is_listed(row: Line) -> bool:
    """Whether a line is an item of a list, or a footnote."""
    return len(row) == 2 and bool(LIST_MARKER.fullmatch(row[0].text)) and not row[1].is_figure


def _goes_on_a_list(regions: Sequence["_Region"], number: int) -> bool:
    """Whether a numbered item lies just under a header, or under rows that are numbered too."""
    if not regions or number - regions[-1].last > _RECENT_ROWS:
        return False
    return len(regions[-1].rows) == 1 or bool(LIST_MARKER.fullmatch(regions[-1].rows[-1][0].text))


def _begins_a_label(phrase: Phrase, label: Phrase, top: float) -> bool:
    """Whether a line is the top of the label under it, and not the end of a paragraph."""
    is_close = label.y1 - phrase.y2 < 0.35 * phrase.height and phrase.misalignment(label) < 1
    is_flush = phrase.y2 > top and phrase.width < 8 * phrase.height
    return (is_close or is_flush) and not phrase.text.endswith((".", ":")) and not phrase.text[0].islower()


def _leads_in(row: Line) -> bool:
    """Whether a line begins with the sentence that introduces a table, level with the top of its header."""
    return row[0].text.endswith(":") and row[0].text.count(" ") > 6 and not any(map(_is_amount, row))


def _is_in(phrase: Phrase, box: Box) -> bool:
    return box.y1 < phrase.middle < box.y2 and box.x1 < phrase.centre < box.x2


def _is_amount(phrase: Phrase) -> bool:
    return is_amount(phrase.text)


def _parts(phrases: Sequence[Phrase]) -> list[Phrase]:
    return [part for phrase in phrases for part in phrase.parts or [phrase]]


@dataclass(eq=False)
class _Region:
    """What may be a table. `rows` are its lines of several phrases, from line `first` to `last`."""

    rows: list[Line]
    first: int
    last: int
    phrases: list[Phrase]
    box: Box = field(init=False)
    amounts: list[Phrase] = field(init=False)
    """Those of its last row that has any."""

    def __post_init__(self) -> None:
        self.box, self.amounts = around(self.phrases), list(filter(_is_amount, self.rows[0][1:]))

    def takes(self, row: Line, number: int, lines: Sequence[Line], rules: Rules) -> bool:
        """Adds a row and the lines above it, if the table goes on with them."""
        own = around(row)
        if own.x2 < self.box.x1 or self.box.x2 < own.x1:
            return False
        box, height = self.box.union(own), median(phrase.height for phrase in self.rows[-1] + row)
        skipped = [one for line in lines[self.last + 1 : number] for one in line if one.meets(box.x1, box.x2)]
        if any(self._is_ended_by(phrase, row, height) for phrase in skipped):
            return False
        bottom, gap = self.box.y2, 0.0
        for phrase in [*skipped, row[0]]:
            bottom, gap = max(bottom, phrase.y2), max(gap, (phrase.y1 - bottom) / height)
        amounts = list(filter(_is_amount, row[1:]))
        is_ruled = any(
            rule.end - rule.start > 0.9 * box.width for rule in between(rules.across, self.box.y2, own.y1)
        )
        is_loose = is_ruled or len(amounts) > 1 or (amounts and self.amounts)
        if gap > (_FIGURE_ROW_GAP if is_loose else _ROW_GAP):
            return False
        if not self._has_columns_of(row, gap) or (not amounts and self._begins_another(row, gap)):
            return False
        self.rows.append(row)
        self.phrases += row
        self.last, self.box, self.amounts = number, box, amounts or self.amounts
        return True

    def _is_ended_by(self, phrase: Phrase, row: Line, height: float) -> bool:
        if phrase.height > _LARGER * height or CAPTION.match(phrase.text):
            return True
        fullest = max(row, *self.rows[-_RECENT_ROWS:], key=len)
        met = sum(one.meets(phrase.x1, phrase.x2) for one in fullest)
        if phrase.is_prose:
            return phrase.x2 > fullest[1].x1 or phrase.x1 < self.box.x1 - 2 * height
        return met > 1 and not phrase.parts and phrase.x1 < fullest[0].x2 and phrase.text.count(" ") > 5

    def _has_columns_of(self, row: Line, gap: float) -> bool:
        recent = [one for earlier in self.rows[-_RECENT_ROWS:] for one in earlier]
        under = sum(any(one.meets(phrase.x1, phrase.x2) for one in recent) for phrase in row)
        # A header's names need not lie over their cells.
        is_after_header = not self.amounts and len(self.rows) <= _RECENT_ROWS
        return under >= max(2, len(row) / 2) or is_after_header or (under > 0 and gap <= _HEADER_GAP / 2)

    def _begins_another(self, row: Line, gap: float) -> bool:
        """Whether a row without amounts has names where the rows above have amounts."""
        names = [one for one in row if any(one.meets(amount.x1, amount.x2) for amount in self.amounts)]
        if not names or len(self.rows) < 2:
            return False
        return gap > max(0.9, self._row_gap() + 0.4) or (
            len(names) > 1 and (names == row or all(YEAR.search(one.text) for one in names))
        )

    def inside(self, lines: Sequence[Line]) -> list[Phrase]:
        level = (
            phrase for line in lines[self.first : self.last + 1] for phrase in line if not phrase.is_prose
        )
        return _parts([phrase for phrase in level if phrase.meets(self.box.x1, self.box.x2)])

    def above(self, lines: Sequence[Line], taken: set[Phrase], rules: Rules) -> list[Phrase]:
        """Returns the lines of the header that have only one phrase, and the first lines of wrapped cells."""
        x1, edge, x2, _ = self.box
        height, labels_end, second = self._measures()
        gap = height * max(_HEADER_GAP, self._row_gap() + 0.2)
        # Subheadings and a wrapped label may lie between the header and the first amounts.
        is_headed = not any(map(_is_amount, self.rows[0][1:]))
        found: list[Phrase] = []
        label, top = self.rows[0][0], edge
        for phrase in (one for line in reversed(lines[: self.first]) for one in line if one.meets(x1, x2)):
            if edge - phrase.y2 > gap or top - phrase.y2 > gap + (not is_headed) * _HEADER_REACH * height:
                break
            may_adjoin = self._may_adjoin(phrase, height, taken)
            if phrase.x1 >= labels_end:
                if (
                    not may_adjoin
                    or self._is_title(phrase, top, rules)
                    or (_is_amount(phrase) and phrase.y2 < edge)
                ):
                    break
                top, is_headed = phrase.y1, True
            elif (
                may_adjoin
                and _parts([phrase])[0].x2 <= second
                and (not is_headed or _begins_a_label(phrase, label, top))
            ):
                label = phrase
            elif phrase.y2 < top:
                break
            else:
                continue
            found += _parts([phrase])
            edge = min(edge, phrase.y1)
        return found

    def _is_title(self, phrase: Phrase, top: float, rules: Rules) -> bool:
        """Whether a phrase is centred over the whole table, with no rule to tie it to some columns."""
        if top - phrase.y2 < 0.35 * phrase.height and any(
            abs(phrase.width - one.width) < 2 * one.height and phrase.misalignment(one) < 0.3
            for one in self.rows[0]
        ):
            return False
        under = between(rules.across, phrase.middle, top)
        if any(rule.start > self.rows[-1][0].x2 and rule.covers(phrase.centre) for rule in under):
            return False
        return (
            abs(phrase.centre - self.box.centre[0]) < 0.6 * phrase.height and phrase.width > 4 * phrase.height
        )

    def below(self, lines: Sequence[Line], taken: set[Phrase]) -> list[Phrase]:
        """Returns the lines that may finish the last row's cells, or be a total without a label."""
        x1, _, x2, edge = self.box
        height, fullest = self._measures()[0], max(self.rows, key=len)
        found: list[Phrase] = []
        for line in lines[self.last + 1 :]:
            for phrase in (one for one in line if one.meets(x1, x2)):
                is_too_wide = any(
                    sum(one.meets(part.x1, part.x2) for one in fullest) > 1 for part in _parts([phrase])
                )
                is_too_wide |= _is_listed(_parts(line)) or bool(_FOOTNOTE.match(phrase.text))
                is_stray = phrase.is_figure and not any(
                    phrase.misalignment(one) < 0.6 for row in self.rows[-_RECENT_ROWS:] for one in row
                )
                if (
                    phrase.y1 - edge > height
                    or is_too_wide
                    or is_stray
                    or not self._may_adjoin(phrase, height, taken)
                ):
                    return found
                found += _parts([phrase])
                edge = max(edge, phrase.y2)
        return found

    def _row_gap(self) -> float:
        """Returns the usual space between rows that follow one another, in line heights."""
        gaps = sorted((b[0].y1 - a[0].y2) / a[0].height for a, b in pairwise(self.rows))
        return min(gaps[len(gaps) // 4], _ROW_GAP) if gaps else 0

    def _measures(self) -> tuple[float, float, float]:
        """Returns its line height, and where its first column ends and its second begins."""
        height = median(phrase.height for phrase in self.phrases)
        most = max(map(len, self.rows))
        second = min(row[1].x1 for row in self.rows if len(row) >= most - 1)
        return height, max((row[0].x2 for row in self.rows if row[0].x2 < second), default=second), second

    def _may_adjoin(self, phrase: Phrase, height: float, taken: set[Phrase]) -> bool:
        is_taken = not taken.isdisjoint(phrase.parts or [phrase])
        return not (
            is_taken or phrase.is_prose or phrase.height > _LARGER * height or CAPTION.match(phrase.text)
        )

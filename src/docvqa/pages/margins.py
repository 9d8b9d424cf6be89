"""Finds what lies on a page but not in its sentences and tables: line numbers and watermarks."""

from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from statistics import median

from docvqa.pages.lines import level_lines
from docvqa.pages.phrases import Phrase

_LEAST_LINE_NUMBERS = 5
_STEPS = (1, 5)
# In line heights.
_LEAST_LINE_WIDTH = 12
_WATERMARK_HEIGHT = 2.5


def line_numbers(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    """Finds the numbers that count along in a margin, beside running text."""
    numbers = [phrase for phrase in phrases if phrase.text.isdecimal() and len(phrase.text) < 6]
    if len(numbers) < _LEAST_LINE_NUMBERS:
        return []
    others = [phrase for phrase in phrases if not phrase.text.isdecimal()]
    wide = [phrase for phrase in others if phrase.width >= _LEAST_LINE_WIDTH * phrase.height]
    if not wide:
        return []
    left, right = min(phrase.x1 for phrase in wide), max(phrase.x2 for phrase in wide)
    margins = [one for one in numbers if one.x2 <= left], [one for one in numbers if one.x1 >= right]
    counted = [_counting(sorted(margin, key=attrgetter("middle"))) for margin in margins]
    return [own for own in counted if own and _is_running_text(own, phrases)]


def _counting(numbers: list[Phrase]) -> list[Phrase]:
    steps = [
        (a, b) for a, b in pairwise(numbers) if int(b.text) - int(a.text) in _STEPS and a.misalignment(b) < 1
    ]
    own = list(dict.fromkeys(number for step in steps for number in step))
    return own if len(own) >= max(_LEAST_LINE_NUMBERS, 0.8 * len(numbers)) else []


def _is_running_text(numbers: list[Phrase], phrases: Sequence[Phrase]) -> bool:
    """Whether sentences run on from line to line beside the numbers, as a numbered table's rows do not."""
    top, bottom, own = numbers[0].y1, numbers[-1].y2, set(numbers)
    lines = level_lines(one for one in phrases if top < one.middle < bottom and one not in own)
    running = [
        line
        for line in lines
        if line[0].text[0].islower() and max(one.width / one.height for one in line) >= _LEAST_LINE_WIDTH
    ]
    return len(running) >= max(2, len(lines) / 4)


def watermarks(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Finds the large words that lie across several lines of smaller ones."""
    least = _WATERMARK_HEIGHT * median(phrase.height for phrase in phrases) if phrases else 0

    def lines_under(large: Phrase) -> int:
        small = (one for one in phrases if one.height < least and large.y1 < one.middle < large.y2)
        return len(level_lines(one for one in small if one.meets(large.x1, large.x2)))

    # It may also fall into the space between two columns of a table.
    def is_flanked(large: Phrase) -> bool:
        lines = level_lines(one for one in phrases if one.height < least and large.y1 < one.middle < large.y2)
        return sum(line[0].x2 < large.x1 and large.x2 < line[-1].x1 for line in lines) > 1

    return [one for one in phrases if one.height >= least and (lines_under(one) > 1 or is_flanked(one))]

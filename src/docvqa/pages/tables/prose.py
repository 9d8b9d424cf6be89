"""Tells running text from the wrapped cells of a table, so that prose beside a table stays out of it."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from docvqa.pages.lines import Line, stacks_of
from docvqa.pages.phrases import Phrase, around
from docvqa.pages.tables.rules import Rules, between

# In line heights.
PROSE_WIDTH = 11
_FLUSH = 0.35
_TALLEST_ROW = 15


def mark_prose(lines: Sequence[Line], rules: Rules) -> None:
    """Sets `is_prose` on paragraphs, and on the headings and short lines in their columns."""
    stacks = [stack for stack in stacks_of([one for line in lines for one in line]) if _flows(stack)]
    paragraphs = {phrase for stack in stacks if _is_wide(stack) for phrase in stack}
    beside = [(stack, [side for side in _beside(stack, lines) if side]) for stack in stacks]
    # A stack that is found to be a cell may show its neighbour to be one.
    while cells := [
        stack for stack, sides in beside if any(_is_a_cell(stack, side, paragraphs, rules) for side in sides)
    ]:
        beside = [(stack, sides) for stack, sides in beside if stack not in cells]
        paragraphs.difference_update(*cells)
    for stack, _ in beside:
        for phrase in stack:
            phrase.is_prose = True
    for stack, sides in beside:
        if sides:
            _mark_column(stack, lines)


def _is_wide(stack: Sequence[Phrase]) -> bool:
    return median(phrase.width / phrase.height for phrase in stack) >= PROSE_WIDTH


def _is_filled(stack: Sequence[Phrase]) -> bool:
    """Whether most lines run to one margin, as those of a paragraph do."""
    widest = max(phrase.width for phrase in stack)
    return sum(phrase.width > 0.8 * widest for phrase in stack[:-1]) >= 0.75 * (len(stack) - 1)


def _flows(stack: Sequence[Phrase]) -> bool:
    if len(stack) < 3:
        return False
    running = sum(phrase.text[0].islower() for phrase in stack[1:])
    spaces = sum(phrase.text.count(" ") for phrase in stack)
    return (running >= 0.4 * (len(stack) - 1) and spaces >= len(stack)) or (
        _is_wide(stack) and _is_filled(stack)
    )


def _beside(stack: Sequence[Phrase], lines: Sequence[Line]) -> tuple[list[Phrase], list[Phrase]]:
    """Returns the nearest phrases on the left and on the right, from every line at a stack's height."""
    left, right, own = [], [], set(stack)
    for line in lines[stack[0].line : stack[-1].line + 1]:
        if others := [phrase for phrase in line if phrase not in own]:
            level = min(stack, key=lambda phrase: abs(phrase.middle - others[0].middle))
            left += [phrase for phrase in others if phrase.x2 <= level.x1][-1:]
            right += [phrase for phrase in others if phrase.x1 >= level.x2][:1]
    return left, right


def _is_a_cell(
    stack: Sequence[Phrase], side: Sequence[Phrase], paragraphs: set[Phrase], rules: Rules
) -> bool:
    """Whether what lies on one side of a stack is set to go with it, in one row or in several."""
    height, box, other = median(phrase.height for phrase in stack), around(stack), around(side)
    is_alike = 0.84 < median(phrase.height for phrase in side) / height < 1.2
    offsets = other.y1 - box.y1, other.y2 - box.y2, other.centre[1] - box.centre[1]
    is_flush = min(map(abs, offsets)) < _FLUSH * height
    starts = {phrase.line for phrase in stack if not phrase.text[0].islower()}
    if is_alike and len(side) > 1 and all(phrase.is_figure and phrase.line in starts for phrase in side):
        return True
    if stack[0] in paragraphs:
        if 2 * sum(phrase in paragraphs for phrase in side) >= len(side):
            return is_flush and _is_between_rules(stack[0], side[0], rules)
        if _is_filled(stack) and sum(phrase.text[0].islower() for phrase in stack) >= len(stack) / 2:
            return is_alike and is_flush and sum(phrase.is_figure for phrase in side) < 3
    numbers = {phrase.line for phrase in stack}
    halves = [(a.middle + b.middle) / 2 for a, b in pairwise(stack)]
    level = sum(phrase.line in numbers for phrase in side)
    halfway = sum(
        phrase.line not in numbers and any(abs(phrase.middle - y) < 0.15 * height for y in halves)
        for phrase in side
    )
    return (is_alike and level + halfway >= 0.8 * len(side)) or level == len(side) > 3


def _is_between_rules(a: Phrase, b: Phrase, rules: Rules) -> bool:
    def has_rule(top: float, bottom: float) -> bool:
        found = (*between(rules.across, top, bottom), *between(rules.edges, top, bottom))
        return any(rule.covers(a.centre) and rule.covers(b.centre) for rule in found)

    return has_rule(a.y1 - a.height, a.middle) and has_rule(a.middle, a.y2 + _TALLEST_ROW * a.height)


def _mark_column(stack: Sequence[Phrase], lines: Sequence[Line]) -> None:
    """Marks what follows on above and below a paragraph, for as long as it is alone in that column."""
    x1, x2 = min(phrase.x1 for phrase in stack), median(phrase.x2 for phrase in stack)
    pending = [stack[0], stack[-1]]
    while pending:
        phrase = pending.pop()
        for near in phrase.near:
            if near.is_prose or near.is_figure or not -near.height < near.x1 - x1 < 2 * near.height:
                continue
            if sum(other.meets(x1, x2) for other in lines[near.line]) == 1:
                near.is_prose = True
                pending.append(near)

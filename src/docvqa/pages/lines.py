"""From phrases to lines and stacks of lines. Distances are counted in line heights."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter

from docvqa.pages.phrases import WORD_GAP, Phrase, is_within, joined

_JUSTIFIED_GAP = 1.6
_LINE_GAP = 0.6
_NEAR = 3


Line = list[Phrase]


def level_lines(phrases: Iterable[Phrase]) -> list[Line]:
    """Groups phrases that are level with each other, from the top down and each line from its start."""
    lines: list[Line] = []
    first = None
    for phrase in sorted(phrases, key=attrgetter("middle")):
        if first is None or phrase.middle - first.middle > 0.3 * min(first.height, phrase.height):
            lines.append([])
            first = phrase
        lines[-1].append(phrase)
    return [sorted(line, key=attrgetter("x1")) for line in lines]


def written_lines(phrases: Iterable[Phrase]) -> list[Line]:
    """Joins phrases across the wide spaces of running text, and tells each its line and its neighbours."""
    # Words that follow one another in the file are trusted across a wider space.
    loose = joined(phrases, lambda a, b: is_within(a, b, _JUSTIFIED_GAP))
    lines = [joined(line, lambda a, b: is_within(a, b, WORD_GAP)) for line in level_lines(loose)]
    for number, line in enumerate(lines):
        for phrase in line:
            phrase.line, phrase.near, phrase.is_prose = number, [], False
    ordered = sorted((phrase for line in lines for phrase in line), key=attrgetter("y1"))
    tops = [phrase.y1 for phrase in ordered]
    for phrase in ordered:
        x1, x2, number = phrase.x1, phrase.x2, phrase.line
        for other in ordered[
            bisect_left(tops, phrase.middle) : bisect_right(tops, phrase.y2 + _NEAR * phrase.height)
        ]:
            if other.x1 < x2 and x1 < other.x2 and other.line > number:
                phrase.near.append(other)
                other.near.append(phrase)
    return lines


def stacks_of(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    """Groups phrases that follow one another down the page, each the only one under the last."""
    stack_of: dict[Phrase, list[Phrase]] = {}
    stacks: list[list[Phrase]] = []
    for phrase in phrases:
        above = _touching(phrase, -1)
        if (
            above
            and above in stack_of
            and _touching(above, 1) is phrase
            and 0.6 < above.height / phrase.height < 1.6
        ):
            stack_of[phrase] = stack_of[above]
        else:
            stack_of[phrase] = []
            stacks.append(stack_of[phrase])
        stack_of[phrase].append(phrase)
    return stacks


def _touching(phrase: Phrase, side: int) -> Phrase | None:
    """Returns the one phrase on the line just above (-1) or below (1), if there is only one."""
    nearest, is_alone = None, True
    for near in phrase.near:
        gap = near.y1 - phrase.y2 if side > 0 else phrase.y1 - near.y2
        if (
            gap > _LINE_GAP * near.height
            or gap > _LINE_GAP * phrase.height
            or (near.line - phrase.line) * side <= 0
        ):
            continue
        if nearest is None or near.line * side < nearest.line * side:
            nearest, is_alone = near, True
        elif near.line == nearest.line:
            is_alone = False
    return nearest if is_alone else None

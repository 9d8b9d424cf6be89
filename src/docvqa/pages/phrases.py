"""From words to phrases, lines and stacks of lines. Distances are counted in line heights."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from docvqa.core.geometry import Box
from docvqa.pages.reading_order import RIGHT_TO_LEFT, in_logical_order

CHECKED, UNCHECKED = "[x]", "[ ]"
LIST_MARKER = re.compile(r"[^\w%–—-]|\(\w\)|\w{1,2}\)|\d{1,2}\.|\[[x ]\]")
BULLET = "•"
BULLETS = frozenset("•◦▪■●○‣·➢\uf0b7\uf0a7\uf06c") | {CHECKED, UNCHECKED}
_ENUMERATOR = re.compile(r"\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})\)|\d{1,2}\.|[-–*]")
_END_OF_AN_ITEM = re.compile(r"(?:[.:;!?。；：][”’\")]?|[;,] (?:and|or))$")
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th"})
_SECTION_NUMBER = re.compile(r"(?i:item|note|section|article) \d+[A-Z]?\.")
PHRASE_GAP = 0.5
WORD_GAP = 0.9
_JUSTIFIED_GAP = 1.6
_BULLET_GAP = 3
_SECTION_GAP = 6
_LINE_GAP = 0.6
_LEVEL = 0.15
_ADJOINING = 0.04
_NEAR = 3
_CORNERS = attrgetter("x1", "y1", "x2", "y2")
# In page pixels. Words that lie further apart are not examined.
_TOUCHING = 4

Boxed = tuple[str, Sequence[float]]
Word = tuple[float, float, float, str]
"""Its distance from the page's left, its start and end in the direction of writing, and its text."""


@dataclass(eq=False, slots=True)
class Phrase:
    """Words side by side. One that was joined across wider spaces has the closer ones as its `parts`."""

    words: list[Word]
    x1: float
    y1: float
    x2: float
    y2: float
    parts: Sequence["Phrase"] = ()
    line: int = 0
    """It is shared by the phrases that are level with each other."""
    is_prose: bool = False
    near: list["Phrase"] = field(default_factory=list)
    text: str = field(init=False)
    height: float = field(init=False)
    middle: float = field(init=False)
    is_figure: bool = field(init=False)

    def __post_init__(self) -> None:
        self.text = spelt(self.words)
        self.height, self.middle = max(self.y2 - self.y1, 1e-6), (self.y1 + self.y2) / 2
        self.is_figure = is_figure(self.text)

    @classmethod
    def of(cls, phrases: Sequence["Phrase"]) -> "Phrase":
        if len(phrases) == 1:
            return phrases[0]
        words = [word for phrase in phrases for word in phrase.words]
        return cls(words, *around(phrases), [part for one in phrases for part in one.parts or [one]])

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def centre(self) -> float:
        return (self.x1 + self.x2) / 2

    def meets(self, x1: float, x2: float) -> bool:
        return self.x1 < x2 and x1 < self.x2

    def misalignment(self, other: "Phrase") -> float:
        """Measures how far two phrases are from sharing their left edge, right edge or centre."""
        left, right = self.x1 - other.x1, self.x2 - other.x2
        return min(abs(left), abs(right), abs(left + right) / 2) / self.height


Line = list[Phrase]


def is_figure(text: str) -> bool:
    return not text[:1].isalpha() and sum(map(str.isalpha, text)) <= len(text) / 4


def begins_an_item(text: str, above: str) -> bool:
    """Whether a line begins an item of a list. A number or a dash may also be a sentence's next word."""
    first, _, rest = text.partition(" ")
    if first[:1] in BULLETS or first in BULLETS:
        return True
    return bool(rest and _ENUMERATOR.fullmatch(first) and _END_OF_AN_ITEM.search(above[-8:]))


def spelt(words: Sequence[Word]) -> str:
    # PDFium gives the parts of a line that is upside down, or runs from right to left, in either order.
    if len(words) == 1:
        return words[0][3]
    ordered = sorted(words)
    texts = [ordered[0][3]]
    for before, word in pairwise(ordered):
        if word[1] - before[2] < _TOUCHING > before[1] - word[2] and _are_one_word(before, word):
            texts[-1] = word[3] + texts[-1] if RIGHT_TO_LEFT.match(word[3]) else texts[-1] + word[3]
        else:
            texts.append(word[3])
    text = " ".join(texts)
    return in_logical_order(texts, " ") if not text.isascii() and RIGHT_TO_LEFT.search(text) else text


def _are_one_word(left: Word, right: Word) -> bool:
    """Whether two words touch. PDFium parts a word where an anchor or a ligature interrupts it."""
    gap = max(right[1] - left[2], left[1] - right[2])
    is_arabic = not left[3].isascii() and RIGHT_TO_LEFT.match(left[3]) and RIGHT_TO_LEFT.match(right[3])
    if right[3] in _ORDINAL_ENDINGS and left[3].isdecimal():
        return gap < (right[2] - right[1]) / 4
    if gap > 1 and not is_arabic:
        return False
    letters = gap * (len(left[3]) + len(right[3])) / (left[2] - left[1] + right[2] - right[1] or 1)
    if is_arabic:
        return -0.5 < letters < 0.3
    # An italic f reaches across a space.
    return (
        abs(letters) < 0.06
        and (left[3][-1] + right[3][0]).isalpha()
        and "f" not in (left[3][-1], right[3][0])
    )


def around(phrases: Iterable[Phrase]) -> Box:
    x1, y1, x2, y2 = zip(*map(_CORNERS, phrases), strict=True)
    return Box(min(x1), min(y1), max(x2), max(y2))


def with_late_words_in_place(words: list[Boxed]) -> list[Boxed]:
    """Orders each line from the left. LibreOffice draws last whatever needs a second font, such as a ₹."""
    ordered, end = words.copy(), 0
    for n, ((_, before), (_, box)) in enumerate(pairwise(words), 1):
        if box[0] < before[0] and n >= end and _are_level(before, box):
            start, end = n - 1, n + 1
            while start and _are_level(words[start - 1][1], words[start][1]):
                start -= 1
            while end < len(words) and _are_level(words[end - 1][1], words[end][1]):
                end += 1
            line = _rejoined(sorted(words[start:end], key=lambda word: word[1][0]))
            shift = len(ordered) - len(words)
            ordered[start + shift : end + shift] = line
    return ordered


def _are_level(a: Sequence[float], b: Sequence[float]) -> bool:
    return abs(a[1] + a[3] - b[1] - b[3]) / 2 < _LEVEL * min(a[3] - a[1], b[3] - b[1])


def _rejoined(line: list[Boxed]) -> list[Boxed]:
    words = line[:1]
    for text, box in line[1:]:
        last, place = words[-1]
        if abs(box[0] - place[2]) < _ADJOINING * (box[3] - box[1]) and not (last[-1] + text[0]).isascii():
            words[-1] = last + text, Box(*place).union(Box(*box))
        else:
            words.append((text, box))
    return words


def phrases_of(
    words: Iterable[Boxed],
    side: int = 1,
    is_ruled: Callable[[float, float, float], bool] | None = None,
) -> list[Phrase]:
    """Joins words that follow one another in the file and lie a space apart.

    A `side` of -1 says that the boxes are mirrored. `is_ruled(x1, x2, y)` says if a rule lies in a space.
    """
    phrases: list[Phrase] = []
    held: list[Word] = []
    left = top = right = bottom = 0.0
    # This runs for every word, where objects and calls would cost as much as all the rest of the layout.
    for text, (x1, y1, x2, y2) in words:
        low, high = (y2 - y1, bottom - top) if y2 - y1 < bottom - top else (bottom - top, y2 - y1)
        if (
            held
            and (x1 - right <= PHRASE_GAP * low >= left - x2 or _is_a_typed_space(held[-1], x1, x2, text))
            and y2 - top > low / 2 < bottom - y1
            and high < 2.5 * low
            and (text[0].isalpha() or not _ends_a_leader(held, text))
            and not (is_ruled and is_ruled(right, x1, (y1 + y2) / 2))
        ):
            left, right = x1 if x1 < left else left, x2 if x2 > right else right
            top, bottom = y1 if y1 < top else top, y2 if y2 > bottom else bottom
        else:
            if held:
                phrases.append(Phrase(held, left, top, right, bottom))
            held, left, top, right, bottom = [], x1, y1, x2, y2
        held.append((side * x1, x1, x2, text))
    return [*phrases, Phrase(held, left, top, right, bottom)] if held else phrases


def _is_a_typed_space(last: Word, x1: float, x2: float, text: str) -> bool:
    """Whether two words' letters and the space between them are all equally wide, as a typewriter's are."""
    gap = x1 - last[2]
    return abs((x2 - x1) / len(text) - gap) < gap / 12 > abs((last[2] - last[1]) / len(last[3]) - gap)


def _ends_a_leader(words: Sequence[Word], following: str) -> bool:
    """Whether words end in the row of dots that leads from a label to its figure."""
    if words[-1][3][-1] != "." or following[0] == ".":
        return False
    return "".join(word[3] for word in words[-4:]).endswith("....")


def joined(phrases: Iterable[Phrase], continues: Callable[[Phrase, Phrase], bool]) -> list[Phrase]:
    groups: list[list[Phrase]] = []
    for phrase in phrases:
        if groups and continues(groups[-1][-1], phrase):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return list(map(Phrase.of, groups))


def is_within(a: Phrase, b: Phrase, reach: float) -> bool:
    """Whether the second phrase goes on from the first, across a space of at most `reach`."""
    low, high = (a.height, b.height) if a.height < b.height else (b.height, a.height)
    if min(a.y2, b.y2) - max(a.y1, b.y1) <= low / 2 or high >= 2.5 * low:
        return False
    if b.is_figure:
        reach = WORD_GAP
    elif _SECTION_NUMBER.fullmatch(a.text):
        reach = _SECTION_GAP
    elif LIST_MARKER.fullmatch(a.text):
        reach = _BULLET_GAP * high / low
    return max(b.x1 - a.x2, a.x1 - b.x2) <= reach * low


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

"""From words to phrases. Distances are counted in line heights."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from docvqa.core.geometry import Box
from docvqa.pages.list_items import LIST_MARKER
from docvqa.pages.words import Boxed, Word, spelt

_SECTION_NUMBER = re.compile(r"(?i:item|note|section|article) \d+[A-Z]?\.")
PHRASE_GAP = 0.5
WORD_GAP = 0.9
_BULLET_GAP = 3
_SECTION_GAP = 6
_CORNERS = attrgetter("x1", "y1", "x2", "y2")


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


def is_figure(text: str) -> bool:
    return not text[:1].isalpha() and sum(map(str.isalpha, text)) <= len(text) / 4


def around(phrases: Iterable[Phrase]) -> Box:
    x1, y1, x2, y2 = zip(*map(_CORNERS, phrases), strict=True)
    return Box(min(x1), min(y1), max(x2), max(y2))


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

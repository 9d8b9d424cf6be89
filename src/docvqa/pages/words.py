"""A page's words: putting them in order, and mending those that the file has parted."""

from collections.abc import Sequence
from itertools import pairwise

from docvqa.core.geometry import Box
from docvqa.pages.reading_order import RIGHT_TO_LEFT, in_logical_order

_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th"})
_LEVEL = 0.15
_ADJOINING = 0.04
# In page pixels. Words that lie further apart are not examined.
_TOUCHING = 4

Boxed = tuple[str, Sequence[float]]
Word = tuple[float, float, float, str]
"""Its distance from the page's left, its start and end in the direction of writing, and its text."""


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

"""From the characters of a PDF page to its words, spelt as a person reads them."""

import ctypes
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from docvqa.core.geometry import Box, Size
from docvqa.pages.layout import Piece, turned
from docvqa.pages.reading_order import RIGHT_TO_LEFT, in_logical_order

_LINE_END_HYPHEN = "\x02"
_UNKNOWN, _REMOVED = "\ufffd", "\uffff"
_UNMAPPED_SHARE = 0.3
# In font sizes.
_RAISED = 0.2
_SMALLER = 0.9
_TALLEST = 1.5
_ASCENT, _DESCENT = 0.8, 0.25
# Each accent that takes up a space of its own, with the combining mark that it stands for.
_ACCENTS = {accent: unicodedata.normalize("NFKD", accent)[1] for accent in "´˜¯˘˙¨˚˝¸˛"} | {
    "`": "\u0300",
    "ˆ": "\u0302",
    "ˇ": "\u030c",
}
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_ACCENT_REACH = 150
_WORD = re.compile(rf"[^\s\0-\x1f{_REMOVED}](?:{_REMOVED}*[^\s\0-\x1f{_REMOVED}])*{_LINE_END_HYPHEN}?")
_MEANINGLESS = re.compile("[\x7f-\x9f\ue000-\uf8ff\ufffd]")
_ORDINAL = re.compile(r"\d\^(?:st|nd|rd|th|er|re|e|o|a)\b", re.IGNORECASE)


class Word(NamedTuple):
    """A word on a page. `drawn_by` is its text object's address, and an `unmapped` font names no letters."""

    piece: Piece
    drawn_by: int
    unmapped: bool


class _Glyph(NamedTuple):
    """A character, turned so that the writing runs to the right and y grows downwards."""

    text: str
    box: Box
    baseline: float
    font_size: float


def to_pixels(page: Any, size: Size) -> Callable[[Box], Box]:
    """Makes the function that takes an ordered box from the PDF's coordinates to a page of `size` pixels."""
    (left, bottom, right, top), (width, height) = page.get_bbox(), size
    across, down, turns = right - left or 1, top - bottom or 1, range(page.get_rotation() // 90)

    # It runs for every word, where Box's own methods would cost a fifth of the time for a page.
    def placed(box: Box) -> Box:
        x1, y1, x2, y2 = box
        x1, y1, x2, y2 = (x1 - left) / across, (top - y2) / down, (x2 - left) / across, (top - y1) / down
        for _ in turns:
            x1, y1, x2, y2 = 1 - y2, x1, 1 - y1, x2
        if x1 < 0 or y1 < 0 or x2 > 1 or y2 > 1:
            x1, y1, x2, y2 = Box(x1, y1, x2, y2).clamped(Box(0, 0, 1, 1))
        return Box(x1 * width, y1 * height, x2 * width, y2 * height)

    return placed


def words_of(page: Any, placed: Callable[[Box], Box]) -> list[Word]:
    """Reads the words in the order of the file, without those that lie off the page."""
    rotation, words = page.get_rotation() // 90, []
    with closing(page.get_textpage()) as text:
        characters = _Characters(text.raw)
        for span in characters.spans():
            drawn_by = characters.drawn_by(span[0])
            word, box, turns = characters.word(span, drawn_by)
            # A lone symbol without a name is an ornament or a part of a formula.
            if (box := placed(box)).area and word != _UNKNOWN:
                piece = Piece(word, box, (turns + rotation) % 4)
                words.append(Word(piece, drawn_by, characters.are_unmapped(span, word)))
    return words


class _Characters:
    """The characters of one page, by PDFium's index."""

    def __init__(self, handle: Any) -> None:
        self._handle, self._rect = handle, raw.FS_RECTF()
        self._usual_heights: set[int] = set()
        indexes = range(raw.FPDFText_CountChars(handle))
        codes = [raw.FPDFText_GetUnicode(handle, index) for index in indexes]
        self._unmapped = [raw.FPDFText_HasUnicodeMapError(handle, index) == 1 for index in indexes]
        # In a font without a Unicode map, a control code is a letter like any other.
        self._texts = [
            _UNKNOWN if code > sys.maxunicode or (unmapped and code < 32) else chr(code)
            for code, unmapped in zip(codes, self._unmapped, strict=True)
        ]
        for accent in _ACCENT.finditer("".join(self._texts)):
            self._attach(accent.start())

    def spans(self) -> Iterator[Sequence[int]]:
        for word in _WORD.finditer("".join([text[0] for text in self._texts])):
            span = range(*word.span())
            yield [n for n in span if self._texts[n] != _REMOVED] if _REMOVED in word[0] else span

    def word(self, span: Sequence[int], drawn_by: int) -> tuple[str, Box, int]:
        first, last = span[0], span[-1]
        text = "".join([self._texts[index] for index in span])
        angle = raw.FPDFText_GetCharAngle(self._handle, first)
        turns = round(angle / (math.pi / 2))
        start, end = self._box(first), self._box(last)
        box = start.union(end)
        if turns % 4 == 0 and abs(start.x1 - end.x1) < start.width / 2 < start.y1 - end.y2 + start.height / 2:
            # Upright characters in a column are ordered like a line that is turned clockwise.
            turns = 1
        elif RIGHT_TO_LEFT.search(text):
            text = _in_written_order([self._glyph(index, angle) for index in span])
            box = Box.enclosing(map(self._box, span))
        elif first != last and self.drawn_by(last) != drawn_by:
            text = _with_raised_parts([self._glyph(index, angle) for index in span])
            box = Box.enclosing(map(self._box, span))
        if not text.isascii():
            # Characters outside the basic plane arrive as two halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace(_LINE_END_HYPHEN, "-"), box, turns

    def are_unmapped(self, span: Sequence[int], word: str) -> bool:
        unmapped = max(len(_MEANINGLESS.findall(word)), sum(self._unmapped[span[0] : span[-1] + 1]))
        return unmapped > _UNMAPPED_SHARE * len(span)

    def drawn_by(self, index: int) -> int:
        return ctypes.c_void_p.from_buffer(raw.FPDFText_GetTextObject(self._handle, index)).value or 0

    def _attach(self, accent: int) -> None:
        """Joins an accent to the letter that it is drawn on. PDFium may have put it anywhere in the line."""
        texts, (x, y) = self._texts, self._box(accent).centre
        near = range(max(0, accent - _ACCENT_REACH), min(accent + _ACCENT_REACH, len(texts)))
        for index in sorted(near, key=lambda index: abs(index - accent)):
            if texts[index][0].isalpha() and texts[index] not in _ACCENTS:
                box = self._box(index)
                if box.x1 < x < box.x2 and box.y1 < y < box.y2 + box.height / 4:
                    break
        else:
            return
        texts[index] = unicodedata.normalize("NFC", texts[index].replace("ı", "i") + _ACCENTS[texts[accent]])
        texts[accent] = _REMOVED
        # PDFium makes up spaces around an accent that is out of its place, even within a word.
        before = next((n for n in reversed(near) if n < accent and texts[n] not in (" ", _REMOVED)), accent)
        after = next((n for n in near if n > accent and texts[n] not in (" ", _REMOVED)), accent)
        left, right = self._box(before), self._box(after)
        if abs(right.x1 - left.x2) < left.height / 10 and abs(right.y1 - left.y1) < left.height / 2:
            texts[before + 1 : after] = _REMOVED * (after - before - 1)

    def _box(self, index: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        box = Box(rect.left, rect.bottom, rect.right, rect.top)
        box = box if box.x1 <= box.x2 and box.y1 <= box.y2 else box.ordered()
        if (height := round(100 * (box.y2 - box.y1))) in self._usual_heights:
            return box
        # A font of mathematical symbols claims several lines' height, which would run those lines together.
        _, y, size = self._origin(index)
        if box.height > _TALLEST * size > 0 and not raw.FPDFText_GetCharAngle(self._handle, index):
            return Box(box.x1, y - _DESCENT * size, box.x2, y + _ASCENT * size)
        self._usual_heights.add(height)
        return box

    def _origin(self, index: int) -> tuple[float, float, float]:
        """Returns where a character stands on its baseline, and its font's size on the page."""
        x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(self._handle, index, x, y)
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        return (
            x.value,
            y.value,
            raw.FPDFText_GetFontSize(self._handle, index) * math.hypot(matrix.c, matrix.d),
        )

    def _glyph(self, index: int, angle: float) -> _Glyph:
        x, y, font_size = self._origin(index)
        x1, y1, x2, y2 = self._box(index)
        box = turned(Box(x1, -y2, x2, -y1), -round(angle / (math.pi / 2)))
        baseline = -x * math.sin(angle) - y * math.cos(angle)
        return _Glyph(self._texts[index], box, baseline, font_size)


def _in_written_order(glyphs: list[_Glyph]) -> str:
    """Orders a word's glyphs by position, since PDFium turns only some right-to-left words round."""
    marks = [glyph for glyph in glyphs if unicodedata.combining(glyph.text[0])]
    # The letters of a ligature share one box.
    groups = groupby((glyph for glyph in glyphs if glyph not in marks), lambda glyph: glyph.box.centre[0])
    letters = sorted((x, "".join(glyph.text for glyph in group)) for x, group in groups) or [(0, "")]
    texts = [text for _, text in letters]
    for mark in marks:
        distances = [abs(x - mark.box.centre[0]) for x, _ in letters]
        texts[distances.index(min(distances))] += mark.text
    return in_logical_order(texts, "")


def _with_raised_parts(glyphs: list[_Glyph]) -> str:
    """Spells a word with `^` before a raised figure or letter, and a space after it if the word goes on."""
    text, raised = glyphs[0].text, False
    for before, glyph in pairwise(glyphs):
        if _is_raised(glyph, before) and (glyph.text.isalnum() or glyph.text in "-−–"):
            text, raised = text + "^", True
        elif _is_raised(before, glyph) and glyph.text.isalnum() and (raised or before.text.isalnum()):
            text, raised = text + " ", False
        text += glyph.text
    return _ORDINAL.sub(lambda ordinal: ordinal[0].replace("^", ""), text)


def _is_raised(glyph: _Glyph, beside: _Glyph) -> bool:
    higher = beside.baseline - glyph.baseline > _RAISED * beside.font_size
    return higher and glyph.font_size < _SMALLER * beside.font_size

"""From the characters of a PDF page to its words, spelt as a person reads them."""

import ctypes
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from itertools import compress, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2.raw as raw

from docvqa.core.geometry import Box
from docvqa.pages.layout import PlainPiece, turned
from docvqa.pages.pdf.calls import each, handle_of, quick
from docvqa.pages.pdf.drawing import Placement, ordered
from docvqa.pages.pdf.glyphs import ALEF_LAM, Glyph, in_written_order, with_raised_parts
from docvqa.pages.reading_order import RIGHT_TO_LEFT

_LINE_END_HYPHEN = "\x02"
_UNKNOWN, _REMOVED = "\ufffd", "\uffff"
_UNMAPPED_SHARE = 0.3
# Every so many characters are asked whether their font has a Unicode map, before all are.
_SAMPLED = 8
# What the text of a page has for a hyphen at a line's end, and for a code of zero.
_STAND_IN = 0xFFFE
_SLANT = math.radians(10)
# In font sizes.
_BEARING = 0.15
_UNEVEN = 0.08
_TALLEST, _LOWEST, _NARROWEST = 1.5, 0.98, 0.15
_ASCENT, _DESCENT = 0.8, 0.25
# Each accent that takes up a space of its own, with the combining mark that it stands for.
_ACCENTS = {accent: unicodedata.normalize("NFKD", accent)[1] for accent in "´˜¯˘˙¨˚˝¸˛"} | {
    "`": "\u0300",
    "ˆ": "\u0302",
    "ˇ": "\u030c",
}
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_ACCENT_REACH = 150
_LETTERS = rf"[^\s\0-\x1f{_REMOVED}]+"
_WORD = re.compile(rf"{_LETTERS}(?:{_REMOVED}+{_LETTERS})*{_LINE_END_HYPHEN}?")
_NEEDS_MENDING = re.compile(f"[{_LINE_END_HYPHEN}\ud800-\udfff]")
_MEANINGLESS = re.compile("[\x7f-\x9f\ue000-\uf8ff\ufffd]")


class Words(NamedTuple):
    """A page's words in the order of the file. Each field has one entry for each."""

    pieces: list[PlainPiece]
    boxes: Any
    drawn_by: list[int]
    """The address of its text object."""
    unmapped: list[bool]
    """Whether its font names no letters."""
    spans: list[Sequence[int]]

    def only(self, kept: list[int]) -> "Words":
        pieces, drawn_by = [self.pieces[n] for n in kept], [self.drawn_by[n] for n in kept]
        unmapped, spans = [self.unmapped[n] for n in kept], [self.spans[n] for n in kept]
        return Words(pieces, self.boxes[kept], drawn_by, unmapped, spans)


class Characters:
    """The characters of one page, by PDFium's index. `text_page` must stay open while this is in use."""

    def __init__(self, text_page: Any, placed: Placement) -> None:
        self._page, self._placed = text_page, placed
        self._handle = text_page.raw
        self._quick = handle_of(text_page.raw)
        self._true_sizes: dict[float, float] = {}
        indexes = range(raw.FPDFText_CountChars(self._handle))
        codes = self._codes(indexes)
        codes[codes > sys.maxunicode] = ord(_UNKNOWN)
        controls = np.flatnonzero((codes < 32) & (codes != 10) & (codes != 13)).tolist()
        self._unmapped: list[bool] = []
        if 1 in each(raw.FPDFText_HasUnicodeMapError, self._quick, [*indexes[::_SAMPLED], *controls]):
            self._unmapped = [n == 1 for n in each(raw.FPDFText_HasUnicodeMapError, self._quick, indexes)]
            # In a font without a Unicode map, a control code is a letter like any other.
            codes[(codes < 32) & self._unmapped] = ord(_UNKNOWN)
        self._letters = codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        self._texts = list(self._letters)
        self._is_edited = False
        for accent in _ACCENT.finditer(self._letters):
            self._attach(accent.start())
        if self._is_edited:
            self._letters = "".join([text[0] for text in self._texts])

    def words(self) -> Words:
        """Reads the words, without those that lie off the page."""
        texts, spans = self._spelt()
        firsts, lasts = [span[0] for span in spans], [span[-1] for span in spans]
        drawn_by = each(raw.FPDFText_GetTextObject, self._quick, firsts)
        samples = dict(zip(drawn_by, firsts, strict=True))
        angle_of = dict(
            zip(samples, each(raw.FPDFText_GetCharAngle, self._quick, samples.values()), strict=True)
        )
        angles = np.array([angle_of[item] for item in drawn_by])
        turns = np.rint(angles / (math.pi / 2)).astype(int)
        is_slanted = abs(angles - turns * math.pi / 2) > _SLANT
        start, end = np.split(self._boxes(firsts + lasts), 2)
        boxes = np.hstack([np.minimum(start, end)[:, :2], np.maximum(start, end)[:, 2:]])
        half_width, half_height = (start[:, 2:] - start[:, :2]).T / 2
        is_column = (abs(start[:, 0] - end[:, 0]) < half_width) & (turns % 4 == 0)
        is_column &= half_width < start[:, 1] - end[:, 3] + half_height
        # Upright characters in a column are ordered like a line that is turned clockwise.
        turns[is_column] = 1
        for n, spelling in self._irregular(texts, spans, drawn_by, turns).items():
            if not is_column[n]:
                own = list(map(Box._make, self._boxes(spans[n]).tolist()))
                texts[n] = spelling(
                    [self._glyph(index, box, angles[n]) for index, box in zip(spans[n], own, strict=True)]
                )
                boxes[n] = Box.enclosing(own)
                boxes[n, ::2] += np.multiply(self._margins(texts[n], spans[n]), own[0].height)
        if _NEEDS_MENDING.search(self._letters):
            texts = [
                text if text.isascii() and text[-1] != _LINE_END_HYPHEN else _mended(text) for text in texts
            ]
        boxes, turns = self._placed(boxes), (turns + self._page.page.get_rotation() // 90) % 4
        pieces: list[PlainPiece] = list(
            zip(texts, boxes.tolist(), turns.tolist(), is_slanted.tolist(), strict=True)
        )
        words = Words(pieces, boxes, drawn_by, self._are_unmapped(spans, texts), spans)
        # A lone symbol without a name is an ornament or a part of a formula.
        is_kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1) & np.array(
            [text != _UNKNOWN for text in texts], bool
        )
        return words if is_kept.all() else words.only(np.flatnonzero(is_kept).tolist())

    def letters(self, span: Sequence[int]) -> list[tuple[str, Box]]:
        """Returns a word's characters, each with its box in page pixels."""
        boxes = self._placed(self._boxes(span)).tolist()
        return [(_mended(self._texts[index]), Box(*box)) for index, box in zip(span, boxes, strict=True)]

    def _margins(self, word: str, span: Sequence[int]) -> tuple[float, float]:
        """Returns how far a word's box falls short of its left and right, in line heights.

        PDFium breaks the line around Chromium's ligature of lam and alef, and gives it the box of its ink.
        """
        around = self._letters[span[0] - 1 : span[0]] + self._letters[span[-1] + 1 : span[-1] + 2]
        if around != "\n\r":
            return 0, 0
        left, right = (bool(ALEF_LAM.fullmatch(end[::-1])) for end in (word[-2:], word[:2]))
        return -_BEARING * left, _BEARING * right

    def _codes(self, indexes: range) -> Any:
        """Returns each character's code. The page's text has them all at once, unless it leaves some out."""
        buffer = (ctypes.c_ushort * (2 * len(indexes) + 1))()
        length = raw.FPDFText_GetText(self._handle, 0, len(indexes), buffer) - 1
        codes = np.array(memoryview(buffer).cast("B").cast("H")[: len(indexes)], np.uint32)
        asked = np.flatnonzero(codes == _STAND_IN).tolist() if length == len(indexes) else list(indexes)
        codes[asked] = each(raw.FPDFText_GetUnicode, self._quick, asked)
        return codes

    def _spelt(self) -> tuple[list[str], list[Sequence[int]]]:
        found = list(_WORD.finditer(self._letters))
        spans: list[Sequence[int]] = [range(*word.span()) for word in found]
        if not (self._is_edited or _REMOVED in self._letters):
            return [word[0] for word in found], spans
        spans = [[index for index in span if self._texts[index] != _REMOVED] for span in spans]
        return ["".join([self._texts[index] for index in span]) for span in spans], spans

    def _irregular(
        self, texts: list[str], spans: list[Sequence[int]], drawn_by: list[int], turns: Any
    ) -> dict[int, Callable[[list[Glyph]], str]]:
        """Finds the words that must be spelt glyph by glyph, and says how."""
        # A word ends in the object in which it begins, if the next word begins there too.
        lasts = [n for n, (item, following) in enumerate(pairwise([*drawn_by, None])) if item != following]
        ends_in = each(raw.FPDFText_GetTextObject, self._quick, [spans[n][-1] for n in lasts])
        irregular: dict[int, Callable[[list[Glyph]], str]] = {}
        if mixed := [n for n, item in zip(lasts, ends_in, strict=True) if item != drawn_by[n]]:
            starts = np.cumsum([0] + [len(spans[n]) for n in mixed[:-1]])
            boxes = self._boxes([index for n in mixed for index in spans[n]])
            low, high = np.minimum.reduceat(boxes, starts), np.maximum.reduceat(boxes, starts)
            is_uneven = (high - low)[:, 1] > _UNEVEN * (high[:, 3] - low[:, 1])
            irregular = dict.fromkeys(compress(mixed, is_uneven | (turns[mixed] % 4 != 0)), with_raised_parts)
        if RIGHT_TO_LEFT.search(self._letters):
            irregular |= {n: in_written_order for n, text in enumerate(texts) if RIGHT_TO_LEFT.search(text)}
        return irregular

    def _are_unmapped(self, spans: list[Sequence[int]], texts: list[str]) -> list[bool]:
        if not (self._unmapped or _MEANINGLESS.search(self._letters)):
            return [False] * len(spans)
        return [
            max(len(_MEANINGLESS.findall(text)), sum(self._unmapped[span[0] : span[-1] + 1]))
            > _UNMAPPED_SHARE * len(span)
            for span, text in zip(spans, texts, strict=True)
        ]

    def _boxes(self, indexes: Sequence[int]) -> Any:
        """Returns the box of each character, which is as high as a line in its font."""
        boxes = self._values(raw.FPDFText_GetLooseCharBox, indexes, np.float32, 4, outputs=1)
        boxes = ordered(np.where(np.isfinite(boxes), boxes, 0).astype(float))
        heights = np.rint(100 * (boxes[:, 3] - boxes[:, 1])).tolist()
        for height, row in dict(zip(heights, range(len(heights)), strict=True)).items():
            if height not in self._true_sizes:
                self._true_sizes[height] = self._true_size(indexes[row], Box(*boxes[row]))
        if any(self._true_sizes.values()):
            sizes = np.array([self._true_sizes[height] for height in heights])
            rows = np.flatnonzero(sizes).tolist()
            origins = self._values(
                raw.FPDFText_GetCharOrigin, [indexes[row] for row in rows], np.float64, 2, outputs=2
            )
            boxes[rows, 1], boxes[rows, 3] = (
                origins[:, 1] - _DESCENT * sizes[rows],
                origins[:, 1] + _ASCENT * sizes[rows],
            )
        return boxes

    def _true_size(self, index: int, box: Box) -> float:
        """Returns the size of a character's font if its box is no guide to that, and else 0.

        A font of mathematical symbols claims several lines' height, and some fonts claim none.
        """
        size = self._origin(index)[2]
        is_odd = box.height > _TALLEST * size or (
            box.height < _LOWEST * size and box.width > _NARROWEST * size
        )
        return size if is_odd and not raw.FPDFText_GetCharAngle(self._handle, index) else 0

    def _values(self, getter: Any, indexes: Sequence[int], kind: Any, count: int, outputs: int) -> Any:
        """Calls a getter that fills in `count` values for each character, through so many pointers."""
        size = count * np.dtype(kind).itemsize
        buffer = ctypes.create_string_buffer(size * len(indexes))
        starts = range(0, size, size // outputs)
        pointers = (map(ctypes.byref, repeat(buffer), range(start, len(buffer), size)) for start in starts)
        list(map(quick(getter), repeat(self._quick), indexes, *pointers))
        return np.frombuffer(buffer.raw, kind).reshape(-1, count)

    def _attach(self, accent: int) -> None:
        """Joins an accent to the letter that it is drawn on. PDFium may have put it anywhere in the line."""
        texts, (x, y) = self._texts, self._box(accent).centre
        near = range(max(0, accent - _ACCENT_REACH), min(accent + _ACCENT_REACH, len(texts)))
        x1, y1, x2, y2 = self._boxes(near).T
        under = compress(near, (x1 < x) & (x < x2) & (y1 < y) & (y < y2 + (y2 - y1) / 4))
        if not (letters := [n for n in under if texts[n][0].isalpha() and texts[n] not in _ACCENTS]):
            return
        index = min(letters, key=lambda index: abs(index - accent))
        texts[index] = unicodedata.normalize("NFC", texts[index].replace("ı", "i") + _ACCENTS[texts[accent]])
        texts[accent], self._is_edited = _REMOVED, True
        # PDFium makes up spaces around an accent that is out of its place, even within a word.
        before = next((n for n in reversed(near) if n < accent and texts[n] not in (" ", _REMOVED)), accent)
        after = next((n for n in near if n > accent and texts[n] not in (" ", _REMOVED)), accent)
        left, right = self._box(before), self._box(after)
        if abs(right.x1 - left.x2) < left.height / 10 and abs(right.y1 - left.y1) < left.height / 2:
            texts[before + 1 : after] = _REMOVED * (after - before - 1)

    def _box(self, index: int) -> Box:
        return Box(*self._boxes([index])[0].tolist())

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

    def _glyph(self, index: int, box: Box, angle: float) -> Glyph:
        x, y, font_size = self._origin(index)
        x1, y1, x2, y2 = box
        box = turned(Box(x1, -y2, x2, -y1), -round(angle / (math.pi / 2)))
        baseline = -x * math.sin(angle) - y * math.cos(angle)
        return Glyph(self._texts[index], box, baseline, font_size)


def _mended(text: str) -> str:
    # Characters outside the basic plane arrive as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace(_LINE_END_HYPHEN, "-")

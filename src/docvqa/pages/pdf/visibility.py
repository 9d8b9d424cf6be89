"""Which words of a PDF page are shown. A word is shown if drawing it changes the page's pixels.

That one check covers switched-off layers, clipping, white on white, and whatever is painted over.
"""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as raw

from docvqa.core.geometry import Box, Size
from docvqa.pages.pdf.words import Word

_MAX_PIXELS = 4e6
_MAX_PASSES = 4
_FLAT = 16
_LAST_LATIN_LETTER = "\u024f"

Area = tuple[slice, slice]


def shown_and_invisible(
    page: Any, size: Size, words: Sequence[Word], images: Sequence[tuple[Any, Box]]
) -> tuple[list[Word], list[Word]]:
    """Finds the words that are shown, and those that are not but lie on marks which they may transcribe.

    A scan's OCR layer is of the second kind. Other words are left out, as is a second copy in one place.
    `images` are the page's image objects with their boxes. The page is not fit to be drawn afterwards.
    """
    if not words:
        return [], []
    scale = min(0.5, math.sqrt(_MAX_PIXELS / math.prod(size)))
    small = (math.ceil(size[0] * scale), math.ceil(size[1] * scale))
    areas = [_area(word.piece.box, scale) for word in words]
    latest = np.full(small[::-1], -1, np.int32)
    overlaps = list(_overlaps(words, areas, latest))
    # Decoding is most of the cost of drawing, and an image that meets no word decides nothing.
    for image, box in images:
        if latest[_area(box, scale)].max(initial=-1) < 0:
            raw.FPDFPageObj_SetIsActive(image, False)
    # Text objects that lie over one another are drawn in separate passes, to tell whose work a change is.
    passes = dict.fromkeys((word.drawn_by for word in words), 0)
    for a, b in ((words[a].drawn_by, words[b].drawn_by) for a, b in overlaps):
        if a != b:
            passes[b] = min(max(passes[b], passes[a] + 1), _MAX_PASSES - 1)
    bare, shown = _drawn(page, small, dict.fromkeys(passes, False)), [False] * len(words)
    for now in set(passes.values()):
        changed = _drawn(page, small, {item: when == now for item, when in passes.items()}) != bare
        for n, word in enumerate(words):
            if passes[word.drawn_by] == now:
                shown[n] = bool(changed[areas[n]].any())
    shown = [seen or _may_lack_its_font(word) for word, seen in zip(words, shown, strict=True)]
    dropped = set()
    for a, b in overlaps:
        if shown[a] != shown[b]:
            dropped.add(b if shown[a] else a)
        elif words[a].piece.text == words[b].piece.text:
            dropped.add(b)
    kept = [n for n in range(len(words)) if n not in dropped]
    invisible = [words[n] for n in kept if not shown[n] and np.ptp(bare[areas[n]]) >= _FLAT]
    return [words[n] for n in kept if shown[n]], invisible


def _area(box: Box, scale: float) -> Area:
    x1, y1, x2, y2 = box
    return slice(int(y1 * scale), math.ceil(y2 * scale)), slice(int(x1 * scale), math.ceil(x2 * scale))


def _overlaps(words: Sequence[Word], areas: Sequence[Area], latest: Any) -> Iterator[tuple[int, int]]:
    """Pairs words that lie in one place, the earlier first, and fills `latest` with each pixel's last."""
    for n, (rows, columns) in enumerate(areas):
        box, middle = words[n].piece.box, (rows.start + rows.stop) // 2
        for earlier in sorted(set(latest[middle, columns].tolist()) - {-1}):
            other = words[earlier].piece.box
            across = min(box.x2, other.x2) - max(box.x1, other.x1)
            down = min(box.y2, other.y2) - max(box.y1, other.y1)
            if across > 0 and across * down > 0.6 * min(box.area, other.area):
                yield earlier, n
        latest[rows, columns] = n


def _drawn(page: Any, size: Size, active: Mapping[int, bool]) -> Any:
    for address, on in active.items():
        raw.FPDFPageObj_SetIsActive(ctypes.cast(address, raw.FPDF_PAGEOBJECT), on)
    with closing(pypdfium2.PdfBitmap.new_native(*size, raw.FPDFBitmap_Gray)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
        raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, 0)
        return bitmap.to_numpy().copy()


def _may_lack_its_font(word: Word) -> bool:
    """Whether a word is meant to be seen, and may be blank only because this machine has no font for it."""
    item = ctypes.cast(word.drawn_by, raw.FPDF_PAGEOBJECT)
    return (
        any(letter.isalpha() and letter > _LAST_LATIN_LETTER for letter in word.piece.text)
        and raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        and raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(item)) == 0
    )

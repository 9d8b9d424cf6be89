"""Which words of a PDF page are shown. A word is shown if drawing it changes the page's pixels.

That one check covers switched-off layers, clipping, white on white, and whatever is painted over. It is
made only for the words that something on the page could hide.
"""

import ctypes
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as raw

from docvqa.core.geometry import Size
from docvqa.pages.pdf.calls import Handle, four_values, quick
from docvqa.pages.pdf.drawing import Drawing, greys, meeting
from docvqa.pages.pdf.words import Words

_MAX_PIXELS = 4e6
_MAX_PASSES = 4
# Of words and other things on a page. With more, drawing is the cheaper check.
_MOST_PAIRS = 5_000_000
# A JPEG of one colour compresses to less than this.
_PHOTOGRAPH_BYTES, _PHOTOGRAPH_BYTES_PER_PIXEL = 10_000, 0.04
# In levels of grey.
_FLAT = 16
_CONTRAST = 32
_LAST_LATIN_LETTER = "\u024f"
_LAYER_MARK = "OC\0".encode("utf-16-le")


def shown_and_invisible(page: Any, size: Size, words: Words, drawing: Drawing) -> tuple[list[int], list[int]]:
    """Finds the words that are shown, and those that are not but lie on marks which they may transcribe.

    A scan's OCR layer is of the second kind. Other words are left out, as is a second copy in one place.
    The page is not fit to be drawn afterwards.
    """
    if not words.pieces:
        return [], []
    overlaps, is_shown = _overlaps(words.boxes), ~_could_be_hidden(words, drawing)
    is_on_marks = np.zeros_like(is_shown)
    if doubted := np.flatnonzero(~is_shown).tolist():
        is_shown[doubted], is_on_marks[doubted] = _tried(page, size, words, drawing, doubted, overlaps)
    is_kept = np.ones_like(is_shown)
    for a, b in overlaps:
        if is_shown[a] != is_shown[b]:
            is_kept[b if is_shown[a] else a] = False
        elif words.pieces[a][0] == words.pieces[b][0]:
            is_kept[b] = False
    is_invisible = ~is_shown & is_on_marks
    return np.flatnonzero(is_kept & is_shown).tolist(), np.flatnonzero(is_kept & is_invisible).tolist()


def _could_be_hidden(words: Words, drawing: Drawing) -> Any:
    """Marks all words but those in plain dark ink, with nothing over them and only other colours under."""
    if len(words.pieces) * len(drawing.items) > _MOST_PAIRS:
        return np.ones(len(words.pieces), bool)
    addresses, owners = np.unique([item or 0 for item in words.drawn_by], return_inverse=True)
    places = np.array([drawing.texts.get(address, -1) for address in addresses.tolist()])
    inks = np.full(len(addresses), np.nan)
    inks[places >= 0] = _plain_inks(list(map(Handle, addresses[places >= 0].tolist())))
    is_doubted = ~(inks[owners] < 255 - _CONTRAST)
    if drawing.items:
        word, thing = np.nonzero(meeting(words.boxes, drawing.boxes))
        word_sides, thing_sides = (own[:, 2:] - own[:, :2] for own in (words.boxes, drawing.boxes))
        ink, fill, stroke = inks[owners[word]], drawing.fills[thing], drawing.strokes[thing]
        is_hairline = thing_sides.min(axis=1)[thing] < word_sides.min(axis=1)[word] / 4
        is_under = (drawing.places[thing] < places[owners[word]]) & _are_backgrounds(drawing)[thing]
        is_alike = (abs(fill - ink) < _CONTRAST) | (abs(stroke - ink) < _CONTRAST)
        could_hide = np.where(is_hairline, _are_crowded(word, is_hairline), is_alike | ~is_under)
        is_doubted[word[could_hide]] = True
    return is_doubted


def _are_backgrounds(drawing: Drawing) -> Any:
    """Marks the paths, whose colours are known, and the photographs, which are of many."""
    are = drawing.kinds == raw.FPDF_PAGEOBJ_PATH
    width, height = ctypes.c_uint(), ctypes.c_uint()
    for n in np.flatnonzero(drawing.kinds == raw.FPDF_PAGEOBJ_IMAGE).tolist():
        image = ctypes.cast(drawing.items[n], raw.FPDF_PAGEOBJECT)
        raw.FPDFImageObj_GetImagePixelSize(image, width, height)
        least = max(_PHOTOGRAPH_BYTES, _PHOTOGRAPH_BYTES_PER_PIXEL * width.value * height.value)
        name, last = ctypes.create_string_buffer(16), raw.FPDFImageObj_GetImageFilterCount(image) - 1
        raw.FPDFImageObj_GetImageFilter(image, last, name, len(name))
        is_jpeg = name.value == b"DCTDecode"
        are[n] = is_jpeg and raw.FPDFImageObj_GetImageDataRaw(image, None, 0) >= least
    return are


def _are_crowded(word: Any, is_hairline: Any) -> Any:
    """Says for each pair whether its word is met by so many hairlines that together they might cover it."""
    return np.bincount(word, is_hairline)[word] >= 4 if len(word) else is_hairline


def _plain_inks(items: list[Handle]) -> Any:
    """Returns each text object's grey, or NaN unless it is filled, opaque, unclipped and in no layer."""
    modes, are_blended, clips, marks = (
        list(map(quick(getter), items))
        for getter in (
            raw.FPDFTextObj_GetTextRenderMode,
            raw.FPDFPageObj_HasTransparency,
            raw.FPDFPageObj_GetClipPath,
            raw.FPDFPageObj_CountMarks,
        )
    )
    # PDFium drops a clipping rectangle that holds the whole object, and then counts -1.
    clip_counts = list(map(quick(raw.FPDFClipPath_CountPaths), map(Handle, clips)))
    is_plain = (
        (np.array(modes) == raw.FPDF_TEXTRENDERMODE_FILL)
        & (np.array(are_blended) == 0)
        & (np.array(clip_counts) < 0)
    )
    if any(marks):
        is_plain &= ~np.array(_are_in_layers(items, marks))
    colours = four_values(raw.FPDFPageObj_GetFillColor, items, np.uint32)
    # A font whose glyphs are blank has no height.
    bounds = four_values(raw.FPDFPageObj_GetBounds, items, np.float32)
    is_plain &= (colours[:, 3] == 255) & (bounds[:, 2:] > bounds[:, :2]).all(axis=1)
    return np.where(is_plain, greys(colours), np.nan)


def _are_in_layers(items: list[Handle], counts: list[int]) -> list[bool]:
    name, length = ctypes.create_string_buffer(len(_LAYER_MARK)), ctypes.c_ulong()
    outputs = name, ctypes.c_ulong(len(name)), ctypes.byref(length)
    mark_at, get_name = quick(raw.FPDFPageObj_GetMark), quick(raw.FPDFPageObjMark_GetName)
    indexes = list(map(ctypes.c_ulong, range(max(counts))))

    @cache
    def is_a_layer(mark: int) -> bool:
        return (
            bool(get_name(Handle(mark), *outputs)) and length.value == len(name) and name.raw == _LAYER_MARK
        )

    return [
        any(is_a_layer(mark_at(item, index)) for index in indexes[:count])
        for item, count in zip(items, counts, strict=True)
    ]


def _overlaps(boxes: Any) -> list[tuple[int, int]]:
    """Pairs words that lie in one place, the earlier first."""
    order = np.argsort(boxes[:, 1], kind="stable")
    x1, y1, x2, y2 = boxes[order].T
    areas, pairs = (x2 - x1) * (y2 - y1), list[tuple[int, int]]()
    counts = np.searchsorted(y1, y2) - np.arange(len(order)) - 1
    for rows in np.array_split(np.arange(len(order)), counts.sum() // _MOST_PAIRS + 1):
        a = np.repeat(rows, counts[rows])
        b = a + 1 + np.arange(len(a)) - np.repeat(np.cumsum(counts[rows]) - counts[rows], counts[rows])
        across = np.minimum(x2[a], x2[b]) - np.maximum(x1[a], x1[b])
        a, b, across = a[across > 0], b[across > 0], across[across > 0]
        shared = across * (np.minimum(y2[a], y2[b]) - y1[b]) > 0.6 * np.minimum(areas[a], areas[b])
        pairs += map(tuple, np.sort([order[a[shared]], order[b[shared]]], axis=0).T.tolist())
    return sorted(pairs, key=lambda pair: pair[::-1])


def _tried(
    page: Any, size: Size, words: Words, drawing: Drawing, doubted: list[int], overlaps: list[tuple[int, int]]
) -> tuple[list[bool], list[bool]]:
    """Draws the page with and without the doubted words. Says if each is shown, and if it lies on marks."""
    scale = min(0.5, math.sqrt(_MAX_PIXELS / math.prod(size)))
    small = (math.ceil(size[0] * scale), math.ceil(size[1] * scale))
    boxes = words.boxes[doubted] * scale
    corners = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).astype(int)
    window = [*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist()]
    areas = [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in (corners - window[:2] * 2).tolist()]
    # What meets no doubted word decides nothing, and a picture or a shadow can be slow to draw.
    if len(doubted) * len(drawing.items) <= _MOST_PAIRS:
        is_idle = ~meeting(words.boxes[doubted], drawing.boxes).any(axis=0)
        _switch((item.value or 0 for item in compress(drawing.items, is_idle)), on=False)
    # Text objects that lie over one another are drawn in separate passes, to tell whose work a change is.
    passes = dict.fromkeys((words.drawn_by[n] for n in doubted), 0)
    for a, b in ((words.drawn_by[a], words.drawn_by[b]) for a, b in overlaps):
        if a != b and a in passes and b in passes:
            passes[b] = min(max(passes[b], passes[a] + 1), _MAX_PASSES - 1)
    _switch([*drawing.texts, *words.drawn_by], on=False)
    bare, is_shown = _drawn(page, small, window), [False] * len(doubted)
    for now in set(passes.values()):
        items = [item for item, when in passes.items() if when == now]
        _switch(items, on=True)
        changed = _drawn(page, small, window) != bare
        _switch(items, on=False)
        for place, n in enumerate(doubted):
            if passes[words.drawn_by[n]] == now:
                is_shown[place] = bool(changed[areas[place]].any()) or _may_lack_its_font(words, n)
    on_marks = [not seen and _has_marks(bare[area]) for seen, area in zip(is_shown, areas, strict=True)]
    return is_shown, on_marks


def _has_marks(pixels: Any) -> bool:
    return bool(pixels.size and np.ptp(pixels) >= _FLAT)


def _switch(addresses: Iterable[int], on: bool) -> None:
    set_active = quick(raw.FPDFPageObj_SetIsActive)
    for address in set(addresses):
        set_active(Handle(address), on)


def _drawn(page: Any, size: Size, window: Sequence[int]) -> Any:
    """Draws the part `window` of the page, as if all of it were drawn at `size`."""
    x1, y1, x2, y2 = window
    with closing(pypdfium2.PdfBitmap.new_native(x2 - x1, y2 - y1, raw.FPDFBitmap_Gray)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, x2 - x1, y2 - y1)
        raw.FPDF_RenderPageBitmap(bitmap, page, -x1, -y1, *size, 0, raw.FPDF_RENDER_NO_SMOOTHIMAGE)
        return bitmap.to_numpy().copy()


def _may_lack_its_font(words: Words, n: int) -> bool:
    """Whether a word is meant to be seen, and may be blank only because this machine has no font for it."""
    item = ctypes.cast(Handle(words.drawn_by[n]), raw.FPDF_PAGEOBJECT)
    return (
        any(letter.isalpha() and letter > _LAST_LATIN_LETTER for letter in words.pieces[n][0])
        and raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        and raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(item)) == 0
    )

"""What a PDF page draws besides text, and where. Boxes are rows of arrays, in page pixels."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
import pypdfium2.raw as raw

from docvqa.core.geometry import Box, Size
from docvqa.pages.pdf.calls import Handle, each, four_values, handle_of, quick
from docvqa.pages.tables.rules import Rules

Placement = Callable[[Any], Any]
"""Takes boxes from the PDF's coordinates to page pixels."""

# In levels of grey.
_WHITE, _PALE = 250, 128
# In page pixels.
_THICKEST_RULE = 5
_SMALLEST_CELL = 16
# In a path's own units.
_SLOPE = 0.5
# A page with more is a map or a plot.
_MOST_PATHS = 5000
_MOST_FILLS = 1500
_MOST_SEGMENTS = 4000
_MOST_DOTS = 100


class Drawing(NamedTuple):
    """A page's paths, images and shadings, also those inside forms, in the order in which they are drawn."""

    items: list[Handle]
    kinds: Any
    boxes: Any
    places: Any
    """The index on the page of each, or of the form that holds it."""
    fills: Any
    strokes: Any
    """The grey of each path's fill and outline, or NaN if it has none."""
    placements: list[Placement]
    texts: dict[int, int]
    """Maps the address of each text object that is in no form to its index on the page."""

    def images(self) -> list[tuple[Handle, Box]]:
        found = np.flatnonzero(self.kinds == raw.FPDF_PAGEOBJ_IMAGE)
        return [(self.items[n], box) for n in found if (box := Box(*self.boxes[n].tolist())).area]

    def dots(self) -> Any:
        """Returns the boxes of the small paths that are as wide as they are high, unless it is a plot."""
        width, height = (self.boxes[:, 2:] - self.boxes[:, :2]).T
        is_dot = (width < _SMALLEST_CELL) & (abs(width - height) < height / 5)
        found = self.boxes[is_dot & ((self.fills < _PALE) | (self.strokes < _PALE))]
        return found if len(found) <= _MOST_DOTS else found[:0]

    def shapes(self) -> list[Box]:
        """Returns the boxes of its paths. A white fill, such as a chart's background, is none."""
        return [Box(*box) for box in self.boxes[(self.fills < 255) | (self.strokes >= 0)].tolist()]


def to_pixels(page: Any, size: Size) -> Placement:
    """Makes the placement for a page of `size` pixels. What lies off the page comes out without area."""
    (left, bottom, right, top), turns = page.get_bbox(), range(page.get_rotation() // 90)
    corner, span = np.array([left, top] * 2), np.array([right - left or 1, bottom - top or 1] * 2)

    def placed(boxes: Any) -> Any:
        shares = np.fmin(np.fmax((np.reshape(boxes, (-1, 4)) - corner) / span, 0), 1)
        for _ in turns:
            shares = shares[:, [1, 0, 3, 2]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        return ordered(shares * (size * 2))

    return placed


def ordered(boxes: Any) -> Any:
    return np.hstack([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])])


def meeting(boxes: Any, others: Any) -> Any:
    """Says for each of the boxes, in rows, whether it overlaps each of the others."""
    x1, y1, x2, y2 = boxes.T[:, :, None]
    return (x1 < others[:, 2]) & (others[:, 0] < x2) & (y1 < others[:, 3]) & (others[:, 1] < y2)


def greys(colours: Any) -> Any:
    return colours[:, :3] @ (30, 59, 11) / 100


def drawing_of(page: Any, placed: Placement) -> Drawing:
    handle = handle_of(page.raw)
    addresses = each(raw.FPDFPage_GetObject, handle, range(raw.FPDFPage_CountObjects(page)))
    texts: dict[int, int] = {}
    found: list[tuple[Handle, int, int, Placement]] = []
    for place, (address, kind) in enumerate(_with_kinds(addresses)):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            texts[address] = place
        elif kind != raw.FPDF_PAGEOBJ_FORM:
            found.append((Handle(address), kind, place, placed))
        else:
            found += [(item, own, place, inner) for item, own, inner in _leaves(address, kind, placed)]
    items, kinds, places, placements = ([row[n] for row in found] for n in range(4))
    return _described(items, kinds, places, placements, texts)


def _with_kinds(addresses: Sequence[int]) -> Iterator[tuple[int, int]]:
    return zip(addresses, map(quick(raw.FPDFPageObj_GetType), map(Handle, addresses)), strict=True)


def _leaves(address: int, kind: int, placed: Placement) -> Iterator[tuple[Handle, int, Placement]]:
    item = Handle(address)
    if kind != raw.FPDF_PAGEOBJ_FORM:
        yield item, kind, placed
        return
    inner, count = _through(item, placed), quick(raw.FPDFFormObj_CountObjects)(item)
    for part, own in _with_kinds(each(raw.FPDFFormObj_GetObject, item, map(ctypes.c_ulong, range(count)))):
        if own != raw.FPDF_PAGEOBJ_TEXT:
            yield from _leaves(part, own, inner)


def _matrix(item: Handle) -> Any:
    matrix = raw.FS_MATRIX()
    quick(raw.FPDFPageObj_GetMatrix)(item, ctypes.byref(matrix))
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _through(form: Handle, placed: Placement) -> Placement:
    a, b, c, d, e, f = _matrix(form).get()

    def inner(boxes: Any) -> Any:
        boxes = np.reshape(boxes, (-1, 4))
        x, y = boxes[:, [0, 0, 2, 2]], boxes[:, [1, 3, 1, 3]]
        corners = np.stack([a * x + c * y + e, b * x + d * y + f], axis=2)
        return placed(np.hstack([corners.min(axis=1), corners.max(axis=1)]))

    return inner


def _described(
    items: list[Any], kinds: list[Any], places: list[Any], placements: list[Any], texts: dict[int, int]
) -> Drawing:
    if not items:
        none = np.zeros(0)
        return Drawing([], none, np.zeros((0, 4)), none, none, none, [], texts)
    boxes = _all_placed(four_values(raw.FPDFPageObj_GetBounds, items, np.float32), placements)
    mode, stroked = ctypes.c_int(), ctypes.c_int()
    draw_mode, outputs = quick(raw.FPDFPath_GetDrawMode), (ctypes.byref(mode), ctypes.byref(stroked))
    modes = [(mode.value, stroked.value) if draw_mode(item, *outputs) else (0, 0) for item in items]
    paints = []
    getters = raw.FPDFPageObj_GetFillColor, raw.FPDFPageObj_GetStrokeColor
    for getter, is_used in zip(getters, np.reshape(modes, (-1, 2)).T, strict=True):
        used, paint = np.flatnonzero(is_used), np.full(len(items), np.nan)
        colours = four_values(getter, [items[n] for n in used], np.uint32)
        paint[used] = np.where(colours[:, 3] > 0, greys(colours), np.nan)
        paints.append(paint)
    return Drawing(items, np.array(kinds), boxes, np.array(places), paints[0], paints[1], placements, texts)


def _all_placed(boxes: Any, placements: Sequence[Placement]) -> Any:
    if len(set(placements)) == 1:
        return placements[0](boxes)
    placed, rows = np.zeros((len(boxes), 4)), dict[Placement, list[int]]()
    for row, placement in enumerate(placements):
        rows.setdefault(placement, []).append(row)
    for placement, own in rows.items():
        placed[own] = placement(boxes[own])
    return placed


def rules_of(drawing: Drawing) -> Rules:
    """Finds the straight lines that a page draws, and its shaded areas."""
    if not 0 < len(drawing.items) <= _MOST_PATHS:
        return Rules()
    boxes, is_stroked, is_filled = drawing.boxes, drawing.strokes >= 0, drawing.fills < _WHITE
    sides = np.sort(boxes[:, 2:] - boxes[:, :2])
    is_thin = sides[:, 0] <= _THICKEST_RULE
    # Word pads a shaded cell with thin strips of its shade.
    is_padding = (drawing.fills > _PALE) & np.isin(drawing.fills, drawing.fills[~is_thin])
    lines = boxes[
        is_thin & (is_stroked | (drawing.fills >= 0) & ~is_padding) & (sides[:, 1] > sides[:, 0])
    ].tolist()
    count, budget = quick(raw.FPDFPath_CountSegments), _MOST_SEGMENTS
    is_shade = is_filled & ~is_thin
    parts: list[Sequence[float]] = []
    placements: list[Placement] = []
    for n in np.flatnonzero(~is_thin & (is_stroked | is_filled) & (sides[:, 1] >= _SMALLEST_CELL)).tolist():
        segments = count(drawing.items[n])
        # A filled path with more corners than a rectangle may be a whole grid of thin ones.
        if (is_stroked[n] or segments > 5) and segments <= budget:
            budget -= segments
            parts += _straight_parts(drawing.items[n], segments, bool(is_stroked[n]))
            placements += [drawing.placements[n]] * (len(parts) - len(placements))
        is_shade[n] &= segments <= 5
    if parts:
        own = _all_placed(np.array(parts), placements)
        lines += own[(own[:, 2:] - own[:, :2]).min(axis=1) <= _THICKEST_RULE].tolist()
    return Rules.of(lines, _visible_edges(boxes[is_shade], drawing.fills[is_shade]))


def _straight_parts(path: Handle, count: int, is_stroked: bool) -> Sequence[Sequence[float]]:
    """Returns the segments of an outline, or the parts of a fill. A curve or a slope is of no table."""
    x, y = ctypes.c_float(), ctypes.c_float()
    outputs, segment_at = (ctypes.byref(x), ctypes.byref(y)), quick(raw.FPDFPath_GetPathSegment)
    point, kind_of = quick(raw.FPDFPathSegment_GetPoint), quick(raw.FPDFPathSegment_GetType)
    strokes: list[list[tuple[float, float]]] = []
    for index in range(count):
        segment = Handle(segment_at(path, index))
        point(segment, *outputs)
        if (kind := kind_of(segment)) == raw.FPDF_SEGMENT_MOVETO or not strokes:
            strokes.append([])
        elif (
            kind != raw.FPDF_SEGMENT_LINETO
            or min(abs(x.value - strokes[-1][-1][0]), abs(y.value - strokes[-1][-1][1])) > _SLOPE
        ):
            return []
        strokes[-1].append((x.value, y.value))
    matrix = _matrix(path)
    if is_stroked:
        return [
            (*matrix.on_point(*a), *matrix.on_point(*b)) for stroke in strokes for a, b in pairwise(stroke)
        ]
    return [(*matrix.on_point(*min(stroke)), *matrix.on_point(*max(stroke))) for stroke in strokes]


def _visible_edges(fills: Any, shades: Any) -> list[list[float]]:
    """Returns the tops and bottoms of fills, but for those that border on the same shade."""
    if not 0 < len(fills) <= _MOST_FILLS:
        return []
    edges = []
    middles, is_alike = (fills[:, 0] + fills[:, 2]) / 2, shades[:, None] == shades
    for side, outwards in ((1, -1.5), (3, 1.5)):
        beyond = np.stack([middles, fills[:, side] + outwards] * 2, axis=1)
        is_hidden = (meeting(beyond, fills) & is_alike).any(axis=1)
        edges += fills[~is_hidden][:, [0, side, 2, side]].tolist()
    return edges

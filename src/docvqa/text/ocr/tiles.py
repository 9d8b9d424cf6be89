"""Finding lines of text on a page of any size, a tile at a time.

Tiles overlap, and the outlines that two tiles give for one line are joined before it is read.
So a line that crosses a seam is read once, and whole.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL.Image import Image

from docvqa.core.geometry import Box, Size

TILE = 1984
OVERLAP = 192
STRIDE = 32
"""The detector takes images whose sides are multiples of this."""
_FLAT = 16
_CORNER_CONTRAST = 24
_FEW_CORNERS = 40
_MARGIN = 4
_ROOM = 64
_LEAST_PART = 400

Point = tuple[float, float]


@dataclass(frozen=True)
class LineShape:
    """Where a line of text lies: four corners in page pixels, clockwise from the top left."""

    corners: Sequence[Point]
    tile: Box

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.corners, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))


def tiles_of(size: Size, corner: Point = (0, 0)) -> list[Box]:
    x, y = corner
    return [Box(x + x1, y + y1, x + x2, y + y2) for y1, y2 in _spans(size[1]) for x1, x2 in _spans(size[0])]


def _spans(length: int) -> Iterator[tuple[int, int]]:
    count = max(1, math.ceil((length - OVERLAP) / (TILE - OVERLAP)))
    step = (length - OVERLAP) / count
    return ((round(index * step), round((index + 1) * step) + OVERLAP) for index in range(count))


def is_blank(image: Image) -> bool:
    return all(np.ptp(np.asarray(band)) < _FLAT for band in image.split())


def inked_part(image: Image) -> Box:
    """Finds the part of a tile that has marks, with some room around it.

    That spares the detector the margins, and it would overlook a few small words in a large empty space.
    """
    grey, whole = np.asarray(image.convert("L").reduce(2), dtype=np.int16), Box.of(image.size)
    # Letters have edges both ways. A rule, a band of colour or a gradient has none in one of them.
    marks = np.abs(np.diff(np.diff(grey, axis=0), axis=1)) >= _FLAT // 2
    columns, rows = (2 * np.flatnonzero(marks.any(axis=axis)) for axis in (0, 1))
    if not columns.size:
        return whole
    ink = Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 2, int(rows[-1]) + 2)
    width, height = (max(side + _ROOM, _LEAST_PART) for side in (ink.width, ink.height))
    return on_stride(Box.around(ink.centre, width, height)).clamped(whole)


def on_stride(box: Box) -> Box:
    """Grows a box to the detector's grid, on which it finds the same lines as in the whole tile."""
    low, high = (
        [edge(side / STRIDE) * STRIDE for side in sides]
        for edge, sides in ((math.floor, box[:2]), (math.ceil, box[2:]))
    )
    return Box(*low, *high)


def has_other_marks(image: Image, tile: Box, known: Sequence[Box]) -> bool:
    """Whether anything outside the known boxes could be writing. Rules, plain shapes and shading cannot."""
    grey = image.convert("L")
    # The corners of large, soft letters show only once they are reduced.
    for factor in (1, 4):
        pixels = np.asarray(grey.reduce(factor), dtype=np.int16)
        corners = np.abs(np.diff(np.diff(pixels, axis=0), axis=1)) > _CORNER_CONTRAST
        for box in known:
            grown = Box.around(box.centre, box.width + 2 * _MARGIN, box.height + 2 * _MARGIN)
            x1, y1, x2, y2 = grown.clamped(tile).mapped(tile, Box.of(pixels.shape[::-1])).rounded()
            corners[y1:y2, x1:x2] = False
        if corners.sum() > _FEW_CORNERS:
            return True
    return False


def joined(outlines: Sequence[LineShape]) -> list[LineShape]:
    shapes = [shapely.MultiPoint(outline.corners).convex_hull for outline in outlines]
    tree = shapely.STRtree(shapes)
    taken: set[int] = set()
    lines = []
    for first, outline in enumerate(outlines):
        if first in taken:
            continue
        taken.add(first)
        group = [first]
        for a in group:
            for b in map(int, tree.query(shapes[a])):
                if b not in taken and _same_line(shapes[a], shapes[b], outlines[a].tile, outlines[b].tile):
                    taken.add(b)
                    group.append(b)
        if len(group) > 1:
            outline = LineShape(_corners(shapely.union_all([shapes[i] for i in group])), outline.tile)
        lines.append(outline)
    return lines


def _same_line(a: shapely.Geometry, b: shapely.Geometry, tile_a: Box, tile_b: Box) -> bool:
    if tile_a == tile_b or not (common := a & b).area:
        return False
    seen_by_both = shapely.box(*tile_a.clamped(tile_b))
    coincide = common.area > min((a & seen_by_both).area, (b & seen_by_both).area) / 2
    # The padded outlines of neighbouring lines overlap too, but only by a sliver.
    return bool(coincide and _thickness(common) > min(_thickness(a), _thickness(b)) / 2)


def _thickness(shape: shapely.Geometry) -> float:
    top_left, top_right, _, bottom_left = _corners(shape)
    return min(math.dist(top_left, top_right), math.dist(top_left, bottom_left))


def _corners(shape: shapely.Geometry) -> list[Point]:
    points = sorted(shapely.oriented_envelope(shape).exterior.coords[:4])
    left, right = (sorted(pair, key=lambda point: point[1]) for pair in (points[:2], points[2:]))
    return [left[0], right[0], right[1], left[1]]

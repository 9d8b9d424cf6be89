"""Finds a tile's lines of text, and shows the detector no more pixels than that takes."""

from collections.abc import Sequence

import shapely
from PIL.Image import Image

from docvqa.core.geometry import Box
from docvqa.text.engines import OcrRuntime
from docvqa.text.ocr import rapidocr
from docvqa.text.ocr.tiles import LineShape, Point, inked_part, on_stride

# A smaller image is enlarged.
_FEW_PIXELS = 150_000
_ENLARGEMENT = 2
_GLANCE = 0.5
_ROOM = 32
_MOSTLY = 0.4
_SHADES = 32


def lines_in(
    runtime: OcrRuntime, image: Image, tile: Box, known: Sequence[Box], scale: float
) -> list[LineShape]:
    """Finds the lines in an image that shows `tile`, and that loses nothing at `scale` times its size.

    A photograph beside `known` words seldom holds writing, so there it first looks for traces at half size.
    """

    def placed(outlines: list[list[Point]], part: Box) -> list[LineShape]:
        seen = part.mapped(whole, tile)
        return [LineShape([(seen.x1 + x, seen.y1 + y) for x, y in corners], tile) for corners in outlines]

    whole, inked = Box.of(image.size), inked_part(image)
    scale = _ENLARGEMENT if inked.area < _FEW_PIXELS else scale
    parts = [inked]
    if known and _is_photograph(image.crop(inked)):
        traces = placed(rapidocr.detect(runtime, image.crop(inked), scale * _GLANCE, faint=True), inked)
        unknown = [trace.box.mapped(tile, whole) for trace in traces if not is_known(trace.box, known)]
        parts = [part.clamped(inked) for part in _around(unknown)]
    return [
        line
        for part in parts
        if part.area
        for line in placed(rapidocr.detect(runtime, image.crop(part), scale), part)
    ]


def is_known(line: Box, known: Sequence[Box]) -> bool:
    return sum(line.clamped(box).area for box in known) > _MOSTLY * line.area


def _is_photograph(image: Image) -> bool:
    """Charts and screenshots, whose print may be too small for half size, are mostly of one shade."""
    shades = image.convert("L").point(lambda grey: grey * _SHADES // 256).histogram()
    return 2 * max(shades) < sum(shades)


def _around(lines: Sequence[Box]) -> list[Box]:
    """Returns rectangles that do not overlap, around those lines and their surroundings."""
    grown = (Box.around(line.centre, line.width + _ROOM, line.height + _ROOM) for line in lines)
    shapes = [shapely.box(*on_stride(box)) for box in grown]
    while len(merged := shapely.envelope(shapely.get_parts(shapely.union_all(shapes)))) < len(shapes):
        shapes = list(merged)
    return [Box(*map(round, shape.bounds)) for shape in shapes]

"""From a view to pixels, exactly or by a shortcut. Neither holds a large page in memory to shrink it."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from PIL import Image

from docvqa.core.geometry import Box, Size
from docvqa.core.views import Crop, Resize, View
from docvqa.pages.rasters import DiskRaster, MemoryRaster, Raster, Rect, spans

_CHEAP_SOURCE = 4_000_000
_CHEAP_STEP = 16_000_000


def exact(raster: Raster, view: View) -> Image.Image:
    """Returns what Pillow gives for the view's operations. It may be shared, and may be mode L."""
    start = _leading_crops(view)
    rest = view.ops[len(start.ops) :]
    if rest and isinstance(rest[0], Resize) and _shrinks_in_strips(raster, start, rest[0]):
        image, rest = _shrunk(raster, start.box.rounded(), rest[0]), rest[1:]
    else:
        image = framed(start, start.size, lambda box, _: raster.read(box.rounded()))
    for op in rest:
        if isinstance(op, Crop):
            image = image.crop(op.box)
        else:
            image = image.resize(op.size, op.resample, op.box, op.reducing_gap)
    return image


def at_size(raster: Raster, view: View, size: Size) -> Image.Image:
    """Renders the view at `size`: exactly where that is cheap, and else resampled once, from the page."""
    start = _leading_crops(view)
    cheap = math.prod(start.size) <= _CHEAP_SOURCE and all(
        math.prod(op.size) <= _CHEAP_STEP for op in view.ops
    )
    if size == view.size and (start == view or cheap):
        return exact(raster, view)
    return framed(view, size, lambda box, size: _resampled(raster, box, size))


def framed(view: View, size: Size, draw: Callable[[Box, Size], Image.Image]) -> Image.Image:
    """Renders a view with `draw`, which gives a box of the page at a size. The rest is black."""
    box = view.box
    x1, y1, x2, y2 = box.mapped(view.frame, Box.of(size)).rounded()
    if not box.area or x2 <= x1 or y2 <= y1:
        return Image.new("L", size)
    part = draw(box, (x2 - x1, y2 - y1))
    return part if part.size == size else part.crop((-x1, -y1, size[0] - x1, size[1] - y1))


def reduced(raster: Raster, rect: Rect, factors: Size) -> Image.Image:
    """Applies Pillow's `reduce` to a part of the page."""
    if factors == (1, 1):
        return raster.read(rect)
    if isinstance(raster, MemoryRaster):
        return raster.image.reduce(factors, rect)
    x1, y1, x2, y2 = rect
    image = Image.new(raster.mode, (math.ceil((x2 - x1) / factors[0]), math.ceil((y2 - y1) / factors[1])))
    for top, bottom in spans(y1, y2, x2 - x1, factors[1]):
        image.paste(raster.read((x1, top, x2, bottom)).reduce(factors), (0, (top - y1) // factors[1]))
    return image


def _leading_crops(view: View) -> View:
    return replace(view, ops=tuple(takewhile(lambda op: isinstance(op, Crop), view.ops)))


def _resampled(raster: Raster, box: Box, size: Size) -> Image.Image:
    x, y = math.floor(box.x1), math.floor(box.y1)
    fx, fy = max(1, int(box.width / size[0])), max(1, int(box.height / size[1]))
    image = reduced(raster, (x, y, math.ceil(box.x2), math.ceil(box.y2)), (fx, fy))
    inner = ((box.x1 - x) / fx, (box.y1 - y) / fy, (box.x2 - x) / fx, (box.y2 - y) / fy)
    return image.resize(size, Image.Resampling.BICUBIC, inner)


def _shrinks_in_strips(raster: Raster, start: View, op: Resize) -> bool:
    width, height = start.size
    return (
        isinstance(raster, DiskRaster)
        and start.box.rounded() == start.frame.rounded()
        and op.box in (None, (0, 0, width, height))
        and op.resample != Image.Resampling.NEAREST
        and op.size[0] < width
        and op.size[1] < height
    )


def _shrunk(raster: Raster, rect: Rect, op: Resize) -> Image.Image:
    """Follows the steps of Pillow's `resize`, and does the first one a strip at a time."""
    x1, y1, x2, y2 = rect
    width, height = x2 - x1, y2 - y1
    if op.reducing_gap:
        fx = int(width / op.size[0] / op.reducing_gap) or 1
        fy = int(height / op.size[1] / op.reducing_gap) or 1
        if fx > 1 or fy > 1:
            image = reduced(raster, rect, (fx, fy))
            return image.resize(op.size, op.resample, (0, 0, width / fx, height / fy))
    # Each pass rounds, so their order matters. This is how Pillow chooses it.
    if height - op.size[1] > 2 * (width - op.size[0]):
        short = Image.new(raster.mode, (width, op.size[1]))
        for left, right in spans(x1, x2, height // 4):
            strip = raster.read((left, y1, right, y2))
            short.paste(strip.resize((strip.width, op.size[1]), op.resample), (left - x1, 0))
        return short.resize(op.size, op.resample)
    narrow = Image.new(raster.mode, (op.size[0], height))
    for top, bottom in spans(y1, y2, width):
        strip = raster.read((x1, top, x2, bottom))
        narrow.paste(strip.resize((op.size[0], strip.height), op.resample), (0, top - y1))
    return narrow.resize(op.size, op.resample)

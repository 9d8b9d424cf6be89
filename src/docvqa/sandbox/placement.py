"""Where on its page an image lies after it has been turned, flipped, cropped or resized."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL.Image import Transpose

from docvqa.core.geometry import Box, Size
from docvqa.core.views import View


class Affine(NamedTuple):
    """Takes a point of an image to the point of its source, with the coefficients of Pillow's `transform`."""

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float

    @classmethod
    def onto(cls, box: Sequence[float], size: Size) -> "Affine":
        """The map of an image of `size` that shows this box of its source."""
        x1, y1, x2, y2 = box
        return cls((x2 - x1) / (size[0] or 1), 0, x1, 0, (y2 - y1) / (size[1] or 1), y1)

    @classmethod
    def transposing(cls, method: Transpose, source: Size) -> "Affine":
        width, height = source
        return {
            Transpose.FLIP_LEFT_RIGHT: cls(-1, 0, width, 0, 1, 0),
            Transpose.FLIP_TOP_BOTTOM: cls(1, 0, 0, 0, -1, height),
            Transpose.ROTATE_90: cls(0, -1, width, 1, 0, 0),
            Transpose.ROTATE_180: cls(-1, 0, width, 0, -1, height),
            Transpose.ROTATE_270: cls(0, 1, 0, -1, 0, height),
            Transpose.TRANSPOSE: cls(0, 1, 0, 1, 0, 0),
            Transpose.TRANSVERSE: cls(0, -1, width, -1, 0, height),
        }[method]

    def at(self, x: float, y: float) -> tuple[float, float]:
        return self.a * x + self.b * y + self.c, self.d * x + self.e * y + self.f

    def then(self, outer: "Affine") -> "Affine":
        (c, f), (x1, y1), (x2, y2) = (outer.at(*self.at(*point)) for point in ((0, 0), (1, 0), (0, 1)))
        return Affine(x1 - c, x2 - c, c, y1 - f, y2 - f, f)

    def shown(self, origin: View, size: Size) -> View | None:
        """The part of `origin` that an image of `size` shows, if this map takes it to the page."""
        corners = (self.at(x, y) for x in (0, size[0]) for y in (0, size[1]))
        box = Box.enclosing(Box(x, y, x, y) for x, y in corners).clamped(origin.box)
        if not box.area >= 1:
            return None
        return origin if box.rounded() == origin.box.rounded() else origin.region(box)

"""Boxes and sizes. The origin is the top left corner."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

Size = tuple[int, int]


class Box(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def of(cls, size: Size) -> "Box":
        return cls(0, 0, *size)

    @classmethod
    def around(cls, centre: tuple[float, float], width: float, height: float) -> "Box":
        x, y = centre
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @classmethod
    def enclosing(cls, boxes: Iterable["Box"]) -> "Box":
        return reduce(cls.union, boxes)

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return max(0, self.width) * max(0, self.height)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2

    def ordered(self) -> "Box":
        """The same rectangle, whichever two opposite corners it was given by."""
        (x1, x2), (y1, y2) = sorted((self.x1, self.x2)), sorted((self.y1, self.y2))
        return Box(x1, y1, x2, y2)

    def clamped(self, limit: "Box") -> "Box":
        """The part inside `limit`; without area when the two do not meet."""
        x1, x2 = (min(max(x, limit.x1), limit.x2) for x in (self.x1, self.x2))
        y1, y2 = (min(max(y, limit.y1), limit.y2) for y in (self.y1, self.y2))
        return Box(x1, y1, x2, y2)

    def union(self, other: "Box") -> "Box":
        return Box(
            min(self.x1, other.x1), min(self.y1, other.y1), max(self.x2, other.x2), max(self.y2, other.y2)
        )

    def scaled(self, factor: float) -> "Box":
        """Grown or shrunk about its centre."""
        return Box.around(self.centre, self.width * factor, self.height * factor)

    def mapped(self, source: "Box", target: "Box") -> "Box":
        """Where this box lies once `source` is stretched onto `target`."""
        sx = target.width / source.width if source.width else 0
        sy = target.height / source.height if source.height else 0
        x1, x2 = (target.x1 + (x - source.x1) * sx for x in (self.x1, self.x2))
        y1, y2 = (target.y1 + (y - source.y1) * sy for y in (self.y1, self.y2))
        return Box(x1, y1, x2, y2)

    def rounded(self) -> tuple[int, int, int, int]:
        """Whole pixels, rounded as Pillow's `crop` rounds."""
        return round(self.x1), round(self.y1), round(self.x2), round(self.y2)

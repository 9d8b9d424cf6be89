"""The tilt of a scan: the angle at which its ink falls into the sharpest rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.Image import Image

from docvqa.core.geometry import Box
from docvqa.text.ocr.tiles import Point

_MAX_DEGREES = 10
_EDGE_CONTRAST = 32
_POINTS_PER_LINE = 400
_MAX_POINTS = 20_000
_LEAST_GAIN = 1.05
_LEAST_WITHIN_LINES = 0.97


def ink_of(crop: Image, box: Box) -> Any:
    """Samples the points on the edges of a line's letters, in page pixels."""
    grey = np.asarray(crop.convert("L"), dtype=np.int16)
    edges = np.abs(grey[1:, 1:] - grey[:-1, :-1]) > _EDGE_CONTRAST
    points = np.argwhere(edges)[:, ::-1] + (box.x1, box.y1)
    return _sample(points, _POINTS_PER_LINE)


def tilt_of(ink: Sequence[Any], sideways: bool) -> float:
    """Measures a page's tilt in degrees clockwise, from the points of each line."""
    points = np.concatenate([np.insert(line, 2, number, axis=1) for number, line in enumerate(ink)])
    x, y, line = _sample(points, _MAX_POINTS).T
    if not x.size:
        return 0
    x, y = (y, -x) if sideways else (x, y)

    def rows(degrees: float) -> Any:
        return y * math.cos(math.radians(degrees)) - x * math.sin(math.radians(degrees))

    def over_the_page(degrees: float) -> float:
        return _sharpness(rows(degrees))

    def within_lines(degrees: float) -> float:
        level = rows(degrees)
        centres = np.bincount(line.astype(int), level) / np.bincount(line.astype(int)).clip(1)
        level -= centres[line.astype(int)]
        return _sharpness(level + line * 2 * np.ptp(level))

    rough = max(np.arange(-_MAX_DEGREES, _MAX_DEGREES + 0.1, 0.25), key=over_the_page)
    best = max(rough + np.arange(-0.2, 0.21, 0.05), key=over_the_page)
    # Scattered labels line up at some angle by chance, but then the letters within each do not.
    # Within short lines, such as a table's cells, a slight tilt makes no difference either way.
    is_sharper = over_the_page(best) > _LEAST_GAIN * over_the_page(0)
    tilted = is_sharper and within_lines(best) > _LEAST_WITHIN_LINES * within_lines(0)
    return float(best) if tilted else 0


def _sharpness(rows: Any) -> float:
    counts = np.convolve(np.bincount(np.rint(rows - rows.min()).astype(int)), (1, 2, 3, 2, 1))
    return float(counts @ counts)


def around_rotated(points: Sequence[Point], degrees: float) -> Box:
    """Returns the box around the points, once they are rotated clockwise about the origin."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    xs, ys = [x * cos - y * sin for x, y in points], [x * sin + y * cos for x, y in points]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _sample(points: Any, most: int) -> Any:
    return points if len(points) <= most else np.random.default_rng(0).permutation(points)[:most]

"""Naming the points of a plot in place, each where it covers no other name and no point."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

# In points.
_DISTANCES = (6, 14, 24, 36, 50, 68, 90, 120, 160)
_ANGLES = (0, 180, 35, -35, 145, -145, 70, -70, 110, -110)
_MARKER = 5
_PADDING = 1.5


def label_points(
    axes: Axes, points: Sequence[tuple[float, float]], labels: Sequence[str], colours: Sequence[str]
) -> None:
    """Writes a label beside each point, with a line to it if the label had to move away.

    Call it last, since it fixes the layout.
    """
    figure: Any = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    scale = figure.dpi / 72
    centres = [tuple(axes.transData.transform(point)) for point in points]
    taken = [Bbox([centre, centre]).padded(_MARKER * scale) for centre in centres]
    # The most crowded points choose first.
    crowding = [sum(1 / (1 + math.dist(one, other)) for other in centres) for one in centres]
    for n in sorted(range(len(points)), key=lambda n: -crowding[n]):
        style: dict[str, Any] = {"textcoords": "offset points", "fontsize": 7.5, "va": "center"}
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
        label = axes.annotate(labels[n], points[n], (0, 0), bbox=backing, annotation_clip=False, **style)
        width, height = label.get_window_extent().padded(_PADDING * scale).size

        def spot(
            distance: float, angle: float, n: int = n, size: tuple[float, float] = (width, height)
        ) -> Bbox:
            x = centres[n][0] + distance * scale * math.cos(math.radians(angle))
            y = centres[n][1] + distance * scale * math.sin(math.radians(angle))
            return Bbox.from_bounds(x - size[0] * (abs(angle) > 90), y - size[1] / 2, *size)

        spots = [(distance, spot(distance, angle)) for distance in _DISTANCES for angle in _ANGLES]
        distance, box = min(spots, key=lambda one: (one[1].count_overlaps(taken), _leaves(one[1], axes.bbox)))
        taken.append(box)
        left, middle = box.x0 + _PADDING * scale, (box.y0 + box.y1) / 2
        label.set_position(((left - centres[n][0]) / scale, (middle - centres[n][1]) / scale))
        if distance > _DISTANCES[0]:
            near = min(max(centres[n][0], box.x0), box.x1), min(max(centres[n][1], box.y0), box.y1)
            line = {"arrowstyle": "-", "color": colours[n], "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
            axes.annotate("", points[n], tuple(axes.transData.inverted().transform(near)), arrowprops=line)


def _leaves(box: Bbox, frame: Bbox) -> bool:
    return not (frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1))

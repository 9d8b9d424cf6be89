"""Frames in which every cell is a picture with its label. Read as rows, labels would lose their places."""

from bisect import bisect
from collections.abc import Iterator, Sequence

from docvqa.core.geometry import Box
from docvqa.pages.phrases import Phrase, around
from docvqa.pages.tables.rules import Rules, frames
from docvqa.util.groups import group_by

_FEWEST_CELLS = 4
# In line heights. Some programs draw a cell's borders as thin images.
_SMALLEST_PICTURE = 0.3


def gallery_labels(phrases: Sequence[Phrase], rules: Rules, pictures: Sequence[Box]) -> Iterator[Phrase]:
    """Yields the phrases of each frame that has no figures, and a picture beside the text of every cell."""
    for frame in frames(rules) if len(pictures) >= _FEWEST_CELLS else ():
        yield from _labels_in(frame, phrases, rules.within(frame), pictures)


def _labels_in(frame: Box, phrases: Sequence[Phrase], rules: Rules, pictures: Sequence[Box]) -> list[Phrase]:
    columns, rows = [rule.at for rule in rules.down], [rule.at for rule in rules.across]

    def cell_of(box: Box) -> tuple[int, int] | None:
        x, y = box.centre
        is_inside = frame.x1 < x < frame.x2 and frame.y1 < y < frame.y2
        return (bisect(columns, x), bisect(rows, y)) if is_inside else None

    texts, shown = group_by(phrases, lambda phrase: cell_of(around([phrase]))), group_by(pictures, cell_of)
    texts.pop(None, None)
    if len(texts) < _FEWEST_CELLS or not all(
        _is_label(own, shown.get(cell, [])) for cell, own in texts.items()
    ):
        return []
    return [phrase for own in texts.values() for phrase in own]


def _is_label(phrases: Sequence[Phrase], pictures: Sequence[Box]) -> bool:
    """A picture under the text is the cell's shading."""
    text, least = around(phrases), _SMALLEST_PICTURE * phrases[0].height
    return not any(phrase.is_figure for phrase in phrases) and any(
        min(picture.width, picture.height) > least and not picture.clamped(text).area for picture in pictures
    )

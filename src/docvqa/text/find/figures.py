"""The pictures, charts and tables of a page, from the images, shapes and text that its file holds."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from docvqa.core.documents import Figure
from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import EmbeddedImage, Layer
from docvqa.text.find.outline import captions_in
from docvqa.text.find.tables import rows_in

# In page pixels.
_CELL = 12
_LEAST_AREA = 25_000
_LEAST_SIDE = 60
_LABEL_REACH = 16
_CAPTION_REACH = 200
_RULE = 4
_LEAST_SHAPES = 2
_HEADER = 0.065
# The share of a figure that text covers.
_LEAST_WRITTEN, _MOST_WRITTEN = 0.15, 0.4
_LEAST_ROWS = 3
_LEAST_REPEATS = 2
_MARGIN = 0.15
_LONGEST_LABEL = 80
# A share of the page. Anything larger is a background, a frame or a scan.
_MOST_AREA = 0.8
# Left-hand and right-hand pages may each have their own banner.
_NEARBY = (-4, -2, -1, 1, 2, 4)


class Marks(NamedTuple):
    images: Sequence[EmbeddedImage]
    shapes: Sequence[Box]


async def read_figures(document: OpenDocument, page: int) -> list[Figure]:
    async def marks(number: int) -> Marks:
        layer = await document.layer(number) or Layer()
        return Marks(layer.images, await document.shapes(number))

    (file, place), nearby = document.file_of(page), []
    for step in (step for step in _NEARBY if 0 <= place + step < len(file.pages)):
        with suppress(PageError):
            nearby.append(await marks(page + step))
    layer, whole = await document.layer(page) or Layer(), document.views[page].box
    images, shapes = without_banners(whole, await marks(page), nearby)
    return await asyncio.to_thread(figures_on, page, whole, layer.blocks, images, shapes)


def figures_on(
    page: int, whole: Box, blocks: Sequence[Block], images: Sequence[Box], shapes: Sequence[Box]
) -> list[Figure]:
    """Finds a page's figures. A caption with nothing beside it gives one whose box is the whole page."""
    captions = [block for _, block in captions_in(blocks) if block.box.y2 > _HEADER * whole.height]
    tables = [_with_rules(rows.box, shapes) for rows in rows_in(blocks) if len(rows.cells) >= _LEAST_ROWS]
    found = []
    for pictures, drawn in _clusters(whole, images, shapes):
        box = Box.enclosing([*pictures, *drawn])
        if box.area < _LEAST_AREA or min(box.width, box.height) < _LEAST_SIDE:
            continue
        inside = [table for table in tables if table.clamped(box).area > table.area / 2]
        # The box of a paragraph that flows round a chart lies over it, and does not count.
        within = (block.box for block in blocks if block.box.clamped(box).area > 0.7 * block.box.area)
        written = sum(one.area for one in within) / box.area
        rules = [shape for shape in drawn if min(shape.width, shape.height) <= _RULE]
        is_grid = len(rules) > 0.6 * len(drawn) and sum(rule.height > _CELL for rule in rules) > 2
        is_table = not pictures and (
            sum(table.area for table in inside) > box.area / 2 or (is_grid and written > _LEAST_WRITTEN)
        )
        # Underlines and shading among prose are no chart.
        if pictures or is_table or (len(drawn) - len(rules) >= _LEAST_SHAPES and written < _MOST_WRITTEN):
            tables = [table for table in tables if table not in inside]
            box = Box.enclosing([box, *inside, *_labels(box, blocks, captions)])
            found.append(
                Figure(
                    page,
                    "table" if is_table else "chart" if len(drawn) > len(pictures) else "picture",
                    box,
                    None,
                )
            )
    found += [Figure(page, "table", box, None) for box in tables]
    return sorted(_captioned(page, whole, found, captions), key=lambda one: (one.box.y1, one.box.x1))


def without_banners(whole: Box, own: Marks, nearby: Sequence[Marks]) -> tuple[list[Box], list[Box]]:
    """Returns a page's images and shapes, but for the pictures and margins that nearby pages repeat."""
    least = min(_LEAST_REPEATS, len(nearby)) or 1
    images = Counter(image for other in nearby for image in set(other.images))
    shapes = Counter(shape for other in nearby for shape in set(other.shapes))
    x, y = whole.width * _MARGIN / 2, whole.height * _MARGIN
    body = Box(x, y, whole.width - x, whole.height - y)

    def is_marginal(box: Box) -> bool:
        return not (body.x1 < box.centre[0] < body.x2 and body.y1 < box.centre[1] < body.y2)

    return (
        [image.box for image in own.images if images[image] < least],
        [shape for shape in own.shapes if shapes[shape] < least or not is_marginal(shape)],
    )


def _clusters(whole: Box, images: Sequence[Box], shapes: Sequence[Box]) -> list[tuple[list[Box], list[Box]]]:
    """Groups the images and shapes that lie close together."""
    from scipy import ndimage

    cell = max(_CELL, math.sqrt(whole.area) / 500)
    marks = [(box, n < len(images)) for n, box in enumerate([*images, *shapes])]
    marks = [(box, is_image) for box, is_image in marks if box.area < _MOST_AREA * whole.area]
    grid = np.zeros((int(whole.height / cell) + 2, int(whole.width / cell) + 2), bool)
    for box, _ in marks:
        grid[int(box.y1 / cell) : int(box.y2 / cell) + 2, int(box.x1 / cell) : int(box.x2 / cell) + 2] = True
    labels, clusters = ndimage.label(grid)[0], dict[int, tuple[list[Box], list[Box]]]()
    for box, is_image in marks:
        label = labels[int(box.y1 / cell), int(box.x1 / cell)]
        clusters.setdefault(label, ([], []))[not is_image].append(box)
    return list(clusters.values())


def _with_rules(table: Box, shapes: Sequence[Box]) -> Box:
    """Widens a table to the rules above and below it, which span columns that its rows may have lost."""
    across = (shape for shape in shapes if shape.height <= _RULE and shape.width > 0.9 * table.width)
    return Box.enclosing([table, *(rule for rule in across if _gap(rule, table) <= 2 * _LABEL_REACH)])


def _labels(box: Box, blocks: Sequence[Block], captions: Sequence[Block]) -> list[Box]:
    """Finds the short texts at a figure's edge, such as those of an axis."""
    taken = {caption.box for caption in captions}
    short = (block.box for block in blocks if len(block.text) <= _LONGEST_LABEL and block.box not in taken)
    return [label for label in short if _gap(label, box) <= _LABEL_REACH]


def _captioned(page: int, whole: Box, figures: list[Figure], captions: Sequence[Block]) -> list[Figure]:
    """Pairs figures with captions, the closest first. A table's caption prefers a table."""
    kinds = [name[0] for name, _ in captions_in(captions)]
    is_table = [kind == "tab" for kind in kinds]
    pairs = sorted(
        (gap + _CAPTION_REACH / 2 * (is_table[c] != (figure.kind == "table")), f, c)
        for f, figure in enumerate(figures)
        for c, caption in enumerate(captions)
        if (gap := _gap(caption.box, figure.box)) <= _CAPTION_REACH
        and caption.box.x1 < figure.box.x2
        and figure.box.x1 < caption.box.x2
    )
    left = dict(enumerate(captions))
    for _, f, c in pairs:
        if c in left and not figures[f].caption:
            is_chart = figures[f].kind == "table" and kinds[c] in ("fig", "cha")
            kind = "table" if is_table[c] else "chart" if is_chart else figures[f].kind
            figures[f] = Figure(page, kind, figures[f].box, left.pop(c).text)
    return figures + [Figure(page, "table" if is_table[c] else "chart", whole, left[c].text) for c in left]


def _gap(a: Box, b: Box) -> float:
    return max(a.x1 - b.x2, b.x1 - a.x2, a.y1 - b.y2, b.y1 - a.y2, 0)

"""Many pages in a few looks, as contact sheets."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image, ImageDraw, ImageFont
from pydantic import PositiveInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.geometry import Box, Size
from docvqa.core.solver import Feature, Use
from docvqa.core.views import Edited, Picture, View, source_view
from docvqa.tools.look import LookTool
from docvqa.tools.navigation import chosen_pages

_GAP = 8
_LABEL = 28


class Overview(LookTool):
    """A tool that asks a vision model about contact sheets of many pages.

    A page takes about `page_pixels`, and a sheet at most `sheet_pixels` or what the model accepts.
    """

    template = "tools/overview"
    instructions: str | None = "vlm/overview"
    page_pixels: PositiveInt = 240_000
    sheet_pixels: PositiveInt = 2_600_000

    @property
    def uses(self) -> frozenset[Use]:
        return super().uses | {Feature.CROPS}

    async def run(self, episode: Episode, pages: Any, query: str) -> list[dict[str, Any]]:
        if not (indexes := chosen_pages(episode, pages)):
            return []
        tile, columns, rows = self._grid(episode, [episode.views[index].size for index in indexes])
        count = math.ceil(len(indexes) / (columns * rows))
        # Before any is drawn, so that a request for too many is refused at once.
        episode.ledger.check_looks(count)
        each = math.ceil(len(indexes) / count)
        groups = [indexes[start : start + each] for start in range(0, len(indexes), each)]
        sheets = [await _sheet(episode, group, tile, columns) for group in groups]
        replies = await self.look(episode, [(sheet, query) for sheet in sheets])
        return [{"pages": group, "reply": reply} for group, reply in zip(groups, replies, strict=True)]

    def _grid(self, episode: Episode, sizes: Sequence[Size]) -> tuple[Size, int, int]:
        """Returns a tile's size, and the columns and rows of the fullest sheet that the model can take."""
        limits = episode.model(self.role).images
        aspect = min(3, max(1 / 3, sorted(width / height for width, height in sizes)[len(sizes) // 2]))
        width, height = (round(math.sqrt(self.page_pixels * ratio)) for ratio in (aspect, 1 / aspect))
        across, down = width + _GAP, height + _LABEL + _GAP
        most = max(1, min(self.sheet_pixels, limits.max_pixels) // (across * down))
        grids = [
            (columns, max(1, min(most // columns, limits.max_side // down)))
            for columns in range(1, max(1, min(most, limits.max_side // across)) + 1)
        ]
        square = [grid for grid in grids if 0.5 <= grid[0] * across / (grid[1] * down) <= 2] or grids
        return (width, height), *max(square, key=math.prod)


async def _sheet(episode: Episode, indexes: Sequence[int], tile: Size, columns: int) -> Edited:
    pictures = [episode.views[index] for index in indexes]
    images = await gather_or_cancel(_thumbnail(episode, picture, tile) for picture in pictures)
    sheet = await asyncio.to_thread(_drawn, indexes, images, tile, min(columns, len(indexes)))
    shown = tuple(view.page for view in map(source_view, pictures) if view)
    return replace(await episode.pages.keep(sheet, None), pages=shown)


async def _thumbnail(episode: Episode, picture: Picture, tile: Size) -> Image.Image:
    scale = min(tile[0] / picture.size[0], tile[1] / picture.size[1])
    width, height = (max(1, round(side * scale)) for side in picture.size)
    pixels = await episode.pages.pixels(
        picture.resize((width, height)) if isinstance(picture, View) else picture
    )
    return await asyncio.to_thread(pixels.resize, (width, height))


def _drawn(indexes: Sequence[int], images: Sequence[Image.Image], tile: Size, columns: int) -> Image.Image:
    across, down = tile[0] + _GAP, tile[1] + _LABEL + _GAP
    sheet = Image.new("RGB", (columns * across, math.ceil(len(images) / columns) * down), "#555555")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_LABEL - 6)
    for position, (index, image) in enumerate(zip(indexes, images, strict=True)):
        x, y = position % columns * across + _GAP // 2, position // columns * down + _GAP // 2
        bar = Box(x, y, x + tile[0] - 1, y + _LABEL - 1)
        draw.rectangle(bar, "#ffe14d")
        draw.text(bar.centre, f"pages[{index}]", "black", font, anchor="mm")
        sheet.paste(image, (x + (tile[0] - image.width) // 2, y + _LABEL))
    return sheet

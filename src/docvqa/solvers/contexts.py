"""What of a document goes into a solver's one call."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from PIL import Image
from pydantic import NonNegativeInt, PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.geometry import Box
from docvqa.core.settings import Settings
from docvqa.core.solver import Feature, Use
from docvqa.core.views import Picture, View
from docvqa.tools.vision import downscale


@dataclass(frozen=True)
class Shown:
    parts: Sequence[str | Picture]
    left_out: int = 0


class Context(Settings):
    @property
    def uses(self) -> frozenset[Use]:
        return frozenset()

    @abstractmethod
    async def show(self, episode: Episode) -> Shown: ...


class FirstPages(Context):
    """Shows the first pages whole, each after its `label`, a prompt template."""

    max_pages: NonNegativeInt | None = 10
    max_pixels: PositiveInt | None = None
    label: str | None = "direct/page_label"

    async def show(self, episode: Episode) -> Shown:
        pages = episode.views[: self.max_pages]
        parts: list[str | Picture] = []
        for number, page in enumerate(pages, start=1):
            if self.label:
                parts.append(episode.render(self.label, number=number))
            parts.append(await downscale(episode, page, self.max_pixels))
        return Shown(parts, left_out=len(episode.views) - len(pages))


class StackedPages(Context):
    """Shows the pages as one image: at the width of the widest, one below another, and shrunk to fit."""

    max_height: PositiveInt = 16_384
    max_width: PositiveInt = 4096

    async def show(self, episode: Episode) -> Shown:
        pages = episode.views
        ratios = [page.size[1] / page.size[0] for page in pages]
        widest = max(page.size[0] for page in pages)
        width = max(1, min(widest, self.max_width, int(self.max_height / sum(ratios))))
        sizes = [(width, max(1, int(width * ratio))) for ratio in ratios]
        if len(pages) == 1:
            return Shown([await downscale(episode, pages[0], sizes[0][0] * sizes[0][1])])
        stack = Image.new("RGB", (width, sum(height for _, height in sizes)))
        top = 0
        for page, size in zip(pages, sizes, strict=True):
            pixels = await episode.pages.pixels(page.resize(size) if isinstance(page, View) else page)
            stack.paste(await asyncio.to_thread(pixels.resize, size), (0, top))
            top += size[1]
        return Shown([await episode.pages.keep(stack, None)])


class SearchHits(Context):
    """Shows the best hits for the question. A crop is the hit's box and `margin` pixels around it."""

    k: PositiveInt = 5
    form: Literal["text", "crops", "both"] = "both"
    margin: NonNegativeInt = 120

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset({Feature.TEXT} if self.form == "text" else {Feature.TEXT, Feature.CROPS})

    async def show(self, episode: Episode) -> Shown:
        hits = await episode.text.search(episode.question.text, self.k)
        parts: list[str | Picture] = [episode.render("direct/hits", count=len(hits))]
        for hit in hits:
            parts.append(episode.render("direct/hit", hit=hit, with_text=self.form != "crops"))
            page = episode.views[hit.page]
            if self.form != "text" and isinstance(page, View):
                box = Box.around(
                    hit.box.centre, hit.box.width + 2 * self.margin, hit.box.height + 2 * self.margin
                )
                parts.append(page.crop(box.clamped(Box.of(page.size))))
        return Shown([*parts, *unread_note(episode)])


def unread_note(episode: Episode) -> list[str]:
    """Returns a sentence that tells a model which pages' text it has gone without, if there are any."""
    pages = episode.text.unread
    return [episode.render("loop/unread_pages", pages=pages)] if pages else []

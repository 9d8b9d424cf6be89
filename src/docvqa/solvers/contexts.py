"""What of a document goes into a solver's one call."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from PIL import Image
from pydantic import NonNegativeInt, PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.errors import ContextOverflow, EpisodeError
from docvqa.core.geometry import Box
from docvqa.core.settings import Settings
from docvqa.core.solver import Feature, Use
from docvqa.core.views import Picture, View
from docvqa.tools.vision import downscale


@dataclass(frozen=True)
class Shown:
    """What goes before the question, how many pages are `left_out`, and any `pdfs` that go with it."""

    parts: Sequence[str | Picture]
    left_out: int = 0
    pdfs: Sequence[bytes] = ()


class Context(Settings):
    @property
    def uses(self) -> frozenset[Use]:
        return frozenset()

    @property
    def shows_pixels(self) -> bool:
        return self.uses != {Feature.TEXT}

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


class WholePages(Context):
    """Shows every page as its text, its image or both. Nothing is cut, so a long document overflows."""

    form: Literal["text", "images", "both"] = "both"
    max_pixels: PositiveInt | None = None

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset() if self.form == "images" else frozenset({Feature.TEXT})

    @property
    def shows_pixels(self) -> bool:
        return self.form != "text"

    async def show(self, episode: Episode) -> Shown:
        pages = range(len(episode.views))
        texts = await episode.text.page_texts() if self.form != "images" else []
        return await self._shown(episode, pages, texts)

    async def _shown(self, episode: Episode, pages: Sequence[int], texts: Sequence[str]) -> Shown:
        looks_left = episode.ledger.looks_left
        if self.shows_pixels and looks_left is not None and len(pages) > looks_left:
            raise ContextOverflow(
                f"Its {len(pages):,} pages are more than budget.looks allows, which a new run can raise."
            )
        parts: list[str | Picture] = []
        for position, page in enumerate(pages):
            view = episode.views[page]
            parts.append(
                episode.render(
                    "direct/page_label", number=(view.page if isinstance(view, View) else page) + 1
                )
            )
            if self.shows_pixels:
                parts.append(await downscale(episode, view, self.max_pixels))
            if texts:
                parts.append(episode.render("direct/page_text", text=texts[position].strip()))
        notes = unread_note(episode) if self.uses else []
        return Shown([*parts, *notes], left_out=len(episode.views) - len(pages))


class RetrievedPages(WholePages):
    """Shows the `k` pages that the retriever ranks highest for the question, the best first."""

    k: PositiveInt = 5
    form: Literal["text", "images", "both"] = "images"

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset({Feature.TEXT, Feature.PAGE_SEARCH})

    async def show(self, episode: Episode) -> Shown:
        pages = [hit.page for hit in await episode.text.search_pages(episode.question.text, self.k)]
        texts = await episode.text.page_texts(pages) if self.form != "images" else []
        return await self._shown(episode, pages, texts)


class AttachedPdf(Context):
    """Sends the PDF itself, for a provider that reads one in its own way."""

    async def show(self, episode: Episode) -> Shown:
        views = [view for view in episode.views if isinstance(view, View) and view.is_whole_page]
        if len(views) < len(episode.views):
            raise EpisodeError("A PDF holds whole pages, and this episode may see only parts of them.")
        pdfs = await episode.pages.as_pdfs([view.page for view in views])
        return Shown([episode.render("direct/attached", count=len(pdfs))], pdfs=pdfs)


def unread_note(episode: Episode) -> list[str]:
    """Returns a sentence that tells a model which pages' text it has gone without, if there are any."""
    pages = episode.text.unread
    return [episode.render("loop/unread_pages", pages=pages)] if pages else []

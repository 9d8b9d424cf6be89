"""The served tools that stand for the navigator's variables, or that take a page's number."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Picture, View
from docvqa.tools.base import Tool
from docvqa.tools.document_map import entries_of
from docvqa.tools.navigation import place
from docvqa.tools.tables import Tables

# Within what the common clients take without scaling or refusing it.
_IMAGES = ImageLimits(max_side=2000, max_pixels=2_400_000, max_bytes=700_000)

Page = Annotated[int, Field(description="The `page` that another tool gave. The first is 1.")]
Fractions = Annotated[
    Annotated[list[float], Field(min_length=4, max_length=4)] | None,
    Field(description="[left, top, right, bottom], each from 0 to 1. By default, the whole page."),
]


@dataclass(frozen=True)
class Shown:
    """A picture, its pixels as the client gets them, and where it is from."""

    picture: Picture
    image: EncodedImage
    place: dict[str, Any]


def _index(episode: Episode, page: int) -> int:
    if not 1 <= page <= len(episode.views):
        raise ToolError(f"There is no page {page}: the pages run from 1 to {len(episode.views)}.")
    return page - 1


class ListOutline(Tool):
    async def run(self, episode: Episode, file: str | None = None) -> list[dict[str, Any]]:
        outline = await episode.text.outline(file)
        entries = entries_of(outline)
        if file is None and episode.text.file_count > 1:
            return [entry for entry in entries if entry["kind"] == "file"]
        entries.sort(key=lambda entry: entry["page"])
        if outline.stops_at is not None:
            entries.append({"kind": "note", "text": f"Only {outline.stops_at:,} pages were surveyed."})
        return entries


class PageText(Tool):
    async def run(self, episode: Episode, page: Page) -> str:
        [text] = await episode.text.page_texts([_index(episode, page)])
        return text or "[This page has no text that can be read. view_page shows it.]"


class PageTables(Tool):
    async def run(self, episode: Episode, page: Page) -> list[dict[str, Any]]:
        return await Tables().run(episode, _index(episode, page))


class ViewPage(Tool):
    async def run(self, episode: Episode, page: Page, box: Fractions = None) -> Shown:
        index = _index(episode, page)
        picture = episode.views[index]
        region = whole = Box.of(picture.size)
        if box and isinstance(picture, View):
            region = Box(*box).mapped(Box(0, 0, 1, 1), whole)
            if not all(0 <= side <= 1 for side in box) or min(region.width, region.height) < 1:
                raise ToolError(
                    f"The box {box} is empty or off the page. Give [left, top, right, bottom] as fractions "
                    "of the page, such as [0, 0.5, 1, 1] for its lower half."
                )
            picture = picture if region == whole else picture.crop(region)
        image = await episode.pages.encode(picture, _IMAGES)
        episode.ledger.take_looks(1)
        episode.record_look(picture, episode.reasoner, "view_page", sent=image.content_size)
        return Shown(picture, image, place(episode, index, region))

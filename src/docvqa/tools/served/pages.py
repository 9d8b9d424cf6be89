"""The served tools that stand for the navigator's variables, or that take a page's number."""

import json
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field

from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Picture, View
from docvqa.tools.base import Tool
from docvqa.tools.document_map import entries_of
from docvqa.tools.navigation import in_file, place, text_from
from docvqa.tools.tables import Tables

# Within what the common clients take without scaling or refusing it.
_IMAGES = ImageLimits(max_side=2000, max_pixels=2_400_000, max_bytes=700_000)

Page = Annotated[int | None, Field(description="The `page` that another tool gave. The first is 1.")]
File = Annotated[str | None, Field(description="With `file_page`, in place of `page`: a file's name.")]
FilePage = Annotated[int | None, Field(description="A page's number in that `file`. The first is 1.")]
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


def _index(episode: Episode, page: int | None, file: str | None, file_page: int | None) -> int:
    """Finds the page that a call means. Arguments that disagree are refused, since either may be the slip."""
    if file is not None and file_page is not None:
        index = episode.text.page_of(file, file_page)
        if page not in (None, index + 1):
            raise ToolError(
                f"Page {file_page} of {file} is page {index + 1}, not {page}. Give only one of them."
            )
        return index
    if page is None:
        raise ToolError(f"Give `page`{', or `file` with `file_page`' * (episode.text.file_count > 1)}.")
    if not 1 <= page <= len(episode.views):
        raise ToolError(f"There is no page {page}: the pages run from 1 to {len(episode.views)}.")
    name, number = episode.text.file_of(page - 1) or (None, page)
    is_in_file = file is None or not name or _is_of(episode, page - 1, file, number)
    if not is_in_file or file_page not in (None, number):
        raise ToolError(
            f"`page` counts through all the files, and {page} is page {number} of {name or 'the only one'}. "
            "For a file's own page, give `file` with `file_page`, and no `page`."
        )
    return page - 1


def _is_of(episode: Episode, index: int, file: str, number: int) -> bool:
    try:
        return episode.text.page_of(file, number) == index
    except ToolError:
        return False


class ListOutline(Tool):
    async def run(self, episode: Episode, file: str | None = None) -> list[dict[str, Any]]:
        outline = await episode.text.outline(file)
        entries = entries_of(outline)
        if file is None and episode.text.file_count > 1:
            return [entry for entry in entries if entry["kind"] == "file"]
        entries = [
            entry | in_file(episode, entry["page"]) for entry in sorted(entries, key=itemgetter("page"))
        ]
        if outline.stops_at is not None:
            entries.append({"kind": "note", "text": f"Only {outline.stops_at:,} pages were surveyed."})
        return entries


class PageText(Tool):
    async def run(
        self, episode: Episode, page: Page = None, file: File = None, file_page: FilePage = None
    ) -> str:
        index = _index(episode, page, file, file_page)
        [text] = await episode.text.page_texts([index])
        head = {"page": index + 1} | in_file(episode, index)
        if text:
            head |= await text_from(episode, index)
        text = text or "[This page has no text that can be read. view_page shows it.]"
        return f"{json.dumps(head, ensure_ascii=False)}\n{text}"


class PageTables(Tool):
    async def run(
        self, episode: Episode, page: Page = None, file: File = None, file_page: FilePage = None
    ) -> list[dict[str, Any]]:
        return await Tables().run(episode, _index(episode, page, file, file_page))


class ViewPage(Tool):
    async def run(
        self,
        episode: Episode,
        page: Page = None,
        box: Fractions = None,
        file: File = None,
        file_page: FilePage = None,
    ) -> Shown:
        index = _index(episode, page, file, file_page)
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

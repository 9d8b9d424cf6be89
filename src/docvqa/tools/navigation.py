"""Tools for finding one's way: searches for files and pages, grep, figures, and clipped output."""

from collections.abc import Iterable
from typing import Any, ClassVar

from pydantic import PositiveInt

from docvqa.core.documents import Hit
from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Box
from docvqa.core.solver import Feature
from docvqa.core.views import View, source_view
from docvqa.tools.base import Tool
from docvqa.tools.look import page_at

_MOST_MATCHES = 1000
_MOST_PAGES = 500
# In page pixels. A crop that ends at the letters is hard to read, and more would take in the next row.
_MARGIN = 6


def place(episode: Episode, page: int, box: Box) -> dict[str, Any]:
    """Describes a box on one of the episode's pages to the model's code."""
    return {"page": page, "box": box.rounded()} | in_file(episode, page)


def in_file(episode: Episode, page: int) -> dict[str, Any]:
    """Names a page's file and its number there, if the document is several files."""
    return dict(zip(("file", "file_page"), episode.text.file_of(page) or (), strict=False))


async def text_from(episode: Episode, page: int) -> dict[str, str]:
    """Says where a page's text came from, so that what OCR read is not taken for exact."""
    view = source_view(episode.views[page])
    _, origin = await episode.text.text_in(view) if view else ("", None)
    return {"text_from": origin} if origin else {}


def chosen_pages(episode: Episode, pages: Any) -> list[int]:
    """Returns the indexes that a model means by None, an index, a page, or a list or range of those."""
    if pages is None:
        return list(range(len(episode.views)))
    indexes = []
    for page in pages if isinstance(pages, list | tuple) else [pages]:
        indexes.append(
            episode.views.index(page) if isinstance(page, View) and page in episode.views else page
        )
        page_at(episode, indexes[-1])
    return list(dict.fromkeys(indexes))


def _described(episode: Episode, hits: Iterable[Hit]) -> list[dict[str, Any]]:
    described = []
    for hit in hits:
        own = (
            place(episode, hit.page, _with_margin(episode, hit)) | _copies(episode, hit.page) | _content(hit)
        )
        if hit.origin:
            own["text_from"] = hit.origin
        if hit.also:
            own["also"] = {"box": _with_margin(episode, hit.also).rounded()} | _content(hit.also)
        described.append(own)
    return described


def _with_margin(episode: Episode, hit: Hit) -> Box:
    x1, y1, x2, y2 = hit.box
    return Box(x1 - _MARGIN, y1 - _MARGIN, x2 + _MARGIN, y2 + _MARGIN).clamped(
        Box.of(episode.views[hit.page].size)
    )


def _content(hit: Hit) -> dict[str, Any]:
    context = {"heading": hit.heading, "caption": hit.caption, "columns": list(hit.columns)}
    return {name: value for name, value in context.items() if value} | {"text": hit.text}


def _copies(episode: Episode, page: int) -> dict[str, list[str]]:
    names = episode.text.copies_of(page)
    return {"copies": names} if names else {}


class _TextTool(Tool):
    uses: ClassVar = frozenset({Feature.TEXT})


class Files(_TextTool):
    template = "tools/files"
    k: PositiveInt = 10

    async def run(self, episode: Episode, query: str, k: PositiveInt | None = None) -> list[dict[str, Any]]:
        return [
            {"file": name, "first_page": first_page, "pages": pages} | _copies(episode, first_page)
            for name, first_page, pages in await episode.text.files(query, k or self.k)
        ]


class PageSearch(Tool):
    template = "tools/page_search"
    uses: ClassVar = frozenset({Feature.TEXT, Feature.PAGE_SEARCH})
    k: PositiveInt = 5

    async def run(
        self, episode: Episode, query: str, k: PositiveInt | None = None, files: str | list[str] | None = None
    ) -> list[dict[str, Any]]:
        return _described(
            episode, await episode.text.search_pages(query, min(k or self.k, _MOST_MATCHES), files)
        )


class Grep(_TextTool):
    template = "tools/grep"

    async def run(
        self, episode: Episode, pattern: str, files: str | list[str] | None = None
    ) -> list[dict[str, Any]]:
        if len(hits := await episode.text.grep(pattern, files, _MOST_MATCHES + 1)) > _MOST_MATCHES:
            fix = "Narrow it, or give `files`." if episode.text.file_count > 1 else "Narrow it."
            raise ToolError(f"That matches in over {_MOST_MATCHES:,} places, which is the limit. {fix}")
        return _described(episode, hits)


class Figures(_TextTool):
    template = "tools/figures"

    async def run(self, episode: Episode, pages: Any = None) -> list[dict[str, Any]]:
        if len(chosen := chosen_pages(episode, pages)) > _MOST_PAGES:
            raise ToolError(f"Give up to {_MOST_PAGES} pages at a time, such as range({_MOST_PAGES}).")
        return [
            place(episode, figure.page, figure.box) | {"kind": figure.kind, "caption": figure.caption}
            for figure in await episode.text.figures(chosen)
        ]


class ClippedOutput(Tool):
    template = "tools/clipped_output"

    async def run(self, episode: Episode) -> str:
        if not episode.clipped_output:
            raise ToolError("No output has been clipped so far.")
        return episode.clipped_output

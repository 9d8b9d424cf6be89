"""Finding one's way in a document: its outline, its figures, and searches over its text."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Figure, Hit, Outline, SourceFile
from docvqa.core.errors import PageError, ToolError
from docvqa.core.geometry import Box
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import Layer
from docvqa.text.find.figures import figures_on
from docvqa.text.find.outline import captions_of, headings_in, printed_numbers
from docvqa.text.store import TextStore, blocks_in

_SURVEYED_PAGES = 300
# The headings of a pile of invoices tell nothing that their names do not.
_SURVEYED_FILES = 20
_PAGES_AT_ONCE = 8
_LEAST_BOOKMARKS = 3
_WORDS_OF_A_STAMP = 20
_CONTEXT_BYTES = 600


@dataclass(frozen=True)
class DocumentNavigation:
    store: TextStore
    document: OpenDocument

    @property
    def files(self) -> Sequence[SourceFile]:
        return self.document.files

    async def outline(self) -> Outline:
        outline: Outline = await self.document.state.get(Outline, self._survey)
        return outline

    async def figures(self, page: int) -> list[Figure]:
        async def find() -> list[Figure]:
            layer, shapes = await self.document.layer(page) or Layer(), await self.document.shapes(page)
            images, whole = [image.box for image in layer.images], self.document.views[page].box
            return await asyncio.to_thread(figures_on, page, whole, layer.blocks, images, shapes)

        return list(await self.document.state.get((Figure, page), find))

    async def search(self, query: str, k: int) -> list[Hit]:
        return await asyncio.to_thread((await self.store.page_index(self.document)).search, query, k)

    async def grep(self, pattern: str) -> list[Hit]:
        pages = zip(await self.store.pages(self.document), self.document.views, strict=True)
        blocks = [(view.page, block) for text, view in pages for block in blocks_in(text, view.box)]
        return await asyncio.to_thread(_matches, pattern, blocks)

    async def text_in(self, page: int, box: Box) -> tuple[str, str | None]:
        (text,) = await self.store.pages(self.document, [page])
        lines = (line for block in text.blocks for line in _lines(block))
        inside = [
            line.text
            for line in lines
            if line.box.clamped(box).area and box.y1 <= line.box.centre[1] <= box.y2
        ]
        return "\n".join(inside) if text.blocks else text.markdown, text.origin

    async def _survey(self) -> Outline:
        views = self.document.views[: _SURVEYED_PAGES if len(self.files) <= _SURVEYED_FILES else 0]
        pages: list[Sequence[Block]] = []
        scans = []
        for start in range(0, len(views), _PAGES_AT_ONCE):
            batch = views[start : start + _PAGES_AT_ONCE]
            for view, layer in zip(
                batch, await gather_or_cancel(self._layer(v.page) for v in batch), strict=True
            ):
                pages.append(layer.blocks if layer and not layer.unmapped else ())
                scans += [view.page] * (layer is None or _is_scan(layer, view.box))
        bookmarks, labels = await self.document.contents(len(views))
        printed = {**labels, **printed_numbers(pages, [view.size[1] for view in views])}
        headings = bookmarks if len(bookmarks) >= _LEAST_BOOKMARKS else headings_in(pages)
        captions = captions_of(pages)
        return Outline(headings, captions, dict(sorted(printed.items())), scans, len(views))

    async def _layer(self, page: int) -> Layer | None:
        """A page that cannot be read fails when it is looked at, and need not stop work on the others."""
        with suppress(PageError):
            return await self.document.layer(page)
        return Layer()


def _is_scan(layer: Layer, page: Box) -> bool:
    covered = sum(image.box.area for image in layer.images) > page.area / 2
    return covered and len(layer.shown) + len(layer.unmapped) < _WORDS_OF_A_STAMP


def _lines(block: Block) -> list[Block]:
    """A block's lines are taken to be equally high."""
    texts, (x1, top, x2, _) = block.text.split("\n"), block.box
    step = block.box.height / len(texts)
    return [Block(text, Box(x1, top + n * step, x2, top + (n + 1) * step)) for n, text in enumerate(texts)]


def _matches(pattern: str, blocks: Sequence[tuple[int, Block]]) -> list[Hit]:
    """With RE2, whose time is linear, since a model wrote the pattern and this runs outside the sandbox."""
    import pyarrow as pa
    from pyarrow import compute

    texts = [" ".join(block.text.split()).encode(errors="replace") for _, block in blocks]
    try:
        column = pa.array([*texts, b""], pa.large_string())
        starts = compute.find_substring_regex(column, pattern, ignore_case=True).to_pylist()
    except pa.ArrowInvalid as error:
        raise ToolError(
            f"{error}. For look-arounds or back-references, use `re` on the pages' texts."
        ) from None
    hits = []
    for (page, block), text, start in zip(blocks, texts, starts, strict=False):
        if start >= 0:
            first, last = max(0, start - _CONTEXT_BYTES), start + _CONTEXT_BYTES
            shown = "…" * (first > 0) + text[first:last].decode(errors="ignore") + "…" * (last < len(text))
            hits.append(Hit(page, 0, shown, block.box))
    return hits

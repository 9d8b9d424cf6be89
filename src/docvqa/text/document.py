"""The text of an open document: its pages, its searches, its outline and its figures."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from docvqa.core.concurrency import gather_or_cancel, idling
from docvqa.core.documents import Figure, Hit, Landmark, Outline, Table, page_in_file
from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.core.views import Picture, View, place_among, source_view
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import Layer
from docvqa.pages.tables.text import row_text
from docvqa.text.engines import PageText
from docvqa.text.find.chunks import UNREADABLE, lines_in, without_placeholders
from docvqa.text.find.grep import matches
from docvqa.text.find.quoted import quoted
from docvqa.text.find.survey import survey
from docvqa.text.find.tables import Page, tables_on
from docvqa.text.queue import Reading, Urgency
from docvqa.text.store import TextStore
from docvqa.util.files import short_hash
from docvqa.util.strings import join_truncated

if TYPE_CHECKING:
    from docvqa.text.find.page_search import PageIndex
    from docvqa.text.find.search import Index

Found = TypeVar("Found", Hit, Figure, Table)

_SHORT_WAIT = 1
_ALL_HITS = 100_000


@dataclass(frozen=True)
class OpenText:
    """Implements `DocumentText` for one episode."""

    store: TextStore
    document: OpenDocument
    cache_key: Path | None = None
    """The folder of the document's dataset, in which an earlier release may have left its text."""
    restriction: Sequence[Picture] | None = None
    failures: dict[int, PageError] = field(default_factory=dict)
    """The document's pages that this episode had to go without. The next episode tries them again."""

    def within(self, views: Sequence[Picture]) -> "OpenText":
        return replace(self, restriction=None if views == self.document.views else views)

    @property
    def unread(self) -> list[int]:
        places = (place_among(self._views, page) for page in self.failures)
        return sorted(place[0] for place in places if place)

    def file_of(self, page: int) -> tuple[str, int] | None:
        view = source_view(self._views[page])
        return page_in_file(self.document.sources, view.page) if view else None

    async def page_texts(self, pages: Sequence[int] | None = None) -> list[str]:
        views = [source_view(self._views[n]) for n in (range(len(self._views)) if pages is None else pages)]
        if pages is None and self.restriction is None:
            texts = await self._read()
        else:
            texts = await self._read([view.page for view in views if view])
        markdown = [text.markdown if view and (text := texts[view.page]) else "" for view in views]
        return [page if without_placeholders(page) else "" for page in markdown]

    async def text_in(self, view: View) -> tuple[str, str | None]:
        text = (await self._read([view.page]))[view.page] or PageText("")
        return lines_in(view.box, text.blocks) if text.blocks else text.markdown, text.origin

    async def search(self, query: str, k: int) -> list[Hit]:
        return await self._search(query, k, by_page=False)

    async def search_pages(self, query: str, k: int) -> list[Hit]:
        return await self._search(query, k, by_page=True)

    async def grep(self, pattern: str) -> list[Hit]:
        return self._placed(await asyncio.to_thread(matches, pattern, self._blocks(await self._read())))

    async def outline(self) -> Outline:
        whole: Outline = await self.document.state.get(Outline, partial(survey, self.document))
        if self.restriction is None:
            return whole

        def placed(marks: Iterable[Landmark]) -> list[Landmark]:
            places = ((mark, place_among(self._views, mark.page)) for mark in marks)
            return [replace(mark, page=place[0]) for mark, place in places if place]

        scans = [place[0] for page in whole.scans if (place := place_among(self._views, page))]
        return Outline(placed(whole.files), placed(whole.headings), placed(whole.captions), scans)

    async def tables(self, page: int) -> list[Table]:
        view = source_view(self._views[page])
        return self._placed(await self._tables_on(view.page)) if view else []

    async def figures(self, pages: Sequence[int]) -> list[Figure]:
        numbers = dict.fromkeys(view.page for page in pages if (view := source_view(self._views[page])))
        found = await gather_or_cancel(
            self.document.state.get((Figure, page), partial(self._figures_on, page)) for page in numbers
        )
        figures: list[Figure] = [figure for on_page in found for figure in on_page]
        return self._placed(figures)

    async def quoted_in(self, told: Sequence[str]) -> list[tuple[int, Box]]:
        """Finds the blocks that those texts quote. It waits for no page, since a quoted one has been read."""
        pages = self._blocks((await self._reading()).texts)
        return await asyncio.to_thread(list, quoted(pages, told))

    async def fill(self, on_page: Callable[[PageError | None], None]) -> None:
        """Caches every page that can be read, and tells `on_page` how each went."""
        reading = await self._reading()
        for _ in range(len(reading.texts) - len(reading.missing)):
            on_page(None)
        with self.store.queue.order(reading, reading.missing, Urgency.DOCUMENT, on_page) as order:
            await order.wait()
        self.store.warn(reading)

    @asynccontextmanager
    async def reading_ahead(self) -> AsyncIterator[None]:
        """Reads pages in the background while the block lasts. A failure is for whoever asks for one."""

        async def read() -> None:
            with suppress(PageError):
                reading = await self._reading()
                with self.store.queue.order(reading, reading.missing, Urgency.BACKGROUND) as order:
                    await order.finished

        task = asyncio.create_task(read())
        try:
            yield
        finally:
            task.cancel()

    @property
    def _views(self) -> Sequence[Picture]:
        return self.document.views if self.restriction is None else self.restriction

    def _placed(self, found: list[Found]) -> list[Found]:
        """Keeps what the views show, and gives it their numbers and their pixels."""
        places = ((one, place_among(self._views, one.page, one.box)) for one in found)
        return [replace(one, page=place[0], box=place[1]) for one, place in places if place]

    async def _reading(self) -> Reading:
        return await self.store.reading(self.document, self.cache_key)

    async def _read(self, pages: Sequence[int] | None = None) -> list[PageText | None]:
        """Waits for those pages, or for all that can be read, and returns the text of each page so far."""
        reading = await self._reading()
        wanted = reading.missing - self.failures.keys() if pages is None else pages
        urgency = Urgency.DOCUMENT if pages is None else Urgency.PAGES
        with self.store.queue.order(reading, wanted, urgency) as order:
            if not order.finished.done():
                await asyncio.wait([order.finished], timeout=_SHORT_WAIT)
            async with nullcontext() if order.finished.done() else idling.get()():
                await order.wait()
        if order.failures and (pages is not None or not any(reading.texts)):
            raise order.failures[min(order.failures)]
        self.failures.update(order.failures)
        texts = list(reading.texts)
        if pages is None:
            texts = [None if page in self.failures else text for page, text in enumerate(texts)]
        await self._refuse_illegible(texts, pages)
        if reading.missing <= self.failures.keys():
            self.store.warn(reading)
        return texts

    async def _refuse_illegible(self, texts: Sequence[PageText | None], pages: Sequence[int] | None) -> None:
        asked = texts if pages is None else [texts[page] for page in pages]
        if not (self.store.is_text_alone and (cause := _illegibility(asked))):
            return
        if pages is None:
            files = join_truncated([str(file.path) for file in self.document.files])
            raise PageError(f"Cannot read {files}, and this solver sees only text. On every page, {cause}.")
        # The other pages decide whether the document is of any use.
        await self._read()

    def _blocks(self, texts: Sequence[PageText | None]) -> list[Sequence[Block]]:
        """Returns each page's blocks. Text without boxes is one block, as large as its page."""
        pages = zip(texts, self.document.views, strict=True)
        return [(text.blocks or [Block(text.markdown, view.box)]) if text else () for text, view in pages]

    async def _search(self, query: str, k: int, by_page: bool) -> list[Hit]:
        build = partial(asyncio.to_thread, self._index, await self._read(), by_page)
        index = await self.store.indexes.get((self.document, frozenset(self.failures), by_page), build)
        hits = await asyncio.to_thread(index.search, query, k if self.restriction is None else _ALL_HITS)
        shown = (hit for hit in hits if place_among(self._views, hit.page, hit.box))
        return self._placed(await self._with_column_names(list(shown)[: max(0, k)]))

    async def _with_column_names(self, hits: Sequence[Hit]) -> list[Hit]:
        """Puts a table's header before a hit that has only some of its rows."""
        named = []
        for hit in hits:
            lines = [line.strip() for line in hit.text.split("\n")]
            tables = await self._tables_on(hit.page) if "|" in hit.text else []
            own = (table for table in tables if any(row_text(row).strip() in lines for row in table.rows))
            header = next((row_text(table.columns) for table in own if any(table.columns)), "")
            is_missing = header and header.strip() not in hit.text
            named.append(replace(hit, text=f"{header}\n{hit.text}") if is_missing else hit)
        return named

    async def _tables_on(self, page: int) -> list[Table]:
        async def page_at(number: int) -> Page:
            box, text = self.document.views[number].box, None
            # An earlier page that cannot be read costs only the names of the columns.
            with suppress(PageError) if number != page else nullcontext():
                text = (await self._read([number]))[number]
            return Page((text.blocks or [Block(text.markdown, box)]) if text else (), box)

        return await tables_on(page, page - self.document.file_of(page)[1], page_at)

    def _index(self, texts: Sequence[PageText | None], by_page: bool) -> "Index | PageIndex":
        from docvqa.text.find.page_search import PageIndex
        from docvqa.text.find.search import Index

        # The folder stays the same when the document changes, so that a new index replaces the old.
        place = self.document.files[0].path.absolute().parent
        folder = self.store.index_folder / short_hash([self.document.document.id, str(place)])
        pages, boxes = self._blocks(texts), [view.box for view in self.document.views]
        chunks = Index(pages, folder)
        return PageIndex(chunks, pages, boxes, self.document.sources, folder / "pages") if by_page else chunks

    async def _figures_on(self, page: int) -> list[Figure]:
        from docvqa.text.find.figures import figures_on

        layer, shapes = await self.document.layer(page) or Layer(), await self.document.shapes(page)
        images, whole = [image.box for image in layer.images], self.document.views[page].box
        return await asyncio.to_thread(figures_on, page, whole, layer.blocks, images, shapes)


def _illegibility(texts: Sequence[PageText | None]) -> str | None:
    """Returns the engine's warning if each page is blank or has more unreadable lines than others."""
    written = [text for text in texts if text and text.markdown.strip()]
    for text in written:
        lines = [line for line in text.markdown.splitlines() if line.strip()]
        if 2 * sum(UNREADABLE in line for line in lines) <= len(lines):
            return None
    return written[0].warning if written else None

"""Waiting for a document's text: the pages that an episode needs, or an index of them all."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docvqa.core.concurrency import idling
from docvqa.core.errors import PageError
from docvqa.pages import Block, OpenDocument
from docvqa.text.collection import Indexing, IndexUpdate
from docvqa.text.engines import PageText
from docvqa.text.find.chunks import UNREADABLE
from docvqa.text.migration import Migration
from docvqa.text.queue import Reading, Urgency
from docvqa.text.store import TextStore
from docvqa.util.files import short_hash
from docvqa.util.groups import group_by
from docvqa.util.strings import join_truncated, pluralise

if TYPE_CHECKING:
    from docvqa.text.find.collection_search import CollectionSearch
    from docvqa.text.find.page_search import PageIndex
    from docvqa.text.find.search import Index

Texts = Sequence[PageText | None] | Mapping[int, PageText | None]

log = logging.getLogger(__name__)

_SHORT_WAIT = 1
_PAGES_WORTH_A_NOTICE = 1000


@dataclass(frozen=True)
class TextLoader:
    """Gets text from the store for one episode, and adds to `failures` the pages that it must go without."""

    store: TextStore
    document: OpenDocument
    cache_key: Path | None
    failures: dict[int, PageError]

    async def reading(self) -> Reading:
        return await self.store.reading(self.document, self.cache_key)

    async def migrate(self) -> None:
        migrate = partial(asyncio.to_thread, self.store.migrate, self.document, self.cache_key)
        await self.document.state.get((Migration, self.store.identity, self.cache_key), migrate)

    async def index(self, by_page: bool) -> "Index | PageIndex":
        """Returns the BM25 index of a document that is not a collection."""
        build = partial(asyncio.to_thread, self._build_index, await self.read_whole(), by_page)
        return await self.store.indexes.get((self.document, frozenset(self.failures), by_page), build)

    def blocks(
        self, texts: Sequence[PageText | None], pages: Sequence[int] | None = None
    ) -> list[Sequence[Block]]:
        views = self.document.views if pages is None else [self.document.views[page] for page in pages]
        return [text.blocks_on(view.box) if text else () for text, view in zip(texts, views, strict=True)]

    def _build_index(self, texts: Sequence[PageText | None], by_page: bool) -> "Index | PageIndex":
        from docvqa.text.find.page_search import PageIndex
        from docvqa.text.find.search import Index

        # The folder stays the same when the document changes, so that a new index replaces the old.
        place = self.document.files[0].path.absolute().parent
        folder = self.store.index_folder / short_hash([self.document.document.id, str(place)])
        pages, boxes = self.blocks(texts), [view.box for view in self.document.views]
        chunks = Index(pages, folder)
        return PageIndex(chunks, pages, boxes, self.document.sources, folder / "pages") if by_page else chunks

    async def indexed(self) -> tuple["CollectionSearch", dict[int, PageError]]:
        def notice(progress: Indexing) -> None:
            if not progress.ready and progress.pages > _PAGES_WORTH_A_NOTICE:
                pages, files = pluralise(progress.pages, "page"), pluralise(progress.files, "file")
                log.info("Indexing %s of %s. `docvqa index FOLDER` does that ahead of use.", pages, files)

        async def update() -> tuple["CollectionSearch", dict[int, PageError]]:
            await self.migrate()
            update = IndexUpdate(self.store, self.document, notice)
            return await update.run(), update.progress.failures

        return await self.store.collections.get(self.document, update)

    async def collection(self) -> "CollectionSearch":
        indexed = asyncio.ensure_future(self.indexed())
        try:
            await _wait(indexed)
        finally:
            indexed.cancel()
        search, failures = indexed.result()
        self.failures.update(failures)
        return search

    async def read(self, pages: Sequence[int]) -> Texts:
        """Waits for those pages. Of a collection, it loads no others."""
        document = self.document
        if not document.is_collection:
            return await self.read_whole(pages)
        await self.migrate()
        texts = dict(zip(pages, await asyncio.to_thread(self.store.cached, document, pages), strict=True))
        missing = (page for page, text in texts.items() if text is None)
        for file, own in group_by(missing, document.position_of).items():
            start = document.starts[file]
            part = document.part(file)
            loader = TextLoader(self.store, part, None, dict(part.unopened))
            read = await loader.read_whole([page - start for page in own])
            texts |= {page: read[page - start] for page in own}
        return texts

    async def read_whole(self, pages: Sequence[int] | None = None) -> list[PageText | None]:
        """Waits for those pages, or for all that can be read, and returns the text of each page so far."""
        reading = await self.reading()
        wanted = reading.missing - self.failures.keys() if pages is None else pages
        urgency = Urgency.DOCUMENT if pages is None else Urgency.PAGES
        with self.store.queue.order(reading, wanted, urgency) as order:
            await _wait(order.finished)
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
        await self.read_whole()


async def _wait(future: asyncio.Future[Any]) -> None:
    """Waits for it to end. If that takes long, the scheduler may run another episode meanwhile."""
    if not future.done():
        await asyncio.wait([future], timeout=_SHORT_WAIT)
    if not future.done():
        async with idling.get()():
            await asyncio.wait([future])


def _illegibility(texts: Sequence[PageText | None]) -> str | None:
    """Gives the cause if each page is blank or has more unreadable lines than others."""
    written = [text for text in texts if text and text.markdown.strip()]
    for text in written:
        lines = [line for line in text.markdown.splitlines() if line.strip()]
        if 2 * sum(UNREADABLE in line for line in lines) <= len(lines):
            return None
    return (written[0].warning or "most lines are unreadable") if written else None

"""The text of a run's documents. Concurrent episodes share the work, and a page is read once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from docvqa.core.concurrency import core_count, idling
from docvqa.core.documents import DocumentText, Hit, Navigation
from docvqa.core.errors import EndpointDown, PageError, SetupError
from docvqa.core.geometry import Box
from docvqa.core.solver import Use, roles_in
from docvqa.pages import Block, OpenDocument
from docvqa.text.cache import TextCache, folder_name
from docvqa.text.engines import PageText, TextEngine
from docvqa.text.find.chunks import UNREADABLE, without_placeholders
from docvqa.text.find.quoted import quoted
from docvqa.text.queue import PageQueue, Reading, Urgency
from docvqa.util.caches import AsyncLruCache
from docvqa.util.strings import join_truncated

if TYPE_CHECKING:
    from docvqa.text.find.page_search import PageIndex
    from docvqa.text.find.search import Index

log = logging.getLogger(__name__)

_MOST_WARNINGS = 10
_REMEMBERED_PAGES = 2000
_REMEMBERED_CHARACTERS = 8_000_000
_CHARACTERS_PER_INDEX = 10_000
_SHORT_WAIT = 1


class TextStore:
    """Made with `data/<dataset>/<split>`. Its own `folder` is the one in there that holds the Markdown.

    `on_progress` is told how many pages it has read, and of how many. `uses` are the solver's: one that sees
    no pixels is refused a document whose text is illegible throughout.
    """

    def __init__(self, engine: TextEngine, folder: Path, uses: frozenset[Use] | None = None) -> None:
        suffix = f"-{engine.name}" if engine.name else ""
        self._engine = engine
        self._is_text_alone = uses is not None and not _sees_pixels(uses)
        self.folder, self._index_dir = folder / f"ocr{suffix}", folder / f"bm25{suffix}"
        self.on_progress: Callable[[int, int], None] = lambda done, total: None
        workers = min(8, core_count()) + 1, engine.concurrency
        self._queue = PageQueue((self._without_ocr, self._read), workers, self._report)
        self._warned: set[tuple[str, str]] = set()
        self._in_use: WeakValueDictionary[OpenDocument, Reading] = WeakValueDictionary()
        self._readings: AsyncLruCache[Reading] = AsyncLruCache(_REMEMBERED_PAGES, lambda one: len(one.texts))
        self._indexes: AsyncLruCache[Index] = AsyncLruCache(
            _REMEMBERED_CHARACTERS, lambda index: index.characters + _CHARACTERS_PER_INDEX
        )

        self._page_indexes: AsyncLruCache[PageIndex] = AsyncLruCache(
            _REMEMBERED_CHARACTERS, lambda index: 2 * index.characters + _CHARACTERS_PER_INDEX
        )

    def of(self, document: OpenDocument) -> DocumentText:
        return _Text(self, document)

    async def aclose(self) -> None:
        await self._queue.aclose()

    async def fill(self, document: OpenDocument, done: Callable[[PageError | None], None]) -> None:
        """Caches every page that can be read, and tells `done` how each went."""
        reading = await self._reading(document)
        for _ in range(len(reading.texts) - len(reading.missing)):
            done(None)
        with self._queue.order(reading, reading.missing, Urgency.DOCUMENT, done) as finished:
            if failure := await finished:
                raise failure
        self._warn(reading)

    @asynccontextmanager
    async def reading_ahead(self, document: OpenDocument) -> AsyncIterator[None]:
        """While the block lasts, pages are read in the background. A failure is for whoever asks for one."""

        async def read() -> None:
            with suppress(PageError):
                reading = await self._reading(document)
                with self._queue.order(reading, reading.missing, Urgency.BACKGROUND) as finished:
                    await finished

        task = asyncio.create_task(read())
        try:
            yield
        finally:
            task.cancel()

    async def pages(self, document: OpenDocument, pages: Sequence[int] | None = None) -> list[PageText]:
        """Of those pages, or of all."""
        reading = await self._reading(document)
        urgency = Urgency.DOCUMENT if pages is None else Urgency.PAGES
        pages = range(len(reading.texts)) if pages is None else pages
        with self._queue.order(reading, pages, urgency) as finished:
            if not finished.done() and not (await asyncio.wait([finished], timeout=_SHORT_WAIT))[0]:
                async with idling.get()():
                    await finished
            if failure := finished.result():
                raise failure
        texts = [text for page in pages if (text := reading.texts[page])]
        if self._is_text_alone and (cause := _illegibility(texts)):
            if len(set(pages)) == len(reading.texts):
                files = join_truncated([str(path) for path in document.paths])
                raise PageError(
                    f"Cannot read {files}, and this solver sees only text. On every page, {cause}."
                )
            # The other pages decide whether the document is of any use.
            await self.pages(document)
        if not reading.missing:
            self._warn(reading)
        return texts

    async def index(self, document: OpenDocument) -> "Index":
        texts = await self.pages(document)

        def build() -> "Index":
            from docvqa.text.find.search import Index

            pages = [blocks_in(text, view.box) for text, view in zip(texts, document.views, strict=True)]
            return Index(pages, self._index_dir / folder_name(document.document.id))

        return await self._indexes.get(document, lambda: asyncio.to_thread(build))

    async def page_index(self, document: OpenDocument) -> "PageIndex":
        texts, chunks = await self.pages(document), await self.index(document)

        def build() -> "PageIndex":
            from docvqa.text.find.page_search import PageIndex

            boxes = [view.box for view in document.views]
            folder = self._index_dir / folder_name(document.document.id) / "pages"
            return PageIndex(chunks, list(map(blocks_in, texts, boxes)), boxes, document.files, folder)

        return await self._page_indexes.get(document, lambda: asyncio.to_thread(build))

    async def quoted_in(self, document: OpenDocument, told: Sequence[str]) -> list[tuple[int, Box]]:
        """The blocks that those texts hold. It waits for no page: one that was quoted has been read."""
        texts = zip((await self._reading(document)).texts, document.views, strict=True)
        pages = [blocks_in(text, view.box) if text else () for text, view in texts]
        return await asyncio.to_thread(list, quoted(pages, told))

    async def _reading(self, document: OpenDocument) -> Reading:
        async def load() -> Reading:
            cache = TextCache(self.folder / folder_name(document.document.id))
            identity = self._engine.identity()
            sources = [f"{document.page_key(view.page)} {identity}" for view in document.views]
            return Reading(document, cache, sources, await asyncio.to_thread(cache.load, sources))

        reading = self._in_use.get(document) or await self._readings.get(document, load)
        return self._in_use.setdefault(document, reading)

    async def _without_ocr(self, reading: Reading, page: int) -> PageText | None:
        with _explained(reading.document, page):
            text = await self._engine.without_ocr(reading.document, page)
        return text and await asyncio.to_thread(reading.cache.save, page, reading.sources[page], text)

    async def _read(self, reading: Reading, page: int) -> PageText:
        with _explained(reading.document, page):
            text = await self._engine.read(reading.document, page)
        return await asyncio.to_thread(reading.cache.save, page, reading.sources[page], text)

    def _report(self) -> None:
        self.on_progress(self._queue.read, self._queue.read + self._queue.left)

    def _warn(self, reading: Reading) -> None:
        name, warnings = (
            reading.document.document.id,
            [text.warning if text else None for text in reading.texts],
        )
        for warning in dict.fromkeys(filter(None, warnings)):
            if (name, warning) not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add((name, warning))
                pages = [str(page + 1) for page, other in enumerate(warnings) if other == warning]
                where = f"page{'s' * (len(pages) > 1)} {join_truncated(pages)}"
                last = " Further warnings about text are left out." * (len(self._warned) == _MOST_WARNINGS)
                log.warning("In %s, %s: %s.%s", name, where, warning, last)


def _sees_pixels(uses: frozenset[Use]) -> bool:
    return bool("crops" in uses or roles_in(uses, "vision") or roles_in(uses, "display"))


def _illegibility(texts: Sequence[PageText]) -> str | None:
    """Returns the engine's warning if each page is blank or has more unreadable lines than others."""
    written = [text for text in texts if text.markdown.strip()]
    for text in written:
        lines = [line for line in text.markdown.splitlines() if line.strip()]
        if 2 * sum(UNREADABLE in line for line in lines) <= len(lines):
            return None
    return written[0].warning if written else None


@contextmanager
def _explained(document: OpenDocument, page: int) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        # OCR libraries raise anything, and none of it is the solver's fault.
        kind = EndpointDown if isinstance(error, EndpointDown) else PageError
        cause = str(error).rstrip(".") or type(error).__name__
        raise kind(f"No text for page {page} of {document.document.id}: {cause}.") from error


def blocks_in(text: PageText, page: Box) -> Sequence[Block]:
    """Text without boxes is one block, as large as its page."""
    return text.blocks or [Block(text.markdown, page)]


@dataclass(frozen=True)
class _Text:
    store: TextStore
    document: OpenDocument

    @property
    def page_count(self) -> int:
        return len(self.document.views)

    @cached_property
    def navigation(self) -> Navigation:
        from docvqa.text.navigation import DocumentNavigation

        return DocumentNavigation(self.store, self.document)

    async def page_texts(self, pages: Sequence[int] | None = None) -> list[str]:
        texts = await self.store.pages(self.document, pages)
        return [page.markdown if without_placeholders(page.markdown) else "" for page in texts]

    async def search(self, query: str, k: int) -> list[Hit]:
        index = await self.store.index(self.document)
        return await asyncio.to_thread(index.search, query, k)

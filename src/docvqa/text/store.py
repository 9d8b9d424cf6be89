"""What the episodes of a runtime share of their documents' text, so that a page is read once."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from docvqa.core.errors import EndpointDown, PageError, SetupError
from docvqa.core.settings import Resources
from docvqa.core.solver import Feature, Use, roles_in
from docvqa.pages import OpenDocument
from docvqa.pages.files import require_unchanged
from docvqa.text.cache import TextCache, page_name
from docvqa.text.engines import PageText, TextEngine, TextLayer
from docvqa.text.migration import Migration
from docvqa.text.queue import PageQueue, Reading, Stage, UnreadablePage, Urgency
from docvqa.util.caches import AsyncLruCache
from docvqa.util.exhaustion import exhaustion
from docvqa.util.machine import core_count
from docvqa.util.strings import join_truncated

if TYPE_CHECKING:
    from docvqa.text.find.collection_search import CollectionSearch
    from docvqa.text.find.page_search import PageIndex
    from docvqa.text.find.search import Index

log = logging.getLogger(__name__)

_ROOT = "text-v2"
_MOST_WARNINGS = 10
_REMEMBERED_PAGES = 2000
_REMEMBERED_COLLECTIONS = 8
_REMEMBERED_CHARACTERS = 8_000_000
_CHARACTERS_PER_INDEX = 10_000


class TextStore:
    """An engine with its queue of pages, its cache and its search indexes. `OpenText` is the way in.

    `uses` are the solver's: one that sees no pixels is refused a document that is illegible throughout.
    `on_progress` is told how many pages have been read, and of how many.
    """

    def __init__(self, engine: TextEngine, cache_dir: Path, uses: frozenset[Use] | None = None) -> None:
        suffix = f"-{engine.name}" if engine.name else ""
        self.cache = TextCache(cache_dir / _ROOT / f"ocr{suffix}")
        self._engine, self.identity = engine, engine.identity()
        self._migration = Migration(cache_dir, self.cache, self.identity)
        self.index_folder = cache_dir / _ROOT / f"bm25{suffix}"
        self.collections_folder = cache_dir / _ROOT / f"index{suffix}"
        self.outlines_folder = cache_dir / _ROOT / "outlines" / f"layer-{TextLayer.revision}"
        self.pages_at_once = engine.pages_at_once
        self.searches_pages = uses is None or Feature.PAGE_SEARCH in uses
        self.is_text_alone = uses is not None and not _sees_pixels(uses)
        self.on_progress: Callable[[int, int], None] = lambda done, total: None
        stages = partial(self._read, engine.without_ocr), partial(self._read, engine.read)
        workers = min(8, core_count()) + 1, engine.pages_at_once
        self.queue = PageQueue(stages, workers, lambda done, total: self.on_progress(done, total))
        self.indexes: AsyncLruCache[Index | PageIndex] = AsyncLruCache(
            _REMEMBERED_CHARACTERS, lambda index: index.characters + _CHARACTERS_PER_INDEX
        )
        self.collections: AsyncLruCache[tuple[CollectionSearch, dict[int, PageError]]] = AsyncLruCache(
            _REMEMBERED_COLLECTIONS
        )
        self._readings: AsyncLruCache[Reading] = AsyncLruCache(_REMEMBERED_PAGES, lambda one: len(one.texts))
        self._in_use: WeakValueDictionary[OpenDocument, Reading] = WeakValueDictionary()
        self._warned: set[tuple[str, str]] = set()

    async def open(self, resources: Resources) -> None:
        """Checks and opens the engine. Closing `resources` stops the reading."""
        self._engine.check()
        await resources.open(self._engine)
        resources.push_async_callback(self.queue.aclose)

    async def reading(self, document: OpenDocument, cache_key: Path | None) -> Reading:
        """Returns the document's text so far, which begins as what the cache holds."""
        load = partial(asyncio.to_thread, self._load, document, cache_key)
        reading = self._in_use.get(document) or await self._readings.get(document, load)
        return self._in_use.setdefault(document, reading)

    async def fill(
        self, document: OpenDocument, cache_key: Path | None, on_page: Callable[[PageError | None], None]
    ) -> dict[int, PageError]:
        """Caches every page that can be read, tells `on_page` how each went, and returns the failures."""
        reading = await self.reading(document, cache_key)
        for _ in range(len(reading.texts) - len(reading.missing)):
            on_page(None)
        with self.queue.order(reading, reading.missing, Urgency.DOCUMENT, on_page) as order:
            await order.wait()
        self.warn(reading)
        return order.failures

    def migrate(self, document: OpenDocument, cache_key: Path | None) -> None:
        names = (self._entry(document, view.page)[0] for view in document.views)
        self._migration.run(cache_key, document.document.id, names)

    def cached(self, document: OpenDocument, pages: Iterable[int]) -> list[PageText | None]:
        return [self.cache.load(*self._entry(document, page)) for page in pages]

    def warn(self, reading: Reading) -> None:
        """Logs each of the engine's warnings once for a document, with the pages that it is about."""
        name = reading.document.document.id
        warnings = [text.warning if text else None for text in reading.texts]
        for warning in dict.fromkeys(filter(None, warnings)):
            if (name, warning) in self._warned or len(self._warned) == _MOST_WARNINGS:
                continue
            self._warned.add((name, warning))
            pages = [str(page + 1) for page, other in enumerate(warnings) if other == warning]
            noun = "page" if len(pages) == 1 else "pages"
            last = " Further warnings about text are left out." if len(self._warned) == _MOST_WARNINGS else ""
            log.warning("In %s, %s %s: %s.%s", name, noun, join_truncated(pages), warning, last)

    def _load(self, document: OpenDocument, cache_key: Path | None) -> Reading:
        self.migrate(document, cache_key)
        return Reading(document, self.cached(document, range(len(document.views))))

    def _entry(self, document: OpenDocument, page: int) -> tuple[Path, str]:
        """Returns a page's name in the cache, and the source that its text must have come from."""
        file, number = document.file_of(page)
        return page_name(file.digest, number), f"{document.page_key(page)} {self.identity}"

    async def _read(self, stage: Stage, document: OpenDocument, page: int) -> PageText | None:
        if page in document.unopened:
            raise UnreadablePage(str(document.unopened[page]))
        try:
            text = await stage(document, page)
        except SetupError:
            raise
        except Exception as error:
            # OCR libraries raise anything, and none of it is the solver's fault.
            cause = str(error).rstrip(".") or type(error).__name__
            message = f"No text for page {page} of {document.document.id}: {cause}."
            if isinstance(error, EndpointDown):
                raise EndpointDown(message) from error
            if exhaustion(error):
                raise PageError(message) from error
            file, _ = document.file_of(page)
            await asyncio.to_thread(require_unchanged, file.path, file.digest)
            raise UnreadablePage(message) from error
        return text and await asyncio.to_thread(self.cache.save, *self._entry(document, page), text)


def _sees_pixels(uses: frozenset[Use]) -> bool:
    return bool(Feature.CROPS in uses or roles_in(uses, "vision") or roles_in(uses, "display"))

"""Brings a collection's index up to date. Only a file that is new, changed or corrected is read."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.errors import PageError
from docvqa.pages import OpenDocument
from docvqa.pages.own_cache import writable
from docvqa.text.store import TextStore
from docvqa.util.files import short_hash

if TYPE_CHECKING:
    from docvqa.text.find.collection_search import CollectionSearch

_PAGES_OF_A_COMMIT = 3000


@dataclass
class Indexing:
    """How far an update has come. `files` and `pages` are those that it has to add."""

    files: int = 0
    pages: int = 0
    ready: int = 0
    removed: int = 0
    failures: dict[int, PageError] = field(default_factory=dict)
    """The collection's pages that could not be read."""


class IndexUpdate:
    """One update of a collection's index. `changed` is told of each page."""

    def __init__(
        self, store: TextStore, document: OpenDocument, changed: Callable[[Indexing], None] = lambda _: None
    ) -> None:
        self._store, self._document, self._changed = store, document, changed
        self.progress = Indexing()
        self._ids: dict[str, int] = {}
        self._records: dict[int, list[Any]] = {}
        self._firsts: dict[str, int] = {}
        for position, file in enumerate(document.files):
            if not file.problem:
                self._firsts.setdefault(file.digest, position)

    async def run(self) -> "CollectionSearch":
        await asyncio.to_thread(self._begin)
        while True:
            stale = await asyncio.to_thread(self._stale)
            self.progress.files += len(stale)
            self.progress.pages += sum(len(self._document.files[file].pages) for file in stale)
            self._changed(self.progress)
            await self._add(stale)
            if search := await asyncio.to_thread(self._finish):
                return search

    def _begin(self) -> None:
        from docvqa.text.find.index import VERSION, IndexFolder

        name = f"{self._document.place}-{short_hash([VERSION, self._store.identity])}"
        self.folder = writable(self._store.collections_folder) / name
        self._index = IndexFolder(self.folder)

    def _stale(self) -> list[int]:
        """Lists the files that the index lacks, or has without some of their pages."""
        self._held = self._index.read().files
        self._ids = {digest: self._id(file) for digest, file in self._firsts.items()}
        records = ((file, self._held.get(self._ids[digest])) for digest, file in self._firsts.items())
        return [file for file, record in records if record is None or record.unread]

    def _id(self, position: int) -> int:
        """Names a file's text as the cache now has it, so that a corrected page counts as a change."""
        file = self._document.files[position]
        state = f"{file.digest} {len(file.pages)} {self._store.cache.stamp(file.digest)}"
        return int(hashlib.sha256(state.encode()).hexdigest()[:15], 16)

    async def _add(self, files: list[int]) -> None:
        waiting = iter(files)

        async def worker() -> None:
            for file in waiting:
                await self._read(file)
                records = await asyncio.to_thread(self._records_of, file)
                self._records.update(records)
                if sum(map(len, self._records.values())) > _PAGES_OF_A_COMMIT:
                    await self._commit()

        await gather_or_cancel(worker() for _ in range(self._store.pages_at_once + 1))
        await self._commit()

    async def _commit(self) -> None:
        records, self._records = self._records, {}
        if records:
            await asyncio.to_thread(self._index.add, records)

    async def _read(self, file: int) -> None:
        def on_page(error: PageError | None) -> None:
            self.progress.ready += 1
            self._changed(self.progress)

        failures = await self._store.fill(self._document.part(file), None, on_page)
        start = self._document.starts[file]
        self.progress.failures |= {start + page: error for page, error in failures.items()}

    def _records_of(self, file: int) -> dict[int, list[Any]]:
        from docvqa.text.find.index import records_of

        part = self._document.part(file)
        # The id is taken first, so that a page that is corrected meanwhile is noticed the next time.
        id = self._ids[part.files[0].digest] = self._id(file)
        texts = self._store.cached(part, range(len(part.views)))
        unread = texts.count(None)
        if id in self._held and self._held[id].unread == unread:
            return {}
        pages = [
            text.blocks_on(view.box) if text else () for text, view in zip(texts, part.views, strict=True)
        ]
        return {id: records_of(id, pages, [view.size[1] for view in part.views], unread)}

    def _finish(self) -> "CollectionSearch | None":
        from docvqa.text.find.collection_search import CollectionSearch

        if not (kept := self._index.keep(set(self._ids.values()))):
            return None
        reader, self.progress.removed = kept
        document = self._document
        ids = {n: self._ids[file.digest] for n, file in enumerate(document.files) if not file.problem}
        return CollectionSearch(reader, document.names, ids, document.starts, document.views)

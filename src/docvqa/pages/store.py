"""The pages of a run. Nothing here blocks the event loop, and everything that is remembered has a limit."""

import asyncio
import logging
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, chain, count, groupby
from pathlib import Path
from typing import Self, TypeVar

from PIL.Image import Image

from docvqa.core.concurrency import SharedState, charged
from docvqa.core.documents import Document, Landmark, Snapshot, SourceFile
from docvqa.core.errors import PageError, ToolError
from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Edited, Picture, View
from docvqa.pages.catalog import Catalog
from docvqa.pages.config import PagesConfig
from docvqa.pages.encoding import encode_image
from docvqa.pages.files import FileDocument, is_paged
from docvqa.pages.images import ImagePage
from docvqa.pages.layout import Layer
from docvqa.pages.opener import Opener, OpenFile, Page
from docvqa.pages.pdf.fair_queue import FairQueue
from docvqa.pages.renderer import PageRenderer
from docvqa.util.caches import AsyncLruCache, LruCache
from docvqa.util.files import remove_abandoned, short_hash
from docvqa.util.groups import group_by
from docvqa.util.strings import join_truncated, pluralise, well_formed

log = logging.getLogger(__name__)

T = TypeVar("T")

_REMEMBERED_PAGES = 20_000
_REMEMBERED_CATALOGS = 8
_PROBLEMS_SHOWN = 20
# Up to so many images may be the scans of one book.
_IMAGES_OF_A_BOOK = 1000
_ENCODED_BYTES = 32_000_000
_REMEMBERED_WORDS = 60_000


class PageStore:
    """Opens documents, and owns their threads and caches. Previews and edited images go in `images_dir`."""

    def __init__(self, config: PagesConfig, cache_dir: Path, images_dir: Path) -> None:
        self._opener = Opener(config, cache_dir)
        self._renderer = PageRenderer(config, cache_dir, images_dir)
        self._images_dir = images_dir
        # Waiting for a PDF or for a large page's decoding must not hold up other documents.
        self._executors = {
            name: ThreadPoolExecutor(config.thread_count, f"pages-{name}")
            for name in ("open", "image", "large")
        }
        self._pdf_queue = FairQueue(config.pdf_workers)
        self._documents: AsyncLruCache[OpenDocument] = AsyncLruCache(
            _REMEMBERED_PAGES, lambda doc: len(doc.views)
        )
        self._catalogs: LruCache[Catalog | None] = LruCache(_REMEMBERED_CATALOGS)
        self._encoded: AsyncLruCache[EncodedImage] = AsyncLruCache(
            _ENCODED_BYTES, lambda image: len(image.data)
        )
        self._previews: AsyncLruCache[str] = AsyncLruCache(_REMEMBERED_PAGES)
        self._layers: AsyncLruCache[Layer] = AsyncLruCache(
            _REMEMBERED_WORDS,
            lambda layer: 10 + len(layer.shown) + len(layer.invisible) + len(layer.unmapped),
        )

    def __enter__(self) -> Self:
        self._executors["open"].submit(remove_abandoned, self._images_dir)
        return self

    def __exit__(self, *_: object) -> None:
        for executor in self._executors.values():
            executor.shutdown(wait=False, cancel_futures=True)
        self._pdf_queue.close()
        self._opener.close()
        self._renderer.close()
        for cache in (self._documents, self._encoded, self._previews, self._layers):
            cache.clear()

    async def open(self, document: Document) -> "OpenDocument":
        """Opens the document as it is now, and decodes nothing. A bad file raises `PageError`."""

        def listed() -> tuple[Catalog | None, Snapshot]:
            # Once a process, since the digests that a catalog brings are then remembered.
            place = document.place if isinstance(document, FileDocument) else None
            catalog = self._catalogs.get(
                (place, document.max_pages), lambda: self._opener.catalog_of(document)
            )
            return catalog, document.snapshot()

        catalog, snapshot = await self._run("open", listed)

        def opened() -> OpenDocument:
            files = self._opener.open(document, snapshot, catalog)
            if problems := [file.problem for file in files if file.problem]:
                left_out = pluralise(len(problems), "file")
                log.warning("Going on without %s. %s", left_out, join_truncated(problems, _PROBLEMS_SHOWN))
            if isinstance(document, FileDocument) and (skipped := document.skipped()):
                log.warning("%s", skipped)
            return OpenDocument(document, snapshot, files, self)

        return await self._documents.get((document.id, snapshot), lambda: self._run("open", opened))

    async def encode_kept(self, picture: Edited, limits: ImageLimits) -> EncodedImage:
        return await self._encoded.get(
            (picture.file, limits),
            lambda: self._run("image", lambda: encode_image(self._renderer.kept(picture), limits)),
        )

    async def _run(self, executor: str, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executors[executor], charged(job))

    async def _run_on(self, page: Page, job: Callable[[], T]) -> T:
        if isinstance(page, ImagePage):
            return await self._run("large" if self._renderer.is_large(page) else "image", job)
        return await asyncio.wrap_future(self._pdf_queue.submit(page.digest, page.index, charged(job)))


class _AllPages:
    """The pages of all of a document's files, in order."""

    def __init__(self, document: "OpenDocument") -> None:
        self._files, self._starts = document.files, document.starts

    def __len__(self) -> int:
        return self._starts[-1] + len(self._files[-1].pages)

    def __getitem__(self, index: int) -> Page:
        position = bisect_right(self._starts, index) - 1
        return self._files[position].pages[index - self._starts[position]]


class OpenDocument:
    """Implements `Pages` for one snapshot of a document. It holds no file open, so it needs no closing."""

    def __init__(
        self, document: Document, snapshot: Snapshot, files: Sequence[OpenFile], store: PageStore
    ) -> None:
        self.document, self.snapshot, self.files = document, snapshot, files
        self.state = SharedState()
        self.starts = list(accumulate((len(file.pages) for file in files[:-1]), initial=0))
        self._pages = _AllPages(self)
        self.views: Sequence[View] = tuple(map(View, count(), chain.from_iterable(f.sizes for f in files)))
        self._store, self._renderer = store, store._renderer
        self._parts: LruCache[OpenDocument] = LruCache(_REMEMBERED_PAGES, lambda part: len(part.views))

    @cached_property
    def sources(self) -> tuple[SourceFile, ...]:
        """Its files, named from the folder that they share, if it is several files of the user's."""
        if len(self.files) < 2 or not isinstance(self.document, FileDocument):
            return ()
        paths = [file.path.absolute() for file in self.files]
        shared = len(Path(os.path.commonpath(list({path.parent for path in paths}))).parts)
        return tuple(
            SourceFile(well_formed("/".join(path.parts[shared:])), len(file.pages))
            for path, file in zip(paths, self.files, strict=True)
        )

    @cached_property
    def names(self) -> tuple[SourceFile, ...]:
        """A name for each of its files, even if it has only one."""
        return self.sources or tuple(SourceFile(well_formed(f.path.name), len(f.pages)) for f in self.files)

    @cached_property
    def is_collection(self) -> bool:
        """Whether it is several documents, and not the pages of one."""
        is_many = len(self.files) > _IMAGES_OF_A_BOOK
        return bool(self.sources) and (is_many or any(is_paged(file.path) for file in self.files))

    @property
    def place(self) -> str:
        """Names where it is, and stays the same when its files change."""
        own = self.document
        return own.place if isinstance(own, FileDocument) else short_hash([own.id, str(self.files[0].path)])

    @cached_property
    def copies(self) -> dict[str, list[int]]:
        """The positions of the files that have each digest."""
        return group_by(range(len(self.files)), lambda position: self.files[position].digest)

    @cached_property
    def unopened(self) -> dict[int, PageError]:
        """The pages that stand for files that could not be opened."""
        files = zip(self.starts, self.files, strict=True)
        return {start: PageError(file.problem) for start, file in files if file.problem}

    def part(self, position: int) -> "OpenDocument":
        """Returns one of its files as a document by itself."""
        file = self.files[position]

        def opened() -> OpenDocument:
            document = FileDocument(self.names[position].name, [file.path])
            return OpenDocument(document, Snapshot((file.path,), (file.digest,)), [file], self._store)

        return self._parts.get(position, opened) if self.files[1:2] else self

    def position_of(self, index: int) -> int:
        """Returns the position, among its files, of the one that holds a page."""
        return bisect_right(self.starts, index) - 1

    def file_of(self, index: int) -> tuple[OpenFile, int]:
        """Returns the file that holds a page, and the page's index there."""
        position = self.position_of(index)
        return self.files[position], index - self.starts[position]

    def page_key(self, index: int) -> str:
        """Names a page by its file's content, so that moving or copying the file changes nothing."""
        return self._pages[index].key

    async def pixels(self, picture: Picture) -> Image:
        if isinstance(picture, Edited):
            return await self._store._run("image", lambda: self._renderer.kept(picture))
        page = self._page_of(picture)
        return await self._store._run_on(page, lambda: self._renderer.pixels(page, picture))

    async def pixels_of(self, views: Sequence[View]) -> list[Image]:
        """Returns the pixels of many small parts of one page, which are cut in one job."""
        page = self._page_of(views[0])
        return await self._store._run_on(page, lambda: [self._renderer.pixels(page, view) for view in views])

    async def encode(self, picture: Picture, limits: ImageLimits) -> EncodedImage:
        store, renderer = self._store, self._renderer
        if isinstance(picture, Edited):
            return await store.encode_kept(picture, limits)
        page = self._page_of(picture)
        return await store._encoded.get(
            (page.key, picture.ops, limits),
            lambda: store._run_on(page, lambda: renderer.look(page, picture, limits)),
        )

    async def keep(self, image: Image, origin: View | None) -> Edited:
        return await self._store._run("image", lambda: self._renderer.keep(image, origin))

    async def as_pdfs(self, pages: Sequence[int]) -> list[bytes]:
        pdfs = []
        for path, group in groupby(map(self._pages.__getitem__, pages), lambda page: page.path):
            own = list(group)
            if isinstance(first := own[0], ImagePage):
                raise PageError(f"{path} is an image and no PDF. Use solver=full_document_baseline.")
            indexes = [page.index for page in own if not isinstance(page, ImagePage)]
            pdfs.append(await self._store._run_on(first, partial(first.as_pdf, indexes)))
        return pdfs

    async def preview(self, index: int) -> str:
        """Stores the whole page in `images_dir`, perhaps reduced, and returns the file's name.

        Await it together with the first look at the page, so that the two share one decoding.
        """
        page = self._pages[index]
        return await self._store._previews.get(
            page.key, lambda: self._store._run_on(page, lambda: self._renderer.preview(page))
        )

    async def layer(self, index: int) -> Layer | None:
        """Returns a PDF page's text layer, with what is needed to judge it, or None for an image."""
        page = self._pages[index]
        if isinstance(page, ImagePage):
            return None
        return await self._store._layers.get(page.key, lambda: self._store._run_on(page, page.text))

    async def shapes(self, index: int) -> list[Box]:
        """Where a PDF page has lines, curves and fills."""
        page = self._pages[index]
        return [] if isinstance(page, ImagePage) else await self._store._run_on(page, page.shapes)

    async def contents(self, pages: int) -> tuple[list[Landmark], dict[int, str]]:
        """The bookmarks and page labels of the files that begin within so many pages."""
        bookmarks: list[Landmark] = []
        labels: dict[int, str] = {}
        for file, start in zip(self.files, self.starts, strict=True):
            if start < pages and not file.problem and not isinstance(first := file.pages[0], ImagePage):
                marks, own = await self._store._run_on(first, first.contents)
                bookmarks += [replace(m, page=start + m.page) for m in marks if m.page < len(file.pages)]
                labels |= {start + n: label for n, label in enumerate(own[: len(file.pages)]) if label}
        return bookmarks, labels

    async def problem(self, index: int) -> str | None:
        """A sentence on what the page holds that cannot be shown, with the fix. It draws nothing."""
        page = self._pages[index]
        return None if isinstance(page, ImagePage) else await self._store._run_on(page, page.problem)

    def _page_of(self, view: View) -> Page:
        if not 0 <= view.page < len(self._pages):
            raise ToolError(f"There is no page {view.page}: pages run from 0 to {len(self._pages) - 1}.")
        page = self._pages[view.page]
        if view.page_size != page.size:
            raise ToolError(f"Page {view.page} has the size {page.size}, not {view.page_size}.")
        return page

"""The page renderer: the blocking work of a page store's threads, and the decoded pages that they share.

A page is decoded and cut in one job, so pages in use number no more than the threads.
"""

import hashlib
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from PIL import Image
from pydantic import Field, PositiveInt

from docvqa.core.concurrency import core_count
from docvqa.core.documents import Document, Snapshot
from docvqa.core.errors import PageError, ToolError
from docvqa.core.geometry import Size
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.settings import Settings
from docvqa.core.views import Edited, View
from docvqa.pages import render_view
from docvqa.pages.catalog import Catalog, Layout, PdfLayout
from docvqa.pages.encoding import JPEG_MAX_SIDE, encode_at, fitted, refuse_empty, saved
from docvqa.pages.files import FileDocument, file_digest, is_paged, reading
from docvqa.pages.images import ImagePage, image_pages
from docvqa.pages.office import as_pdfs
from docvqa.pages.own_cache import writable
from docvqa.pages.rasters import DiskRaster, MemoryRaster, Raster, Strip, rgb
from docvqa.util.caches import LruCache
from docvqa.util.exhaustion import exhaustion
from docvqa.util.files import write_atomic

if TYPE_CHECKING:
    from docvqa.pages.pdf.file import PdfPages
    from docvqa.pages.pdf.page import PdfPage
    from docvqa.pages.pdf.pool import PdfPool

Page: TypeAlias = "ImagePage | PdfPage"

MOST_PAGES = 2_000_000
_BLANK_PAGE = 1224, 1584
_MAX_SIDE = 1_000_000
_MAX_BUILT_PIXELS = 100_000_000
_MAX_PREVIEW_REDUCTION = 4
_PREVIEW_QUALITY = 80
_SMALL_FILE_BYTES = 500_000
_DRAFT_BYTES = 32_000_000
_REMEMBERED_PAGES = 20_000


class PagesConfig(Settings):
    operational = frozenset(
        {
            "max_megapixels",
            "preview_megapixels",
            "stream_megapixels",
            "memory_cache_mb",
            "disk_cache_mb",
            "threads",
            "pdf_timeout",
            "pdf_memory_mb",
        }
    )

    max_megapixels: float = Field(500, gt=0)
    """A document with a larger page is refused."""
    pdf_look_megapixels: float = Field(2, gt=0)
    """A look at part of a PDF page is rendered afresh at up to this size."""
    preview_megapixels: float = Field(4, gt=0)
    stream_megapixels: float = Field(24, gt=0)
    """A larger page is decoded to disk, and never held whole in memory."""
    memory_cache_mb: float = Field(200, ge=0)
    disk_cache_mb: float = Field(4096, ge=0)
    threads: PositiveInt | None = None
    """By default one for each core, and at most 8."""
    pdf_timeout: float = Field(60, gt=0)
    """Seconds of CPU time for one rendering of a PDF page."""
    pdf_memory_mb: float = Field(2048, gt=0)
    """For each PDF worker."""

    @property
    def thread_count(self) -> int:
        return self.threads or min(8, core_count())

    @property
    def pdf_workers(self) -> int:
        """One more than a single file may use, so that a slow file leaves room for the others."""
        return self.thread_count + 1


class OpenFile(NamedTuple):
    """A file as the user has it. Its pages may be those of the PDF that it was converted to.

    `problem` says why it could not be opened. It then has one page, any use of which raises that.
    """

    path: Path
    digest: str
    pages: Sequence[Page]
    sizes: Sequence[Size]
    problem: str | None = None


class PageRenderer:
    def __init__(self, config: PagesConfig, cache_dir: Path, images_dir: Path) -> None:
        self._config, self._cache_dir, self._images_dir = config, cache_dir, images_dir
        self._in_memory: LruCache[Raster] = LruCache(
            config.memory_cache_mb * 1e6, lambda raster: raster.nbytes
        )
        self._on_disk: LruCache[Raster] = LruCache(config.disk_cache_mb * 1e6, lambda raster: raster.nbytes)
        self._drafts: LruCache[bytes] = LruCache(_DRAFT_BYTES, len)
        self._looked_at: LruCache[bool] = LruCache(_REMEMBERED_PAGES)
        self._pdfs: PdfPool | None = None
        self._lock = threading.Lock()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for cache in (self._in_memory, self._on_disk, self._drafts, self._looked_at):
            cache.clear()
        with self._lock:
            if self._pdfs:
                self._pdfs.close()

    def open(self, document: Document, snapshot: Snapshot, catalog: Catalog | None) -> list[OpenFile]:
        """Finds the pages of each of a snapshot's files, up to the document's `max_pages`."""
        layouts = catalog.layouts if catalog else {}
        optional = document.may_lack(snapshot.paths) if isinstance(document, FileDocument) else set()
        # This converts them in batches. One that fails is tried again alone, and named then.
        with suppress(PageError) if optional else nullcontext():
            as_pdfs(snapshot, self._cache_dir)
        files, count = [], 0
        for path, digest in zip(snapshot.paths, snapshot.digests, strict=True):
            if count == document.max_pages:
                break
            try:
                files.append(
                    self._file(path, digest, document.max_pages and document.max_pages - count, layouts)
                )
            except PageError as error:
                if path not in optional or self._closed or exhaustion(error):
                    raise
                pages = self._pdf_pages(path, PdfLayout(digest[:32], [(_BLANK_PAGE, False, 1)]), str(error))
                files.append(OpenFile(path, digest, pages, pages.sizes, str(error)))
            count += len(files[-1].pages)
            if count > MOST_PAGES:
                raise PageError(
                    f"{document.id} has over {MOST_PAGES:,} pages, which is the limit. Name fewer files."
                )
        if not count:
            raise PageError(f"Document {document.id!r} has no pages.")
        firsts = [file.pages[0] for file in files if file.pages]
        stand_ins = [None if isinstance(page, ImagePage) else page.stand_in for page in firsts]
        if all(stand_ins):
            raise PageError(stand_ins[0])
        if catalog and files[1:] and (optional or any(map(is_paged, snapshot.paths))):
            catalog.save(snapshot)
        return files

    def catalog_of(self, document: Document) -> Catalog | None:
        """Loads what is known of the document's files, which spares its snapshot the reading of them."""
        if isinstance(document, FileDocument) and not document.max_pages:
            return Catalog(document, self._cache_dir)
        return None

    def is_large(self, page: Page) -> bool:
        return math.prod(page.size) > self._config.stream_megapixels * 1e6

    def pixels(self, page: Page, view: View) -> Image.Image:
        _refuse_absurd(view, max(_MAX_BUILT_PIXELS, math.prod(page.size)))
        raster = self._raster(page)
        try:
            image = render_view.exact(raster, view)
        except ValueError as error:
            raise ToolError(f"The image cannot be made: {error}.") from error
        shared = isinstance(raster, MemoryRaster) and image is raster.image
        image = image.convert("RGB") if shared or image.mode != "RGB" else image
        image.info = {}
        return image

    def look(self, page: Page, view: View, limits: ImageLimits) -> EncodedImage:
        _refuse_absurd(view, max(10 * _MAX_BUILT_PIXELS, math.prod(page.size)))
        if not isinstance(page, ImagePage):
            return page.look(view, self._config.pdf_look_megapixels * 1e6, limits)
        size = fitted(view.size, limits)
        try:
            image = render_view.at_size(self._raster(page), view, size)
            self._draft_early(page)
            return encode_at(image, size, limits)
        except ValueError as error:
            raise ToolError(f"The image cannot be made: {error}.") from error

    def preview(self, page: Page) -> str:
        """Stores the page's pixels alone, since a file may say where and by whom it was made."""
        if isinstance(page, ImagePage) and self._has_exact_preview(page):
            return self._store(page.bare_png(), "png")
        return self._store(self._drafted(page), "jpg")

    def keep(self, image: Image.Image, origin: View | None) -> Edited:
        refuse_empty(image.size)
        _refuse_larger(image.size, self._config.max_megapixels * 1e6)
        return Edited(self._store(saved(rgb(image), "png"), "png"), image.size, origin)

    def kept(self, picture: Edited) -> Image.Image:
        path = self._images_dir / Path(picture.file).name
        return rgb(ImagePage(path, path.stem, picture.size, 0, "PNG", "RGB", 1, plain=True).decode())

    def _has_exact_preview(self, page: ImagePage) -> bool:
        with reading(page.path):
            is_small = not self.is_large(page) and page.path.stat().st_size <= _SMALL_FILE_BYTES
        return page.format == "PNG" and page.plain and is_small

    def _drafted(self, page: Page) -> bytes:
        return self._drafts.get(page.key, lambda: self._reduced(page))

    def _draft_early(self, page: ImagePage) -> None:
        """Drafts the preview at the first look. When it is asked for, the page may have left memory."""

        def at_first_look() -> bool:
            if not self.is_large(page) and not self._has_exact_preview(page):
                self._drafted(page)
            return True

        self._looked_at.get(page.key, at_first_look)

    def _reduced(self, page: Page) -> bytes:
        # Past a fourfold reduction no crop of the preview could be read.
        wanted = math.ceil(math.sqrt(math.prod(page.size) / (self._config.preview_megapixels * 1e6)))
        factor = max(min(wanted, _MAX_PREVIEW_REDUCTION), math.ceil(max(page.size) / JPEG_MAX_SIDE))
        if isinstance(page, ImagePage):
            image = render_view.reduced(self._raster(page), (0, 0, *page.size), (factor, factor))
            return saved(image, "jpeg", _PREVIEW_QUALITY)
        width, height = (math.ceil(side / factor) for side in page.size)
        return page.jpeg((width, height), _PREVIEW_QUALITY)

    def _store(self, data: bytes, suffix: str) -> str:
        path = self._images_dir / f"{hashlib.sha256(data).hexdigest()[:32]}.{suffix}"
        if not path.exists():
            write_atomic(path, data)
        return path.name

    def _file(self, path: Path, digest: str, limit: int | None, layouts: dict[str, Layout]) -> OpenFile:
        converted = as_pdfs(Snapshot((path,), (digest,)), self._cache_dir).get(path)
        source, own = (converted, file_digest(converted)[:32]) if converted else (path, digest[:32])
        layout = layouts.get(digest)
        # A PDF that was converted again is another one.
        if limit or layout is None or (isinstance(layout, PdfLayout) and layout.digest != own):
            layout = layouts[digest] = self._layout(source, own, limit)
        if isinstance(layout, PdfLayout):
            pdf = self._pdf_pages(source, layout)
            file = OpenFile(path, digest, pdf, pdf.sizes)
        else:
            images = [ImagePage(path, own, *frame) for frame in layout]
            file = OpenFile(path, digest, images, [image.size for image in images])
        for size in dict.fromkeys(file.sizes):
            self._refuse_oversized(source, size)
        return file

    def _layout(self, path: Path, digest: str, limit: int | None) -> Layout:
        with reading(path), path.open("rb") as file:
            head = file.read(1024)
        # A PDF may start with stray text, whereas an image that mentions one has binary data first.
        before, found, _ = head.partition(b"%PDF-")
        if not found or b"\0" in before:
            return [
                (page.size, page.frame, page.format, page.mode, page.orientation, page.plain, page.stretched)
                for page in islice(image_pages(path, digest), limit)
            ]

        from docvqa.pages.pdf.file import layout_of

        return layout_of(path, digest, limit, self._pool(path))

    def _pdf_pages(self, path: Path, layout: PdfLayout, stand_in: str | None = None) -> "PdfPages":
        from docvqa.pages.pdf.file import PdfPages

        return PdfPages(path, layout, self._pool(path), stand_in)

    def _pool(self, path: Path) -> "PdfPool":
        from docvqa.pages.pdf.pool import PdfPool

        config = self._config
        with self._lock:
            if self._closed:
                raise PageError(f"Stopped reading {path}: the run is ending.")
            self._pdfs = self._pdfs or PdfPool(config.pdf_workers, config.pdf_timeout, config.pdf_memory_mb)
            return self._pdfs

    def _refuse_oversized(self, path: Path, size: Size) -> None:
        (width, height), limit = size, self._config.max_megapixels
        if width * height > limit * 1e6:
            raise PageError(
                f"{path} has a page of {width}x{height} pixels ({width * height / 1e6:.1f} megapixels), "
                f"over the limit of {limit:g}. Raise pages.max_megapixels to read it."
            )

    def _raster(self, page: Page) -> Raster:
        if self.is_large(page):
            return self._on_disk.get(
                page.key,
                lambda: DiskRaster(
                    self._until_closed(page), page.strip_orientation, writable(self._cache_dir)
                ),
            )
        return self._in_memory.get(page.key, page.in_memory)

    def _until_closed(self, page: Page) -> Iterator[Strip]:
        for strip in page.strips():
            if self._closed:
                raise PageError(f"Stopped reading {page.path}: the run is ending.")
            yield strip


def _refuse_absurd(view: View, pixels: float) -> None:
    for op in view.ops:
        refuse_empty(op.size)
        _refuse_larger(op.size, pixels)
        if op.box and not all(abs(edge) < 2**31 for edge in op.box):
            raise ToolError(f"The box {op.box} lies far outside the image.")


def _refuse_larger(size: Size, pixels: float) -> None:
    if math.prod(size) > pixels or max(size) > _MAX_SIDE:
        raise ToolError(
            f"An image of {size[0]}x{size[1]} pixels is too large: the limit is {pixels / 1e6:.0f} "
            f"megapixels, and {_MAX_SIDE} pixels a side. Crop first, and enlarge only the crop."
        )

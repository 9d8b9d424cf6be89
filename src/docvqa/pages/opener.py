"""Finds the pages of a document's files: their own, or those of their conversions, and their attachments'."""

import logging
import threading
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from docvqa.core.documents import Document, Snapshot
from docvqa.core.errors import PageError
from docvqa.core.geometry import Size
from docvqa.pages.catalog import Catalog, Layout, PdfLayout
from docvqa.pages.config import PagesConfig
from docvqa.pages.convert import Converter, mail_attachments
from docvqa.pages.files import FileDocument, file_digest, is_paged, reading
from docvqa.pages.images import ImagePage, image_pages
from docvqa.util.exhaustion import exhaustion

if TYPE_CHECKING:
    from docvqa.pages.pdf.file import PdfPages
    from docvqa.pages.pdf.page import PdfPage
    from docvqa.pages.pdf.pool import PdfPool

Page: TypeAlias = "ImagePage | PdfPage"

log = logging.getLogger(__name__)

MOST_PAGES = 2_000_000
_BLANK_PAGE = 1224, 1584
_DEEPEST_ATTACHMENT = 5


class OpenFile(NamedTuple):
    """A file as the user has it. Its pages may be those of the PDF that it was converted to.

    `problem` says why it could not be opened. It then has one page, any use of which raises that.
    """

    path: Path
    digest: str
    pages: Sequence[Page]
    sizes: Sequence[Size]
    problem: str | None = None


class Opener:
    """Owns the converter and the PDF workers, which its pages go on using until it is closed."""

    def __init__(self, config: PagesConfig, cache_dir: Path) -> None:
        self._config, self._cache_dir = config, cache_dir
        self._converter = Converter(cache_dir)
        self._pdfs: PdfPool | None = None
        self._lock = threading.Lock()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._converter.close()
        with self._lock:
            if self._pdfs:
                self._pdfs.close()

    def open(self, document: Document, snapshot: Snapshot, catalog: Catalog | None) -> list[OpenFile]:
        """Finds the pages of each of a snapshot's files, up to the document's `max_pages`."""
        layouts = catalog.layouts if catalog else {}
        optional = document.may_lack(snapshot.paths) if isinstance(document, FileDocument) else set()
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

    def _file(
        self, path: Path, digest: str, limit: int | None, layouts: dict[str, Layout], depth: int = 0
    ) -> OpenFile:
        converted = self._converter.pdf_of(path, digest[:32])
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
        if isinstance(layout, PdfLayout) and layout.has_attachments:
            return self._with_attachments(file, pdf.attachments(), limit, depth)
        if converted and (attached := mail_attachments(path)):
            return self._with_attachments(file, attached, limit, depth)
        return file

    def _with_attachments(
        self, file: OpenFile, attached: list[tuple[str, bytes]], limit: int | None, depth: int
    ) -> OpenFile:
        """Adds their pages after the file's own. One that cannot be opened has a page that says so."""
        pages = list(file.pages)
        for path in self._converter.stored(file.path, file.digest[:32], attached):
            if len(pages) == limit:
                break
            digest, room = file_digest(path), limit and limit - len(pages)
            try:
                if depth == _DEEPEST_ATTACHMENT:
                    raise PageError(f"It lies inside more than {depth} others.")
                pages += self._file(path, digest, room, {}, depth + 1).pages
            except PageError as error:
                if self._closed or exhaustion(error):
                    raise
                log.warning("Going on without an attachment of %s. %s", file.path, error)
                notice = self._converter.notice(digest[:32], f"The attachment {path.name} could not be read.")
                pages += self._file(notice, file_digest(notice), room, {}).pages
        return file._replace(pages=pages, sizes=[page.size for page in pages])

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

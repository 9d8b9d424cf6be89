"""The page renderer: the blocking work of a page store's threads, and the decoded pages that they share.

A page is decoded and cut in one job, so pages in use number no more than the threads.
"""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from docvqa.core.errors import PageError, ToolError
from docvqa.core.geometry import Size
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Edited, View
from docvqa.pages import render_view
from docvqa.pages.config import PagesConfig
from docvqa.pages.encoding import JPEG_MAX_SIDE, encode_at, fitted, refuse_empty, saved
from docvqa.pages.files import reading
from docvqa.pages.images import ImagePage
from docvqa.pages.opener import Page
from docvqa.pages.own_cache import writable
from docvqa.pages.rasters import DiskRaster, MemoryRaster, Raster, Strip, rgb
from docvqa.util.caches import LruCache
from docvqa.util.files import write_atomic

_MAX_SIDE = 1_000_000
_MAX_BUILT_PIXELS = 100_000_000
_MAX_PREVIEW_REDUCTION = 4
_PREVIEW_QUALITY = 80
_SMALL_FILE_BYTES = 500_000
_DRAFT_BYTES = 32_000_000
_REMEMBERED_PAGES = 20_000


class PageRenderer:
    def __init__(self, config: PagesConfig, cache_dir: Path, images_dir: Path) -> None:
        self._config, self._cache_dir, self._images_dir = config, cache_dir, images_dir
        self._in_memory: LruCache[Raster] = LruCache(
            config.memory_cache_mb * 1e6, lambda raster: raster.nbytes
        )
        self._on_disk: LruCache[Raster] = LruCache(config.disk_cache_mb * 1e6, lambda raster: raster.nbytes)
        self._drafts: LruCache[bytes] = LruCache(_DRAFT_BYTES, len)
        self._looked_at: LruCache[bool] = LruCache(_REMEMBERED_PAGES)
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for cache in (self._in_memory, self._on_disk, self._drafts, self._looked_at):
            cache.clear()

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
        if not isinstance(page, ImagePage):
            return self._store(self._reduced(page), "jpg")
        if self._has_exact_preview(page):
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

    def _drafted(self, page: ImagePage) -> bytes:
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

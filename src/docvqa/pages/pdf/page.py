"""Pages of a PDF. Page pixels are 144 dpi, but a look is drawn from the file at the size it deserves.

`PdfPage` lives in the host. The functions below it run in a PDF worker, on the loaded page.
"""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from PIL import Image

from docvqa.core.documents import Landmark
from docvqa.core.errors import PageError
from docvqa.core.geometry import Box, Size
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import View
from docvqa.pages import render_view
from docvqa.pages.encoding import encode_at, fitted, saved
from docvqa.pages.files import reading
from docvqa.pages.layout import Layer
from docvqa.pages.pdf import pdfium, problems, structure
from docvqa.pages.pdf.job import PdfTarget
from docvqa.pages.pdf.pool import PdfPool
from docvqa.pages.pdf.problems import Problem
from docvqa.pages.rasters import MemoryRaster, Strip, spans

log = logging.getLogger(__name__)

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

_MAX_LOOK_ZOOM = 8
# PDFium takes the size of the whole zoomed page, and computes in single precision.
_MAX_SCALED_SIDE = 2**20
_KEPT_PIXELS = 4_000_000


@dataclass(frozen=True, slots=True)
class PdfPage:
    """A page of a PDF, which has a worker do all that is asked of it.

    A file's pages share `checked`, the problem of each one that has been used. `stand_in` says why nothing of
    the file can be shown, if that is so.
    """

    path: Path
    digest: str
    index: int
    size: Size
    key: str
    pool: PdfPool
    checked: dict[int, Problem | None] = field(compare=False)
    stand_in: str | None = None

    strip_orientation = 1

    def in_memory(self) -> MemoryRaster:
        return MemoryRaster(self._drawn(pdfium.draw, self.size, (0, 0, *self.size)))

    def strips(self) -> Iterator[Strip]:
        width, height = self.size
        for top, bottom in spans(0, height, width // 4):
            yield Strip.of(self._drawn(pdfium.draw, self.size, (0, top, width, bottom)))

    def look(self, view: View, pixels: float, limits: ImageLimits) -> EncodedImage:
        return self._drawn(_look, view, pixels, limits)

    def jpeg(self, size: Size, quality: int) -> bytes:
        return self._drawn(_jpeg, self.size, size, quality)

    def text(self) -> Layer:
        return self._run(pdfium.text_layer, self.index, self.size)

    def shapes(self) -> list[Box]:
        return self._run(pdfium.shapes, self.size)

    def contents(self) -> tuple[list[Landmark], list[str]]:
        """Returns the bookmarks and page labels of its whole file."""
        return self.pool.run(PdfTarget(self.path, self.digest), structure.contents)

    def as_pdf(self, pages: list[int]) -> bytes:
        """Returns its file, or a copy that has only those pages."""
        part = self.pool.run(PdfTarget(self.path, self.digest), structure.copy_of, pages)
        with reading(self.path):
            return part or self.path.read_bytes()

    def problem(self) -> str | None:
        """Returns a sentence on what the page holds that cannot be shown."""
        problem = self._checked()
        return self.stand_in or (f"{self.path} {problem.cause}" if problem else None)

    def _checked(self) -> Problem | None:
        if self.index not in self.checked:
            self.checked[self.index] = self.pool.run(self._place, problems.problem)
        return self.checked[self.index]

    @property
    def _place(self) -> PdfTarget:
        return PdfTarget(self.path, self.digest, self.index)

    def _drawn(self, function: Callable[[Any, *Arguments], T], *args: *Arguments) -> T:
        is_new = self.index not in self.checked
        if (problem := self._checked()) and problem.is_fatal:
            raise PageError(f"{self._place} {problem.cause}")
        # The page that came first warns, however many are checked at once.
        if problem and is_new and next(n for n, found in self.checked.copy().items() if found) == self.index:
            log.warning("%s", self.problem())
        try:
            return self._run(function, *args)
        except pdfium.UndecodableScanError:
            raise PageError(
                f"Cannot read {self._place}: its scanned picture is damaged. Get or scan the file again."
            ) from None

    def _run(self, function: Callable[[Any, *Arguments], T], *args: *Arguments) -> T:
        if self.stand_in:
            raise PageError(self.stand_in)
        return self.pool.run(self._place, function, *args)


def _look(page: Any, view: View, pixels: float, limits: ImageLimits) -> EncodedImage:
    size = fitted(_look_size(page, view, pixels), limits)
    return encode_at(render_view.framed(view, size, partial(_draw, page, view.page_size)), size, limits)


def _jpeg(page: Any, page_size: Size, size: Size, quality: int) -> bytes:
    return saved(_draw(page, page_size, Box.of(page_size), size), "jpeg", quality)


def _draw(page: Any, page_size: Size, box: Box, size: Size) -> Image.Image:
    """Draws `box`, which is in page pixels, at `size`. The result may be shared."""
    if box == Box.of(page_size) and math.prod(size) <= _KEPT_PIXELS:
        return _whole(page, size)
    width = min(round(page_size[0] * size[0] / box.width), _MAX_SCALED_SIDE)
    height = min(round(page_size[1] * size[1] / box.height), _MAX_SCALED_SIDE)
    target = box.mapped(Box.of(page_size), Box.of((width, height)))
    x, y = round(target.x1), round(target.y1)
    rect = (x, y, x + max(1, round(target.width)), y + max(1, round(target.height)))
    image = pdfium.draw(page, (width, height), rect)
    return image if image.size == size else image.resize(size)


@lru_cache(maxsize=1)
def _whole(page: Any, size: Size) -> Image.Image:
    """Draws a whole page, and keeps it for the preview that follows a look."""
    return pdfium.draw(page, size, (0, 0, *size))


def _look_size(page: Any, view: View, pixels: float) -> Size:
    """Chooses a look's size. A part of a page grows to about `pixels`, unless code shrank it."""
    (width, height), frame = view.size, view.frame
    if view.is_whole_page or not view.box.area:
        return view.size
    zoom = math.sqrt(width * height / frame.area)
    if zoom < 0.999:
        return view.size
    max_zoom = min(_MAX_LOOK_ZOOM, pdfium.scan_scale(page, view.page_size))
    max_side = 2 * math.sqrt(pixels)
    growth = min(math.sqrt(pixels / (width * height)), max_side / max(view.size), max_zoom / zoom)
    return (round(width * growth), round(height * growth)) if growth > 1 else view.size

"""The calls to PDFium that open and draw pages. They run in a PDF worker, one at a time."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any
from weakref import WeakSet

import pypdfium2
import pypdfium2.raw as raw
from cachetools import LRUCache, cached
from PIL import Image

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box, Size
from docvqa.pages.layout import Layer
from docvqa.pages.pdf.problems import is_undecodable_scan, stand_in
from docvqa.pages.rasters import Rect

PIXELS_PER_POINT = 2
# An open file keeps all that was parsed of it, and an open page its decoded pictures.
_OPEN_FILES = 2
OPEN_PAGES = 2
_MAX_POINTS = 8192
_MARGIN = 4
_MOST_SHAPES = 50_000
# PDFium clamps the coordinates of paths at 50,000.
_COLUMN_HEIGHTS = (16_384, 49_152)
_with_full_images: WeakSet[Any] = WeakSet()


class UndecodableScanError(PageError):
    """A page is a picture that PDFium cannot decode, and would draw as white paper."""


class _Document(pypdfium2.PdfDocument):  # type: ignore[misc]
    def get_formtype(self) -> int:
        """Fields are drawn only under a form environment, which a file that lists none would not get."""
        return int(raw.FORMTYPE_ACRO_FORM)


class _ClosingCache(LRUCache[Any, Any]):
    def popitem(self) -> tuple[Any, Any]:
        key, loaded = super().popitem()
        loaded.close()
        return key, loaded


_pages = _ClosingCache(OPEN_PAGES)


@cached(_ClosingCache(_OPEN_FILES))
def open_file(path: Path, digest: str) -> Any:
    pdf = _Document(path)
    pdf.init_forms()
    return pdf


def open_page(path: Path, digest: str, index: int) -> Any:
    key, pdf = (path, digest, index), open_file(path, digest)
    # A job may have closed it, and so does closing its file.
    if key not in _pages or not _pages[key].raw:
        _pages[key] = pdf[index]
    return _pages[key]


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            cause = "the PDF is encrypted. Save a copy without the password"
        else:
            cause = "the PDF is truncated or damaged, or has no pages"
        raise PageError(f"Cannot read {what}: {cause}.") from error


def described(pdf: Any, path: Path, limit: int | None) -> tuple[list[tuple[Size, bool]], str | None, bool]:
    """Returns a file's page sizes, why its pages are only a stand-in, and whether it has attachments."""
    return sizes(pdf, path, limit), stand_in(pdf), pdf.count_attachments() > 0


def text_layer(page: Any, index: int, size: Size) -> Layer:
    # These two need numpy, which the host and a worker that only draws can do without.
    from docvqa.pages.pdf.text_layer import text_layer

    return text_layer(page, index, size)


def shapes(page: Any, size: Size) -> list[Box]:
    """Returns the box of each line, curve and fill, in page pixels."""
    from docvqa.pages.pdf.drawing import drawing_of, to_pixels

    return drawing_of(page, to_pixels(page, size)).shapes()[:_MOST_SHAPES]


def sizes(pdf: Any, path: Path, limit: int | None) -> list[tuple[Size, bool]]:
    """Returns each page's size in page pixels, and whether a unit of its own has changed that."""
    units, found = _units(path, len(pdf)), []
    for index in range(len(pdf))[:limit]:
        width, height = pdf.get_page_size(index)
        # A plan drawn at full scale would otherwise be over any limit on pixels.
        unit = min(units[index], max(1, _MAX_POINTS / max(width, height, 1)))
        # PDFium's single precision gives 61.2 as a little more, which ten times over is a further pixel.
        slack = 0.01 * (unit != 1)
        width, height = (max(1, math.ceil(n * unit * PIXELS_PER_POINT - slack)) for n in (width, height))
        found.append(((width, height), unit != 1))
    return found


def _units(path: Path, count: int) -> list[float]:
    """Reads each page's UserUnit in points, which PDFium neither applies nor tells."""
    import pikepdf

    with suppress(pikepdf.PikepdfError), pikepdf.open(path, inherit_page_attributes=False) as pdf:
        units: list[Any] = [page.obj.get("/UserUnit") for page in pdf.pages]
        if len(units) == count:
            return [float(unit) if isinstance(unit, int | Decimal) and unit > 0 else 1 for unit in units]
    return [1] * count


def draw(page: Any, scaled: Size, rect: Rect) -> Image.Image:
    """Draws the part `rect` of the page, as if all of it were drawn at the size `scaled`."""
    if page not in _with_full_images:
        # Decoding a scan again is slow, so only a page that shows nothing is examined.
        if _is_white(_decode_images(page)) and is_undecodable_scan(page):
            raise UndecodableScanError
        _with_full_images.add(page)
    return _rendered(page, scaled, rect, _MARGIN)


def _is_white(image: Image.Image) -> bool:
    return image.getcolors(1) == [(image.width * image.height, (255, 255, 255))]


def _decode_images(page: Any) -> Image.Image:
    """Fills the page's image cache at full resolution, and returns the column of pixels that this drew.

    PDFium decodes a JPEG at a fraction of its size if the bitmap that it goes into is less than half as
    wide and as high, however small a part of the image that bitmap shows, and it reuses what it decoded
    last. Drawing the page into one very tall column of pixels reaches every image, also those in
    transparency groups, masks and patterns, which get bitmaps of their own.
    """
    least, most = _COLUMN_HEIGHTS
    height = min(max(least, round(16 * max(page.get_size()))), most)
    return _rendered(page, (1, height), (0, 0, 1, height), 0)


def _rendered(page: Any, scaled: Size, rect: Rect, margin: int) -> Image.Image:
    """Draws with a `margin`, since PDFium interpolates an image from what falls on the bitmap alone."""
    size = (rect[2] - rect[0], rect[3] - rect[1])
    padded = (size[0] + 2 * margin, size[1] + 2 * margin)
    bitmap = pypdfium2.PdfBitmap.new_native(*padded, raw.FPDFBitmap_BGRx)
    try:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *padded)
        arguments = (bitmap, page, margin - rect[0], margin - rect[1], *scaled, 0, raw.FPDF_ANNOT)
        raw.FPDF_RenderPageBitmap(*arguments)
        if page.formenv:
            raw.FPDF_FFLDraw(page.formenv, *arguments)
        inner = memoryview(bitmap.buffer).cast("B")[margin * (bitmap.stride + 4) :]
        return Image.frombytes("RGB", size, inner, "raw", "BGRX", bitmap.stride)
    finally:
        bitmap.close()


def scan_scale(page: Any, size: Size) -> float:
    """Returns the image pixels to a page pixel, or infinity if the page shows more than images."""
    objects = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
    return float(_density(objects) * page.get_width() / size[0]) or math.inf


def _density(objects: Iterator[Any]) -> float:
    finest = 0.0
    for item in objects:
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            width, height = ctypes.c_uint(), ctypes.c_uint()
            raw.FPDFImageObj_GetImagePixelSize(item, width, height)
            density = math.sqrt(width.value * height.value)
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(item)
            density = _density(iter([raw.FPDFFormObj_GetObject(item, index) for index in range(count)]))
        elif raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            continue
        else:
            return math.inf
        matrix = raw.FS_MATRIX()
        raw.FPDFPageObj_GetMatrix(item, matrix)
        if area := abs(matrix.a * matrix.d - matrix.b * matrix.c):
            finest = max(finest, density / math.sqrt(area))
    return finest

"""The default engine: a page's text layer where that agrees with the page, and OCR for the rest."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated

from pydantic import NonNegativeInt, PositiveInt, StringConstraints

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.core.settings import Added
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import EmbeddedImage, Layer, Piece, blocks_of
from docvqa.pages.reading_order import Region, in_reading_order
from docvqa.text.engines import OcrRuntime, Origin, PageText, TextEngine
from docvqa.text.find.chunks import UNREADABLE
from docvqa.text.ocr.inference import check_cuda
from docvqa.util.machine import core_count, memory_bytes

# In page pixels, at 144 to the inch. A smaller picture is a logo, an icon or a rule.
_LEAST_PICTURE_AREA = 40_000
_LEAST_PICTURE_SIDE = 40
# Left-hand and right-hand pages may each have their own background.
_PAGES_BACK = 2
_FEW_LINES = 3
_MOST_OF_PAGE = 0.9
# Lettering that is drawn as shapes over a coarse background is still found at this size.
_LEAST_SCALE = 0.7
_MOST_WORKERS = 16
# With so much for each, the engines leave half of the memory to the rest of the run.
_BYTES_FOR_A_WORKER = 1_000_000_000


class Auto(TextEngine):
    operational = frozenset({"runtime", "workers"})
    name = None
    revision = 2

    min_layer_characters: NonNegativeInt = 300
    """A shorter text layer may be only a stamp or a heading, so OCR reads whatever else the page shows."""
    language: Added[Annotated[str, StringConstraints(min_length=1)] | None] = None
    """Tesseract's language packs, such as `rus` or `rus+eng`, to read with in place of RapidOCR."""

    runtime: OcrRuntime = "openvino"
    workers: PositiveInt | None = None
    """Pages read at once. By default one more than there are cores, if the memory allows."""

    @property
    def pages_at_once(self) -> int:  # type: ignore[override]
        return self.workers or max(
            1, min(_MOST_WORKERS, core_count() + 1, memory_bytes() // _BYTES_FOR_A_WORKER)
        )

    def check(self) -> None:
        if self.runtime == "cuda":
            check_cuda()
        if self.language:
            from docvqa.text.ocr import tesseract

            tesseract.check(self.language)

    async def without_ocr(self, document: OpenDocument, page: int) -> PageText | None:
        layer = await document.layer(page) or Layer()
        if layer.unmapped or layer.invisible or not self._is_enough(layer.shown):
            return None
        return None if await _pictures(document, page, layer.images) else PageText.of(layer.blocks, "layer")

    async def read(self, document: OpenDocument, page: int) -> PageText:
        # In a thread, since this import takes a second in which episodes should go on.
        ocr = await asyncio.to_thread(import_module, "docvqa.text.ocr.reader")
        layer = await document.layer(page) or Layer()
        scale = _scan_scale(layer, document.views[page].box)
        reader = ocr.PageReader(document, page, self.language, self.runtime, scale)
        words, images, rejected = list(layer.shown), layer.images, False
        # A scan's layer in a script that OCR cannot read is the only evidence there is.
        foreign = not self.language and _is_foreign(layer.invisible)
        for doubted, trusted in ((layer.unmapped, False), (layer.invisible, foreign)):
            if doubted and await reader.confirms(doubted, unless_illegible=trusted):
                words += doubted
            elif doubted:
                rejected = True
        if not rejected:
            images = [image for image in images if not self._is_transcribed(image.box, layer.invisible)]
        if rejected or not self._is_enough(words):
            regions = [document.views[page].box]
        else:
            regions = await _pictures(document, page, images)
        kept = [*await asyncio.to_thread(blocks_of, words), *layer.notes] if rejected else layer.blocks
        read = await reader.read(regions, known=[word.box for word in words])
        # The words that a scan hides were read by OCR, though by another program's.
        hidden = bool(layer.invisible) and not rejected
        is_own = bool(layer.shown if hidden else kept)
        origin: Origin = "ocr" if not is_own else "layer+ocr" if read or hidden else "layer"
        blocks = _merged(kept, read)
        return PageText.of(blocks, origin, _UNREADABLE_WARNING if _has_other_script(blocks) else None)

    def _is_enough(self, words: Sequence[Piece]) -> bool:
        return bool(words) and sum(len(word.text) for word in words) >= self.min_layer_characters

    def _is_transcribed(self, picture: Box, invisible: Sequence[Piece]) -> bool:
        return self._is_enough([word for word in invisible if word.box.clamped(picture).area])


_UNREADABLE_WARNING = (
    f"lines that OCR could not read are marked {UNREADABLE}. "
    "If they are in another script, set ocr.language to its Tesseract code, such as rus"
)


def _has_other_script(blocks: Sequence[Block]) -> bool:
    """Whether more is unreadable than a logo, a few stray marks or a blurred screenshot would be."""
    lines = [line for block in blocks for line in block.text.splitlines()]
    unreadable = sum(UNREADABLE in line for line in lines)
    return unreadable >= max(_FEW_LINES, len(lines) / 3)


def _scan_scale(layer: Layer, page: Box) -> float:
    """Gives the size of a scan's own pixels as a share of the page's, or 1 for any other page."""
    if layer.shown or layer.unmapped or len(layer.images) != 1:
        return 1
    [scan] = layer.images
    if scan.box.clamped(page).area < _MOST_OF_PAGE * page.area:
        return 1
    return min(1, max(_LEAST_SCALE, math.sqrt(scan.pixels / scan.box.area)))


def _is_foreign(words: Sequence[Piece]) -> bool:
    letters = [letter for word in words for letter in word.text if letter.isalpha()]
    return 2 * sum(map(str.isascii, letters)) < len(letters)


async def _pictures(document: OpenDocument, page: int, images: Sequence[EmbeddedImage]) -> list[Box]:
    """Finds the pictures that may hold writing. One that stays from page to page is read once."""
    pictures = await asyncio.to_thread(_large_pictures, images) if images else []
    # Only its own file counts, since the text follows that file into other documents.
    _, pages_before = document.file_of(page)
    for earlier in reversed(range(page - min(pages_before, _PAGES_BACK), page)):
        # The fault of another page is reported when that page is read.
        with suppress(PageError):
            if pictures and (layer := await document.layer(earlier)):
                repeated = set(layer.images)
                images = [image for image in images if image not in repeated]
                pictures = await asyncio.to_thread(_large_pictures, images)
    return pictures


def _large_pictures(images: Sequence[EmbeddedImage]) -> list[Box]:
    """Images that touch are one picture, since some programs store a picture in strips."""
    import shapely

    union = shapely.union_all([shapely.box(*image.box).buffer(1, join_style="mitre") for image in images])
    boxes = [Box(*part.bounds) for part in shapely.get_parts(union)]
    return [
        box
        for box in boxes
        if box.area >= _LEAST_PICTURE_AREA and min(box.width, box.height) >= _LEAST_PICTURE_SIDE
    ]


def _merged(layer: Sequence[Block], read: list[Block]) -> list[Block]:
    blocks = [*layer, *read]
    if not (layer and read):
        return blocks
    regions = [Region(block.box, "\n" in block.text, index) for index, block in enumerate(blocks)]
    return [blocks[region.number] for region in in_reading_order(regions)]

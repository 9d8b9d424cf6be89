"""A decoded page, in memory or on disk. Either gives any rectangle of itself, upright, as L or RGB."""

import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from docvqa.core.errors import PageError
from docvqa.core.geometry import Size
from docvqa.util.files import make_folder

Rect = tuple[int, int, int, int]
STRIP_PIXELS = 2_000_000

# For each EXIF orientation: the turn that sets it upright, and whether that reverses the stored x and y.
_ORIENTATIONS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, True, False),
    3: (Image.Transpose.ROTATE_180, True, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True),
    5: (Image.Transpose.TRANSPOSE, False, False),
    6: (Image.Transpose.ROTATE_270, False, True),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, True, False),
}


@dataclass(frozen=True)
class MemoryRaster:
    image: Image.Image

    @property
    def mode(self) -> str:
        return self.image.mode

    @property
    def nbytes(self) -> int:
        return self.image.width * self.image.height * (1 if self.mode == "L" else 4)

    def read(self, rect: Rect) -> Image.Image:
        return self.image if rect == (0, 0, *self.image.size) else self.image.crop(rect)


@dataclass(frozen=True)
class Strip:
    """Whole rows of a page, as raw L or RGB bytes."""

    mode: str
    width: int
    data: bytes

    @classmethod
    def of(cls, image: Image.Image) -> "Strip":
        return cls(image.mode, image.width, image.tobytes())


class StripRaster:
    """A page kept as the strips in which it was decoded. Only the parts that are read become images."""

    def __init__(self, strips: Iterable[Strip]) -> None:
        self._strips = list(strips)
        self.mode, self._width = self._strips[0].mode, self._strips[0].width
        self.nbytes = sum(len(strip.data) for strip in self._strips)

    def read(self, rect: Rect) -> Image.Image:
        x1, y1, x2, y2 = rect
        image = Image.new(self.mode, (x2 - x1, y2 - y1), None)
        stride, bottom = self._width * len(self.mode), 0
        for strip in self._strips:
            top, bottom = bottom, bottom + len(strip.data) // stride
            first, last = max(top, y1), min(bottom, y2)
            if first < last:
                data = memoryview(strip.data)[(first - top) * stride + x1 * len(self.mode) :]
                part = Image.frombytes(self.mode, (image.width, last - first), data, "raw", self.mode, stride)
                if part.size == image.size:
                    return part
                image.paste(part, (0, first - y1))
        return image


class DiskRaster:
    """A page kept in a file with no name, which no other process can touch and which goes with this one."""

    def __init__(self, strips: Iterable[Strip], orientation: int, folder: Path) -> None:
        self._orientation = orientation
        try:
            make_folder(folder)
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for strip in strips:
                self.mode, self._width = strip.mode, strip.width
                self._file.write(strip.data)
            self._file.flush()
        except OSError as error:
            raise PageError(f"Cannot write a decoded page to {folder}: {error.strerror}.") from error
        self.nbytes = self._file.tell()
        self._stride = self._width * len(self.mode)

    def read(self, rect: Rect) -> Image.Image:
        if self._orientation not in _ORIENTATIONS:
            return self._stored(rect)
        turn, reverse_x, reverse_y = _ORIENTATIONS[self._orientation]
        x1, y1, x2, y2 = rect if self._orientation < 5 else (rect[1], rect[0], rect[3], rect[2])
        if reverse_x:
            x1, x2 = self._width - x2, self._width - x1
        if reverse_y:
            height = self.nbytes // self._stride
            y1, y2 = height - y2, height - y1
        return self._stored((x1, y1, x2, y2)).transpose(turn)

    def _stored(self, rect: Rect) -> Image.Image:
        x1, y1, x2, y2 = rect
        image = Image.new(self.mode, (x2 - x1, y2 - y1), None)
        # Mapped pages count as the process's memory, so only a few rows are mapped at a time.
        for top, bottom in spans(y1, y2, self._width // 2):
            start = top * self._stride + x1 * len(self.mode)
            skip = start % mmap.ALLOCATIONGRANULARITY
            length = bottom * self._stride - start + skip
            with (
                mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_READ, offset=start - skip) as rows,
                memoryview(rows)[skip:] as data,
            ):
                size = (image.width, bottom - top)
                part = Image.frombytes(self.mode, size, data, "raw", self.mode, self._stride)
            image.paste(part, (0, top - y1))
        return image


Raster = MemoryRaster | StripRaster | DiskRaster
"""Its `read` takes a rectangle inside the page. The result may be shared, so it must not be changed."""


def spans(top: int, bottom: int, width: int, multiple: int = 1) -> Iterator[tuple[int, int]]:
    """Splits rows into ranges that are small enough to hold at once."""
    step = max(1, STRIP_PIXELS // max(1, width) // multiple) * multiple
    return ((y, min(y + step, bottom)) for y in range(top, bottom, step))


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_ORIENTATIONS[orientation][0]) if orientation in _ORIENTATIONS else image


def turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation >= 5 else size


def visible(image: Image.Image) -> Image.Image:
    """Converts to RGB, or to L for greys, which take a quarter of the memory. It may return `image`."""
    if image.mode.startswith("I;16"):
        return _from_16_bits(image)
    if image.mode in ("I", "F"):
        return _from_numbers(image)
    if image.has_transparency_data:
        return _on_white(image)
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def rgb(image: Image.Image) -> Image.Image:
    seen = visible(image)
    return seen if seen.mode == "RGB" else seen.convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode == "La":
        image = image.convert("LA")
    if image.mode not in ("LA", "RGBA"):
        image = image.convert("RGBA")
    paper = Image.new(image.mode[:-1], image.size, "white")
    paper.paste(image, mask=image)
    return paper


def _from_16_bits(image: Image.Image) -> Image.Image:
    import numpy as np

    values = np.asarray(image)
    greys = (values >> 8).astype(np.uint8)
    if "transparency" in image.info:
        greys[values == image.info["transparency"]] = 255
    return Image.fromarray(greys)


def _from_numbers(image: Image.Image) -> Image.Image:
    """Converts a mode that has no fixed white, by the first usual white that holds every value."""
    import numpy as np

    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    top = float(values.max(initial=0))
    whites = (1, 255, 65535) if image.mode == "F" else (255, 65535)
    white = next((white for white in whites if top <= white), top)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))

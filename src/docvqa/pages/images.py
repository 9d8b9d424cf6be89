"""Pages that are images. Pillow defines their pixels, and libvips gives the same for PNG and large ones."""

import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from docvqa.core.errors import PageError
from docvqa.core.geometry import Size
from docvqa.pages.files import IMAGE_FORMATS, page_key, reading, require_unchanged
from docvqa.pages.rasters import MemoryRaster, Raster, Strip, StripRaster, spans, turned, upright, visible

# `pages.max_megapixels` takes the place of Pillow's ceiling, which even `crop` checks.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF", module="PIL")

# libvips decodes PNG three times as fast as Pillow. Below this size, calling it costs what it saves.
_FAST_PIXELS = 250_000
# libvips clears and fills two buffers for a strip, which is quick while they fit in the processor's cache.
_STRIP_ROWS, _STRIP_PIXELS = 64, 500_000
# A fine fax, at 204x196 dpi, looks right as it is. No device goes past the upper bound.
_LEAST_STRETCH, _MOST_STRETCH = 1.1, 4.5
_PNG_SIGNATURE_BYTES = 8
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_STREAMED_MODES = {
    "PNG": ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"),
    "JPEG": ("L", "RGB", "CMYK"),
    "TIFF": ("1", "L", "RGB", "CMYK"),
}


@dataclass(frozen=True, slots=True)
class ImagePage:
    """A frame of an image file. `size` is upright, and `plain` says that a browser shows it as we do.

    `digest` is the file's, and `stretched` says that its pixels are not square.
    """

    path: Path
    digest: str
    size: Size
    frame: int
    format: str
    mode: str
    orientation: int
    plain: bool
    stretched: bool = False

    @property
    def key(self) -> str:
        return page_key(self.digest, self.frame, self.size if self.stretched else None)

    def in_memory(self) -> Raster:
        if self.format == "PNG" and self.plain and math.prod(self.size) >= _FAST_PIXELS:
            # Pillow forgives some damage that libvips does not, and names the rest.
            with suppress(PageError), self._unchanged():
                return StripRaster(self._streamed())
        return MemoryRaster(self.decode())

    def decode(self) -> Image.Image:
        with self._unchanged(), _opened(self.path) as image:
            image.seek(self.frame)
            image.load()
            # Pillow turns a TIFF by itself.
            seen = upright(visible(image), 1 if self.format == "TIFF" else self.orientation)
        return seen.resize(self.size) if self.stretched else seen

    def bare_png(self) -> bytes:
        """Copies a plain PNG file without any chunk but those of its pixels, and decodes nothing."""
        with self._unchanged(), reading(self.path):
            data = self.path.read_bytes()
        start, kind = _PNG_SIGNATURE_BYTES, b""
        kept = [data[:start]]
        while kind != b"IEND" and start + 8 <= len(data):
            length, kind = struct.unpack_from(">I4s", data, start)
            # A chunk is its length, its kind, its content and a checksum.
            end = start + 4 + 4 + length + 4
            if kind in _PIXEL_CHUNKS:
                kept.append(data[start:end])
            start = end
        return b"".join(kept)

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        require_unchanged(self.path, self.digest)
        try:
            yield
        finally:
            require_unchanged(self.path, self.digest)

    @property
    def streams(self) -> bool:
        return self.mode in _STREAMED_MODES.get(self.format, ()) and not self.stretched

    @property
    def strip_orientation(self) -> int:
        return self.orientation if self.streams else 1

    def strips(self) -> Iterator[Strip]:
        if self.streams:
            with self._unchanged():
                yield from self._streamed()
            return
        image = self.decode()
        for top, bottom in spans(0, image.height, image.width):
            yield Strip.of(image.crop((0, top, image.width, bottom)))

    def _streamed(self) -> Iterator[Strip]:
        import pyvips

        # The operation cache would keep every decoder, and its file, alive.
        pyvips.cache_set_max(0)
        load = getattr(pyvips.Image, f"{self.format.lower()}load_source")
        options = {"page": self.frame} if self.format == "TIFF" else {}
        try:
            with reading(self.path), self.path.open("rb") as file:
                source = pyvips.Source.new_from_descriptor(file.fileno())
            image = load(source, access="sequential", fail_on="error", unlimited=True, **options)
            if image.format == "ushort":
                image = (image >> 8).cast("uchar")
            if self.format == "PNG":
                mode = ("L", "LA", "RGB", "RGBA")[image.bands - 1]
            else:
                mode = "L" if self.mode == "1" else self.mode
                image = image.extract_band(0, n=len(mode))
            region = pyvips.Region.new(image)
            width, height = image.width, image.height
            step = min(_STRIP_ROWS, math.ceil(_STRIP_PIXELS / width))
            for top in range(0, height, step):
                rows = min(step, height - top)
                data = region.fetch(0, top, width, rows)
                if mode in ("L", "RGB"):
                    yield Strip(mode, width, data)
                else:
                    yield Strip.of(visible(Image.frombytes(mode, (width, rows), data)))
        except pyvips.Error as error:
            detail = " ".join(str(error.detail or error.message).split())
            raise PageError(f"Cannot read {self.path}: it is truncated or damaged ({detail}).") from error


def image_pages(path: Path, digest: str) -> Iterator[ImagePage]:
    """Finds a file's pages from its headers. Only in a TIFF are further frames pages."""
    with _opened(path) as image:
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        for frame, _ in enumerate(ImageSequence.Iterator(image) if kind == "TIFF" else [image]):
            # The base method, because the PNG plugin's own decodes the whole image.
            tags = Image.Image.getexif(image)
            if frame and tags.get(ExifTags.Base.NewSubfileType, 0) & 1:
                continue
            tag = tags.get(ExifTags.Base.Orientation)
            orientation = tag if isinstance(tag, int) and 1 <= tag <= 8 else 1
            size = image.size if kind == "TIFF" else turned(image.size, orientation)
            plain = (
                kind in ("PNG", "JPEG", "WEBP")
                and image.mode in ("1", "L", "P", "RGB")
                and orientation == 1
                and not image.has_transparency_data
                and not getattr(image, "is_animated", False)
            )
            shown = _with_square_pixels(size, tags, orientation) if kind == "TIFF" else size
            yield ImagePage(path, digest, shown, frame, kind, image.mode, orientation, plain, shown != size)


def _with_square_pixels(size: Size, tags: Image.Exif, orientation: int) -> Size:
    """Returns the size at which pixels are square. A fax has fewer rows than columns to the inch."""
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        ratio = float(tags[ExifTags.Base.XResolution]) / float(tags[ExifTags.Base.YResolution])
        if _LEAST_STRETCH < (stretch := max(ratio, 1 / ratio)) < _MOST_STRETCH:
            taller = (ratio > 1) == (orientation < 5)
            return (size[0], round(size[1] * stretch)) if taller else (round(size[0] * stretch), size[1])
    return size


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with reading(path), path.open("rb") as file:
        try:
            yield Image.open(file, formats=IMAGE_FORMATS)
        except UnidentifiedImageError as error:
            known = ", ".join(IMAGE_FORMATS)
            raise PageError(
                f"Cannot read {path}: it is damaged, or is neither a PDF nor an image ({known})."
            ) from error
        except (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError) as error:
            raise PageError(f"Cannot read {path}: it is truncated or damaged ({error}).") from error

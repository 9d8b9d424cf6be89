"""Pixels travel as a description and then strips of raw rows, so neither side holds a second copy."""

import zlib
from collections.abc import Iterator

from PIL import Image

from docvqa.core.geometry import Size
from docvqa.sandbox.wire import Message, ProtocolError, decode_size

STRIP_PIXELS = 1 << 19
MAX_STRIP_BYTES = 4 * STRIP_PIXELS

Rectangle = tuple[int, int, int, int]


def strips(size: Size) -> Iterator[Rectangle]:
    width, height = size
    if width:
        rows = max(1, STRIP_PIXELS // width)
        for top in range(0, height, rows):
            yield 0, top, width, min(top + rows, height)


def read(image: Image.Image, strip: Rectangle) -> bytes:
    return Image.Image.crop(image, strip).tobytes()


def write(image: Image.Image, strip: Rectangle, data: bytes) -> None:
    try:
        rows = Image.frombytes(image.mode, (strip[2], strip[3] - strip[1]), data)
    except ValueError as error:
        raise ProtocolError("a strip of pixels is too short") from error
    image.paste(rows, strip)


def describe(image: Image.Image) -> Message:
    image.load()
    palette = image.getpalette("RGBA") if image.mode in ("P", "PA") else None
    if palette and image.has_transparency_data and "transparency" in image.info:
        flattened = Image.Image.crop(image, (0, 0, 1, 1))
        flattened.apply_transparency()
        palette = flattened.getpalette("RGBA")
    return {"mode": image.mode, "size": image.size, "palette": palette}


def blank(description: Message) -> Image.Image:
    """Makes the image that `describe` described, ready for its strips."""
    try:
        image = Image.new(description["mode"], decode_size(description["size"]))
        if palette := description["palette"]:
            if min(palette[3::4]) < 255:
                image.putpalette(palette, "RGBA")
            else:
                image.putpalette([level for at, level in enumerate(palette) if at % 4 != 3])
    except (KeyError, TypeError, ValueError) as error:
        raise ProtocolError("an image's description is malformed") from error
    return image


def checksum(image: Image.Image) -> int:
    total = zlib.crc32(repr(describe(image)).encode())
    for strip in strips(image.size):
        total = zlib.crc32(read(image, strip), total)
    return total

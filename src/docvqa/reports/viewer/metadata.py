"""Removes from an image file all but its pixels, such as the place where a photo was taken.

JPEG and PNG files are filtered and not encoded again, since a report can hold hundreds of them.
"""

import io
import re
from collections.abc import Iterator

from PIL import Image

from docvqa.pages.encoding import saved

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
# Comments and application segments, but for Adobe's, which says how the colours are coded.
_JPEG_METADATA = re.compile(rb"\xff[\xe0-\xed\xef\xfe]")
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def pixels_only(data: bytes) -> tuple[bytes, str]:
    """Returns an image file without its metadata, and its MIME type. Raises `OSError` if it is no image."""
    if data.startswith(_JPEG_START):
        return b"".join([_JPEG_START, *_jpeg_segments(data), _JPEG_END]), "image/jpeg"
    if data.startswith(_PNG_START):
        return b"".join([_PNG_START, *_png_chunks(data)]), "image/png"
    try:
        with Image.open(io.BytesIO(data), formats=["WEBP"]) as image:
            return saved(image.convert("RGB"), "jpeg"), "image/jpeg"
    except Image.DecompressionBombError as error:
        raise OSError(str(error)) from error


def _jpeg_segments(data: bytes) -> Iterator[bytes]:
    """Yields the segments of the first picture, after which a phone may put others, or a video."""
    end = len(_JPEG_START)
    while (marker := _JPEG_MARKER.search(data, end)) and marker[0] != _JPEG_END:
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if marker[0] == _JPEG_SCAN:
            following = _JPEG_MARKER.search(data, end)
            end = following.start() if following else len(data)
        if not _JPEG_METADATA.match(marker[0]):
            yield data[marker.start() : end]


def _png_chunks(data: bytes) -> Iterator[bytes]:
    """Yields the chunks that hold pixels. Each is 4 bytes of length, 4 of type, content, and a checksum."""
    start, kind = len(_PNG_START), b""
    while start < len(data) and kind != b"IEND":
        kind, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(data[start : start + 4])
        if kind in _PNG_PIXELS:
            yield data[start:end]
        start = end

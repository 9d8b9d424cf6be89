"""Fitting a picture to what a model accepts. It keeps its shape; padding is black, to the right and below."""

import io
import math
import os
from bisect import bisect_left
from dataclasses import replace

from PIL import Image

from docvqa.core.errors import SetupError, ToolError
from docvqa.core.geometry import Size
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.pages.rasters import rgb

JPEG_MAX_SIDE = 65_500
_ENLARGED_SIDE = 512
_LOWEST_QUALITY = 75


def encode_image(image: Image.Image, limits: ImageLimits) -> EncodedImage:
    """Encodes pixels of any mode, within every limit but `max_request_bytes`."""
    return encode_at(image, fitted(image.size, limits), limits)


def encode_at(image: Image.Image, content: Size, limits: ImageLimits) -> EncodedImage:
    """Encodes an image at a size from `fitted`. Past `max_bytes`, JPEG quality gives way and then size."""
    image = rgb(image)
    encoded = _encoded(image, content, limits)
    if limits.max_bytes is None or len(encoded.data) <= limits.max_bytes:
        return encoded
    if limits.format == "jpeg" and limits.quality > _LOWEST_QUALITY:
        return encode_at(image, content, limits.model_copy(update={"quality": _LOWEST_QUALITY}))
    best, fits, too_large = None, 0, max(content)
    while too_large - fits > max(1, fits // 20):
        side = (fits + too_large) // 2
        encoded = _encoded(image, _with_side(content, side), limits)
        if len(encoded.data) <= limits.max_bytes:
            best, fits = encoded, side
        else:
            too_large = side
    if best is None:
        raise SetupError(f"No image fits in the model's max_bytes of {limits.max_bytes}. Raise it.")
    return best


def fitted(size: Size, limits: ImageLimits) -> Size:
    """Returns the size at which to show a picture, before padding."""
    refuse_empty(size)
    side = max(size)
    if min(size) < limits.min_side:
        # A thin strip is mostly padded: enlarging all its length would cost tokens and show nothing new.
        side = max(side, min(math.ceil(side * limits.min_side / min(size)), _ENLARGED_SIDE))

    def too_large(side: int) -> bool:
        padded = _padded(_with_side(size, side), limits)
        return max(padded) > min(limits.max_side, JPEG_MAX_SIDE) or math.prod(padded) > limits.max_pixels

    if too_large(side):
        side = bisect_left(range(1, side), True, key=too_large)
    if not side:
        raise SetupError(
            "No image fits the model's limits: min_side or multiple_of is over the largest size."
        )
    return _with_side(size, side)


def refuse_empty(size: Size) -> None:
    if min(size) < 1:
        raise ToolError(
            f"The image is empty ({size[0]}x{size[1]} pixels). "
            "A crop box is (left, top, right, bottom) in pixels, with left < right and top < bottom."
        )


def saved(image: Image.Image, format: str, quality: int = 92) -> bytes:
    """Encodes the pixels alone, without any profile or comment that came with them."""
    # Pillow holds the GIL while it encodes a JPEG, unless it writes to a file descriptor.
    with os.fdopen(os.memfd_create("image"), "w+b") if hasattr(os, "memfd_create") else io.BytesIO() as file:
        if format == "png":
            image.save(file, "PNG", compress_level=1, icc_profile=None)
        else:
            image.save(file, "JPEG", quality=quality, subsampling=0, comment=b"", xmp=b"")
        file.seek(0)
        return file.read()


def blackened(image: EncodedImage) -> EncodedImage:
    """Makes a black image of the same size and format."""
    return replace(image, data=saved(Image.new("RGB", image.size), image.mime.removeprefix("image/")))


def _encoded(image: Image.Image, content: Size, limits: ImageLimits) -> EncodedImage:
    size = _padded(content, limits)
    shown = image if content == image.size else image.resize(content, reducing_gap=1.5)
    data = saved(shown if size == content else shown.crop((0, 0, *size)), limits.format, limits.quality)
    return EncodedImage(data, f"image/{limits.format}", size, content)


def _with_side(size: Size, side: int) -> Size:
    scale = side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _padded(content: Size, limits: ImageLimits) -> Size:
    def allowed(side: float) -> int:
        return math.ceil(max(side, limits.min_side) / limits.multiple_of) * limits.multiple_of

    shortest = allowed(max(content)) / limits.max_aspect
    return allowed(max(content[0], shortest)), allowed(max(content[1], shortest))

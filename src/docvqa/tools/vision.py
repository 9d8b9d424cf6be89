"""What the tools that use a vision model share: asking it, sizing its images and placing its boxes."""

import asyncio
import math
from collections.abc import Sequence

from docvqa.core.episode import Episode
from docvqa.core.errors import ContextOverflow, RequestRejected, ToolError
from docvqa.core.events import Purpose
from docvqa.core.geometry import Box, Size
from docvqa.core.messages import Message
from docvqa.core.models import BoxConvention, EncodedImage, Options, Reply, Role, config_key
from docvqa.core.views import Picture, View
from docvqa.util.strings import pluralise

_SHORT_CHARS = 4000


async def ask_vlm(
    episode: Episode, role: Role, messages: Sequence[Message], purpose: Purpose, options: Options = Options()
) -> Reply:
    """Sends a request that no solver could make smaller: an image or three, and a short text.

    If even that overflows, the setup is at fault, and the episode must not be scored. Only a plain look is
    recorded here, since a probe or a proposal records its crop alone.
    """
    try:
        return await episode.ask(role, messages, purpose, options, record_looks=purpose == Purpose.LOOK)
    except ContextOverflow as error:
        asked = messages[-1]
        if sum(len(part) for part in asked.parts if isinstance(part, str)) > _SHORT_CHARS:
            raise
        key = config_key(role)
        fewer = " To probe with one image, set probe.context_pixels=null." if asked.images[1:] else ""
        raise RequestRejected(
            f"{error} That was only {pluralise(len(asked.images), 'image')} and a short text. Raise the "
            f"server's limits, or lower {key}.max_tokens or {key}.images.max_pixels.{fewer}"
        ) from error


def to_pixels(numbers: Sequence[float], convention: BoxConvention, shown: EncodedImage, size: Size) -> Box:
    """Places a box in a picture of `size`, which the model saw as `shown`: resized, and perhaps padded."""
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
        raise ToolError("A box is four numbers.")
    a, b, c, d = numbers
    box = (Box(b, a, d, c) if convention == "yxyx_1000" else Box(a, b, c, d)).ordered()
    # No convention has a use for a box so small, so its numbers are fractions of the image.
    if min(numbers) >= 0 and max(numbers) <= 1:
        box = box.mapped(Box(0, 0, 1, 1), Box.of(shown.size))
    elif convention != "xyxy_pixels":
        box = box.mapped(Box(0, 0, 1000, 1000), Box.of(shown.size))
    box = box.mapped(Box.of(shown.content_size), Box.of(size)).clamped(Box.of(size))
    if min(box.width, box.height) < 1:
        limit = "{}x{} pixels".format(*shown.size) if convention == "xyxy_pixels" else "0 to 1000"
        raise ToolError(f"The box {list(numbers)} is empty or lies outside the image ({limit}).")
    return box


async def downscale(episode: Episode, picture: Picture, max_pixels: int | None) -> Picture:
    width, height = picture.size
    if max_pixels is None or width * height <= max_pixels:
        return picture
    scale = (max_pixels / (width * height)) ** 0.5
    size = max(1, int(width * scale)), max(1, int(height * scale))
    if isinstance(picture, View):
        return picture.resize(size)
    pixels = await episode.pages.pixels(picture)
    return await episode.pages.keep(await asyncio.to_thread(pixels.resize, size), picture.origin)

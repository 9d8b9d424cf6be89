"""A program's messages as an episode takes them: with pictures, and in an order that any model accepts."""

import asyncio
import base64
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from PIL import Image, ImageOps

from docvqa.core.episode import Episode
from docvqa.core.messages import ChatMessage, Message, user, with_images
from docvqa.core.views import Picture
from docvqa.solvers.command.wire import BadRequest, ImageUrl

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_MOST_PIXELS = 50_000_000
_MOST_NEW_IMAGES = 2000


@dataclass
class Pictures:
    """The images that a program has sent. `known` maps the SHA-256 of an image file to what it shows."""

    episode: Episode
    known: dict[str, Picture] = field(default_factory=dict)
    kept: int = 0

    async def in_place(self, messages: Sequence[ChatMessage[ImageUrl]]) -> list[Message]:
        pictures = [await self._picture(image.url) for message in messages for image in message.images]
        return with_images(messages, pictures)

    def recognise(self, data: bytes, picture: Picture) -> None:
        self.known[hashlib.sha256(data).hexdigest()] = picture

    async def _picture(self, url: str) -> Picture:
        header, _, encoded = url.partition(",")
        if not (header.startswith("data:") and header.endswith(";base64")):
            raise BadRequest("An image must be a data: URL in base64. No link is followed.")
        try:
            data = base64.b64decode(encoded)
        except ValueError as error:
            raise BadRequest(f"An image is not in base64: {error}.") from error
        if (digest := hashlib.sha256(data).hexdigest()) not in self.known:
            self.kept += 1
            if self.kept > _MOST_NEW_IMAGES:
                raise BadRequest(f"An episode may send {_MOST_NEW_IMAGES:,} images of its own.")
            self.known[digest] = await self.episode.pages.keep(await asyncio.to_thread(_decoded, data), None)
        return self.known[digest]


def _decoded(data: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height <= _MOST_PIXELS:
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadRequest(f"An image cannot be read as one of {', '.join(_FORMATS)}.") from error
    raise BadRequest(f"An image may have {_MOST_PIXELS // 10**6} megapixels.")


def for_any_model(messages: Sequence[Message]) -> list[Message]:
    """Rearranges what OpenAI's servers take and many others refuse.

    Those want one system message, at the start, no two user messages in a row, and no image from a tool.
    """
    arranged: list[Message] = []
    images: list[Picture] = []

    def add(message: Message) -> None:
        if arranged and arranged[-1].role == message.role and message.role in ("system", "user"):
            arranged[-1] = replace(message, parts=(*arranged[-1].parts, *message.parts))
        else:
            arranged.append(message)

    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.role == "tool":
            images += message.images
            add(replace(message, parts=(message.text,)))
            if images and not (following and following.role == "tool"):
                add(user(*images))
                images = []
        elif message.role == "system" and arranged and arranged[-1].role != "system":
            add(replace(message, role="user"))
        else:
            add(message)
    return arranged

"""Dividing `max_request_bytes` among a conversation's images, so that none changes once it has been sent.

A provider may refuse a history that changed, and a box in pixels refers to an image at the size it had.
An image whose *share* is n may take one nth of the request.
"""

import math
from collections.abc import Sequence

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Pages
from docvqa.core.errors import ContextOverflow
from docvqa.core.messages import Message
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Picture

# A thousandth of a hosted model's request is 10 to 25 kB, in which no page is legible.
_SMALLEST_SHARE = 1000


class ImageShares:
    """The shares of the images in one agent's conversation with one model."""

    def __init__(self, pages: Pages, limits: ImageLimits) -> None:
        self._pages, self._limits = pages, limits
        self._shares: dict[Picture, int] = {}
        self._attached: list[Picture] = []

    async def encode(self, picture: Picture) -> EncodedImage:
        """Encodes a picture as the conversation holds it, or else as it would be sent alone."""
        return await self._pages.encode(picture, self._limits.for_each_of(self._shares.get(picture, 1)))

    async def attach(self, pictures: Sequence[Picture]) -> None:
        """Makes room for pictures ahead of the request, so that their sizes can be told to the model."""
        await self._make_room([*self._attached, *pictures])
        self._attached += pictures

    async def for_step(self, messages: Sequence[Message]) -> list[int]:
        """Returns the share of each image in a request of the conversation."""
        pictures = [picture for message in messages for picture in message.images]
        if self._attached or any(message.role == "assistant" for message in messages):
            await self._make_room(pictures)
        else:
            self._shares |= dict.fromkeys(pictures, len(pictures))
        return [self._shares.get(picture, len(pictures)) for picture in pictures]

    async def _make_room(self, pictures: Sequence[Picture]) -> None:
        """Gives the new pictures half of what the others have left, since more may follow."""
        room = self._limits.image_bytes
        if room is None:
            return
        new = [picture for picture in pictures if picture not in self._shares]
        held = await gather_or_cancel(self.encode(picture) for picture in pictures if picture in self._shares)
        left = room - sum(len(image.data) for image in held)
        if left * _SMALLEST_SHARE < 2 * len(new) * room:
            raise ContextOverflow("The conversation has no room for more images (images.max_request_bytes).")
        if new:
            self._shares |= dict.fromkeys(new, math.ceil(2 * len(new) * room / left))

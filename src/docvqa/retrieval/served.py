"""A retriever that is a model on the user's own server."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal, Self, TypeVar

from PIL import Image, ImageDraw
from pydantic import PositiveInt, model_validator

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.messages import ChatMessage
from docvqa.core.models import EncodedImage, ImageLimits, RetrievalRequest
from docvqa.models import ModelConfig
from docvqa.models.providers import PROVIDERS
from docvqa.pages import OpenDocument, encode_image
from docvqa.retrieval.base import Retriever, Send

T = TypeVar("T")


class Served(Retriever, ModelConfig):
    """It has a model's settings, so its calls are retried, limited and metered as any model's are."""

    operational = ModelConfig.operational | {"batch_size"}

    form: Literal["text", "images"] = "text"
    max_characters: PositiveInt = 8000
    batch_size: PositiveInt = 16

    @model_validator(mode="after")
    def _is_own_server(self) -> Self:
        if self.provider not in (own := [name for name, one in PROVIDERS.items() if one.dialect == "plain"]):
            raise ValueError(f"a retriever's model starts with one of {', '.join(own)}, and then /NAME")
        return self

    @abstractmethod
    async def examine(self, send: Send) -> str:
        """Tries the server for `doctor`, and says what worked. It raises `SetupError` with the fix."""

    def batches(self, pages: Sequence[T]) -> Iterator[Sequence[T]]:
        return (pages[start : start + self.batch_size] for start in range(0, len(pages), self.batch_size))

    async def pictures_of(self, document: OpenDocument, pages: Sequence[int]) -> list[EncodedImage]:
        return await gather_or_cancel(document.encode(document.views[page], self.images) for page in pages)


def request_for(
    inputs: Sequence[str | EncodedImage], query: str | None = None, is_shared: bool = False
) -> RetrievalRequest:
    return RetrievalRequest([ChatMessage("user", (one,)) for one in inputs], query=query, is_shared=is_shared)


def trial_pictures() -> tuple[EncodedImage, EncodedImage]:
    """Makes two unlike images, whose addresses are short enough for any model to take as text."""
    blank, marked = Image.new("RGB", (56, 56), "white"), Image.new("RGB", (56, 56), "red")
    ImageDraw.Draw(marked).rectangle((14, 14, 42, 42), "blue")
    return encode_image(blank, ImageLimits(format="png")), encode_image(marked, ImageLimits(format="png"))

"""What the endpoint's two protocols share: a request as it is read, and the parts of a message."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from docvqa.core.messages import ChatMessage
from docvqa.core.models import Options, ToolSchema

Json = dict[str, Any]


class BadRequest(ValueError):
    """A request that the endpoint does not take. The program is told why."""


@dataclass(frozen=True)
class ImageUrl:
    url: str


@dataclass(frozen=True)
class Asked:
    """A program's request. `schema` is that of the JSON which it wants, and empty for any JSON."""

    model: str
    messages: Sequence[ChatMessage[ImageUrl]]
    options: Options
    stop: Sequence[str] = ()
    schema: Json | None = None


class _Link(BaseModel):
    url: str


class Part(BaseModel):
    type: Literal["text", "input_text", "output_text", "refusal", "image_url", "input_image"]
    text: str = ""
    image_url: _Link | str = ""


Content = str | list[Part] | None


def parts_in(content: Content) -> tuple[str | ImageUrl, ...]:
    if not isinstance(content, list):
        return (content or "",)
    parts: list[str | ImageUrl] = []
    for part in content:
        url = part.image_url if isinstance(part.image_url, str) else part.image_url.url
        parts.append(ImageUrl(url) if "image" in part.type else part.text)
    return tuple(parts)


class Function(BaseModel):
    name: str
    description: str | None = None
    parameters: Json | None = None

    def schema_as(self, name: str) -> ToolSchema:
        return ToolSchema(
            name, self.description or "", self.parameters or {"type": "object", "properties": {}}
        )

"""Chat messages. Solvers and records hold pictures; only a request to a model holds encoded images."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from docvqa.core.views import Picture

ImageT = TypeVar("ImageT")


@dataclass(frozen=True)
class ToolCall:
    """A model's call of a tool. `arguments` is its own text, which need not be valid JSON."""

    id: str
    name: str
    arguments: str

    def parsed_arguments(self) -> dict[str, Any] | None:
        """Returns the arguments as a mapping, or None if they are neither blank nor a JSON object."""
        try:
            parsed = json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


@dataclass(frozen=True)
class ChatMessage(Generic[ImageT]):
    """One message of a chat, whose parts are texts and images.

    `replay` is JSON that a provider wants back with its own turn, such as a thought signature.
    """

    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[str | ImageT, ...]
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    replay: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[ImageT]:
        return [part for part in self.parts if not isinstance(part, str)]


Message = ChatMessage[Picture]


def system(text: str) -> Message:
    return ChatMessage("system", (text,))


def user(*parts: str | Picture) -> Message:
    return ChatMessage("user", parts)


def assistant(text: str) -> Message:
    return ChatMessage("assistant", (text,))


def with_images(messages: Iterable[ChatMessage[Any]], images: Iterable[ImageT]) -> list[ChatMessage[ImageT]]:
    """Returns the messages with their images replaced, in order."""
    new = iter(images)
    return [
        replace(message, parts=tuple(part if isinstance(part, str) else next(new) for part in message.parts))
        for message in messages
    ]

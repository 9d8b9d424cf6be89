"""Messages and tools in OpenAI's chat form, for code outside docvqa: trainers and their policies."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from docvqa.core.messages import ChatMessage, ImageT
from docvqa.core.models import ToolSchema
from docvqa.util.strings import well_formed

Json = dict[str, Any]


def chat_message(message: ChatMessage[ImageT], image_part: Callable[[ImageT], Json]) -> Json:
    """The content is text, unless the message holds an image."""
    parts = [
        text_part(part) if isinstance(part, str) else image_part(part) for part in message.parts if part != ""
    ]
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]
    optional = {
        "tool_calls": calls,
        "tool_call_id": message.tool_call_id,
        "reasoning_content": well_formed(message.reasoning),
    }
    content = parts if message.images else well_formed(message.text)
    return {"role": message.role, "content": content} | {
        key: value for key, value in optional.items() if value
    }


def text_part(text: str) -> Json:
    return {"type": "text", "text": well_formed(text)}


def chat_tools(tools: Iterable[ToolSchema]) -> list[Json]:
    return [{"type": "function", "function": asdict(tool)} for tool in tools]

"""Messages and tools in OpenAI's chat form, for servers, trainers and their policies."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from docvqa.core.messages import ChatMessage, ImageT
from docvqa.core.models import ToolSchema
from docvqa.util.strings import well_formed

Json = dict[str, Any]


def chat_message(
    message: ChatMessage[ImageT],
    image_part: Callable[[ImageT], Json],
    reasoning_fields: Iterable[str] = ("reasoning_content",),
) -> Json:
    """Writes one message. Its content is text, unless it holds an image."""
    parts = [
        text_part(part) if isinstance(part, str) else image_part(part) for part in message.parts if part != ""
    ]
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]
    written: Json = {"role": message.role, "content": parts if message.images else well_formed(message.text)}
    if calls:
        written["tool_calls"] = calls
    if message.tool_call_id is not None:
        written["tool_call_id"] = message.tool_call_id
    if message.reasoning:
        written |= dict.fromkeys(reasoning_fields, well_formed(message.reasoning))
    return written


def text_part(text: str) -> Json:
    return {"type": "text", "text": well_formed(text)}


def chat_tools(tools: Iterable[ToolSchema]) -> list[Json]:
    return [{"type": "function", "function": asdict(tool)} for tool in tools]

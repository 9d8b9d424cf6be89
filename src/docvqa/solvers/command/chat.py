"""OpenAI's chat completions, as a server reads and answers them."""

import secrets
import time
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from docvqa.core.messages import ChatMessage, ToolCall
from docvqa.core.models import Choice, Options, Reply
from docvqa.models.chat import chat_message
from docvqa.solvers.command.wire import Asked, Content, Function, ImageUrl, Json, parts_in


class _Called(BaseModel):
    name: str
    arguments: str = ""


class _Call(BaseModel):
    id: str
    function: _Called


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None

    def read(self) -> ChatMessage[ImageUrl]:
        calls = [ToolCall(c.id, c.function.name, c.function.arguments) for c in self.tool_calls or ()]
        role = "system" if self.role == "developer" else self.role
        reasoning = self.reasoning_content or ""
        return ChatMessage(role, parts_in(self.content), reasoning, tuple(calls), self.tool_call_id)


class _Tool(BaseModel):
    function: Function


class _Format(BaseModel):
    type: str
    json_schema: Json = {}


class ChatRequest(BaseModel):
    model: str = ""
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None
    tool_choice: str | Json | None = None
    response_format: _Format | None = None
    n: int | None = Field(None, ge=1, le=16)
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    stop: str | list[str] | None = None
    stream: bool | None = None
    stream_options: Json | None = None

    def read(self) -> Asked:
        options = Options(
            tools=tuple(tool.function.schema_as(tool.function.name) for tool in self.tools or ()),
            use_tools=self.tool_choice != "none",
            n=self.n or 1,
            max_tokens=self.max_completion_tokens or self.max_tokens,
            temperature=self.temperature,
        )
        form = self.response_format
        schema = form.json_schema.get("schema", {}) if form and form.type != "text" else None
        stop = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return Asked(self.model, [message.read() for message in self.messages], options, stop, schema)

    def body(self, reply: Reply) -> Json:
        usage = reply.usage
        return {
            "id": f"chatcmpl-{secrets.token_hex(8)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.model,
            "choices": [_choice(index, choice) for index, choice in enumerate(reply.choices)],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            },
        }

    def events(self, reply: Reply) -> Iterator[Json | str]:
        """Yields the reply as a stream, with each choice's whole message in one chunk."""
        body = self.body(reply)
        chunk = body | {"object": "chat.completion.chunk", "usage": None}
        for choice in body["choices"]:
            delta = choice.pop("message")
            for index, call in enumerate(delta.get("tool_calls", ())):
                call["index"] = index
            yield chunk | {"choices": [choice | {"delta": delta, "finish_reason": None}]}
            yield chunk | {"choices": [choice | {"delta": {}}]}
        if self.stream_options and self.stream_options.get("include_usage"):
            yield chunk | {"choices": [], "usage": body["usage"]}
        yield "[DONE]"


def _choice(index: int, choice: Choice) -> Json:
    said: ChatMessage[Json] = ChatMessage("assistant", (choice.text,), choice.reasoning, choice.tool_calls)
    return {"index": index, "message": chat_message(said, dict), "finish_reason": choice.finish_reason}

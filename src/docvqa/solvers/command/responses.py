"""OpenAI's Responses, as a server that stores nothing reads and answers them."""

import itertools
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from docvqa.core.messages import ChatMessage, ToolCall
from docvqa.core.models import Options, Reply
from docvqa.solvers.command.wire import Asked, BadRequest, Content, Function, ImageUrl, Json, parts_in


class _Item(BaseModel):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Content = None
    call_id: str = ""
    namespace: str | None = None
    name: str = ""
    arguments: str = ""
    output: Content = None


class _Tool(Function):
    """A function, or a namespace of further `tools`."""

    type: Literal["function", "namespace"]
    tools: list[Function] = []


class _Text(BaseModel):
    format: Json = {"type": "text"}


class ResponsesRequest(BaseModel):
    model: str = ""
    instructions: str | None = None
    input: str | list[_Item] = Field(min_length=1)
    tools: list[_Tool] | None = None
    tool_choice: str | Json | None = None
    text: _Text | None = None
    max_output_tokens: PositiveInt | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    previous_response_id: str | None = None
    stream: bool | None = None

    def read(self) -> Asked:
        if self.previous_response_id:
            raise BadRequest("No response is stored. Send the whole conversation as `input`.")
        options = Options(
            tools=tuple(function.schema_as(name) for name, (_, function) in self._functions().items()),
            use_tools=self.tool_choice != "none",
            max_tokens=self.max_output_tokens,
            temperature=self.temperature,
        )
        form = (self.text or _Text()).format
        schema = None if form.get("type") == "text" else form.get("schema", {})
        return Asked(self.model, self._messages(), options, schema=schema)

    def _functions(self) -> dict[str, tuple[str | None, Function]]:
        """Maps the one name that a chat model knows each function by to its namespace and itself."""
        functions: dict[str, tuple[str | None, Function]] = {}
        for tool in self.tools or ():
            namespace, members = (tool.name, tool.tools) if tool.type == "namespace" else (None, [tool])
            functions |= {_full_name(namespace, one.name): (namespace, one) for one in members}
        return functions

    def _messages(self) -> list[ChatMessage[ImageUrl]]:
        messages: list[ChatMessage[ImageUrl]] = []
        if self.instructions:
            messages.append(ChatMessage("system", (self.instructions,)))
        for item in [_Item(content=self.input)] if isinstance(self.input, str) else self.input:
            if item.type == "message":
                role = "system" if item.role == "developer" else item.role
                messages.append(ChatMessage(role, parts_in(item.content)))
            elif item.type == "function_call_output":
                messages.append(ChatMessage("tool", parts_in(item.output), tool_call_id=item.call_id))
            elif item.type == "function_call":
                if not messages or messages[-1].role != "assistant":
                    messages.append(ChatMessage("assistant", ("",)))
                call = ToolCall(item.call_id, _full_name(item.namespace, item.name), item.arguments)
                messages[-1] = replace(messages[-1], tool_calls=(*messages[-1].tool_calls, call))
        return messages

    def body(self, reply: Reply) -> Json:
        usage, cut_off = reply.usage, reply.first.cut_off
        return {
            "id": f"resp_{secrets.token_hex(8)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": self.model,
            "status": "incomplete" if cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
            "output": [
                item | {"id": f"item_{secrets.token_hex(8)}", "status": "completed"}
                for item in self._output(reply)
            ],
            "parallel_tool_calls": True,
            "tool_choice": self.tool_choice or "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens},
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            },
        }

    def _output(self, reply: Reply) -> Iterator[Json]:
        choice, functions = reply.first, self._functions()
        if choice.text or not choice.tool_calls:
            content = [{"type": "output_text", "text": choice.text, "annotations": []}]
            yield {"type": "message", "role": "assistant", "content": content}
        for call in choice.tool_calls:
            namespace, function = functions.get(call.name, (None, call))
            named = {"name": function.name, **({"namespace": namespace} if namespace else {})}
            yield {"type": "function_call", "call_id": call.id, "arguments": call.arguments, **named}

    def events(self, reply: Reply) -> Iterator[Json | str]:
        """Yields the reply as a stream, with each text in one piece."""
        body, numbers = self.body(reply), itertools.count()

        def event(kind: str, **fields: object) -> Json:
            return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

        yield event("created", response=body | {"status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(body["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                [part] = item["content"]
                at["content_index"] = 0
                yield event("output_item.added", output_index=index, item=item | {"content": []})
                yield event("content_part.added", **at, part=part | {"text": ""})
                yield event("output_text.delta", **at, delta=part["text"], logprobs=[])
                yield event("output_text.done", **at, text=part["text"], logprobs=[])
                yield event("content_part.done", **at, part=part)
            else:
                yield event("output_item.added", output_index=index, item=item | {"arguments": ""})
                yield event("function_call_arguments.delta", **at, delta=item["arguments"])
                yield event("function_call_arguments.done", **at, arguments=item["arguments"])
            yield event("output_item.done", output_index=index, item=item)
        yield event(body["status"], response=body)


def _full_name(namespace: str | None, name: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name

"""What the rest of the program knows of a model: its image limits, requests, replies and usage."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from pydantic import Field, PositiveInt

from docvqa.core.geometry import Size
from docvqa.core.messages import ChatMessage, ToolCall
from docvqa.core.settings import Settings

_BASE64_GROWTH = 1.4
Role = str
"""A model's name in the config: `lm`, `vlm`, or a key of `models`."""

RETRIEVER: Role = "retriever"

BoxConvention = Literal["xyxy_1000", "yxyx_1000", "xyxy_pixels"]


class ImageLimits(Settings):
    format: Literal["jpeg", "png"] = "jpeg"
    quality: int = Field(92, ge=1, le=100)
    max_pixels: PositiveInt = 16_777_216
    max_side: PositiveInt = 65_000
    min_side: PositiveInt = 28
    max_aspect: float = Field(200, ge=1)
    multiple_of: PositiveInt = 1
    max_bytes: PositiveInt | None = None
    max_request_bytes: PositiveInt | None = None

    @property
    def image_bytes(self) -> float | None:
        """The most that a request's images may take together, before base64."""
        return self.max_request_bytes and self.max_request_bytes / _BASE64_GROWTH

    def for_each_of(self, count: int) -> "ImageLimits":
        """Returns the limits of one image in a request that holds `count`."""
        if not count or not self.image_bytes:
            return self
        share = int(self.image_bytes / count)
        return self.model_copy(update={"max_bytes": min(share, self.max_bytes or share)})


@dataclass(frozen=True)
class EncodedImage:
    """An image as a model is sent it. What lies outside the top left `content_size` is padding."""

    data: bytes = field(repr=False)
    mime: str
    size: Size
    content_size: Size

    @property
    def data_url(self) -> str:
        return f"data:{self.mime};base64,{base64.b64encode(self.data).decode()}"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:16]


@dataclass(frozen=True)
class Usage:
    """The calls, tokens and money that were spent.

    Tokens read from or written to the provider's cache are part of the input, and reasoning tokens of the
    output. `cost` is in USD; None is unknown.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    cache_write_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return total_of((self, other))


def total_of(usages: Iterable[Usage]) -> Usage:
    calls = inputs = outputs = cached = reasoning = written = 0
    cost = None
    for usage in usages:
        calls += usage.calls
        inputs += usage.input_tokens
        outputs += usage.output_tokens
        cached += usage.cached_tokens
        reasoning += usage.reasoning_tokens
        written += usage.cache_write_tokens
        if usage.cost is not None:
            cost = (cost or 0) + usage.cost
    return Usage(calls, inputs, outputs, cached, reasoning, cost, written)


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Options:
    """How one request differs from the model's config.

    `tools` with `use_tools=False` are declared but may not be called. `n` always yields that many choices,
    in one request where the endpoint can. `logprobs` asks for the likeliest first tokens of the reply.
    """

    tools: Sequence[ToolSchema] = ()
    use_tools: bool = True
    n: int = 1
    logprobs: bool = False
    max_tokens: int | None = None
    temperature: float | None = None
    thinking: bool | None = None


@dataclass(frozen=True)
class Request:
    """What a model is sent. Requests of one `affinity` go to one replica while it answers.

    `pdfs` are files that go at the start of its last message.
    """

    messages: Sequence[ChatMessage[EncodedImage]]
    options: Options = Options()
    affinity: str = ""
    pdfs: Sequence[bytes] = field(default=(), repr=False)


@dataclass(frozen=True)
class RetrievalRequest(Request):
    """Asks for a vector for each message's text or image or, with a `query`, for its relevance to that.

    `is_shared` says that the result is kept for all later episodes, as a page's vector is.
    """

    query: str | None = None
    is_shared: bool = False


@dataclass(frozen=True)
class Choice:
    """One sample of a reply. `text` never holds reasoning, whichever way the provider sent that."""

    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str = "stop"
    first_token_logprobs: Mapping[str, float] = field(default_factory=dict)
    replay: str | None = None

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def blocked(self) -> bool:
        """Whether the provider's content filter withheld it."""
        return self.finish_reason == "content_filter"


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request.

    `seconds` is the attempt that succeeded, without time in our queue or in back-off.
    `paid` is set by the reply cache, and is what was really used this time: nothing for a reused reply.
    `model` is the name that the server gave in its reply, if any.
    `numbers` answer a `RetrievalRequest`: each input's vector, or its score alone.
    """

    choices: Sequence[Choice]
    usage: Usage
    seconds: float = 0
    paid: Usage | None = None
    model: str = ""
    numbers: Sequence[Sequence[float]] = field(default=(), repr=False)

    @property
    def first(self) -> Choice:
        return self.choices[0]


class Model(Protocol):
    @property
    def images(self) -> ImageLimits: ...

    @property
    def boxes(self) -> BoxConvention: ...

    @property
    def priced(self) -> bool:
        """Whether its replies carry a cost."""

    async def complete(self, request: Request) -> Reply:
        """Sends a request, and retries what may pass before it raises `EndpointDown`.

        What cannot pass raises at once: `SetupError` for a wrong key or model name, `ContextOverflow` for too
        many tokens or images, and `RequestRejected` for anything else.
        """


def config_key(role: Role) -> str:
    """Returns the key of a model's settings in the config."""
    return role if role in ("lm", "vlm", "judge", "extractor", RETRIEVER) else f"models.{role}"

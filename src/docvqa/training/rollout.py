"""An episode that waits for the caller wherever it would ask one of its models."""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import BaseModel

from docvqa.core.errors import DocvqaError, SetupError
from docvqa.core.models import (
    Choice,
    EncodedImage,
    Options,
    Reply,
    Request,
    Usage,
    total_of,
)
from docvqa.models.chat import Json, chat_message, chat_tools
from docvqa.models.config import ModelConfig
from docvqa.models.http_errors import AttemptError
from docvqa.models.payloads import data_url
from docvqa.models.replies import read_reply
from docvqa.storage import Record

ABANDONED = "The rollout was abandoned before it ended."


@dataclass(frozen=True)
class Ending:
    """`fault` says why there is no reward, if the set-up and not the policy is to blame."""

    record: Record
    reward: float | None
    fault: str | None = None


@dataclass
class _Requests:
    """Those of one episode that await the caller. Children that run side by side may each have one."""

    waiting: deque[tuple[Request, asyncio.Future[Reply]]] = field(default_factory=deque)
    changed: asyncio.Event = field(default_factory=asyncio.Event)


_requests: ContextVar[_Requests] = ContextVar("requests")


class CallerModel:
    """A model that hands each request to the rollout that it was made in."""

    priced = True

    def __init__(self, config: ModelConfig) -> None:
        self._config, self.images, self.boxes = config, config.images, config.boxes

    async def complete(self, request: Request) -> Reply:
        if request.pdfs:
            raise SetupError("An Env cannot hand over a PDF. Use solver=full_document_baseline.")
        config, options = self._config, request.options
        options = replace(
            options,
            thinking=config.thinks(options),
            max_tokens=config.max_tokens_for(options),
            temperature=config.temperature_for(options),
        )
        replies = [await self._ask(replace(request, options=options)) for _ in range(request.options.n)]
        choices: list[Choice] = [reply.first for reply in replies]
        return Reply(choices, total_of(reply.usage for reply in replies))

    async def _ask(self, request: Request) -> Reply:
        requests, reply = _requests.get(), asyncio.Future[Reply]()
        requests.waiting.append((request, reply))
        requests.changed.set()
        return await reply


class Rollout:
    """One episode of an `Env`. Until it is `done`, `messages` is a request that `step` must answer."""

    def __init__(self, question_id: str, episode: Callable[[], Coroutine[Any, Any, Ending]]) -> None:
        self.question_id = question_id
        self._requests = requests = _Requests()
        self._current: tuple[Request, asyncio.Future[Reply]] | None = None
        self._ending: Ending | None = None
        self._abandoned = False
        self.task = asyncio.create_task(_play(requests, episode))
        self.task.add_done_callback(lambda task: requests.changed.set())
        # Nothing that the task holds refers to the rollout, so dropping it ends the episode.
        weakref.finalize(self, _cancel, weakref.ref(self.task))

    @property
    def done(self) -> bool:
        return self._abandoned or (self.task.done() and (self._current is None or self.task.cancelled()))

    @property
    def messages(self) -> list[Json]:
        """In OpenAI's chat form, with images as data URLs. It is empty once the rollout is done."""
        messages = self._request.messages if self._request else ()
        return [chat_message(message, _image_part) for message in messages]

    @property
    def tools(self) -> list[Json]:
        return chat_tools(self._options.tools)

    @property
    def tool_choice(self) -> Literal["auto", "none"]:
        """Whether the reply may call a tool. For the last answer, the tools are listed but closed."""
        return "auto" if self._options.tools and self._options.use_tools else "none"

    @property
    def thinking(self) -> bool | None:
        return self._options.thinking

    @property
    def max_tokens(self) -> int | None:
        return self._options.max_tokens

    @property
    def temperature(self) -> float | None:
        return self._options.temperature

    @property
    def reward(self) -> float | None:
        return self._ending.reward if self._ending else None

    @property
    def record(self) -> Record | None:
        return self._ending.record if self._ending else None

    @property
    def fault(self) -> str | None:
        """Why a rollout that is done has no reward."""
        if self._ending or not self.done:
            return self._ending.fault if self._ending else None
        error = self.task.exception() if self.task.done() and not self.task.cancelled() else None
        return str(error or ABANDONED)

    async def step(
        self,
        reply: str | Mapping[str, Any] | BaseModel,
        *,
        cut_off: bool = False,
        input_tokens: int = 0,
        output_tokens: int = 0,
    ) -> None:
        """Gives the reply, as text or a chat message, and returns at the next request or the end."""
        if self._current is None or self.done:
            state = "is done. Start another with reset" if self.done else "is still taking its last step"
            raise DocvqaError(f"This rollout of {self.question_id} {state}.")
        choice = _read(reply, cut_off, self.thinking)
        (_, waiting), self._current = self._current, None
        # The solver may have given up on this request meanwhile.
        if not waiting.done():
            waiting.set_result(Reply([choice], Usage(1, input_tokens, output_tokens, cost=0.0)))
        await self.advance()

    async def advance(self) -> None:
        """Waits for the next request or the end. If that is cancelled, so is the episode."""
        requests = self._requests
        try:
            while not self.task.done():
                while requests.waiting:
                    if not (request := requests.waiting.popleft())[1].done():
                        self._current = request
                        return
                requests.changed.clear()
                await requests.changed.wait()
        except asyncio.CancelledError:
            self._abandoned = True
            self.task.cancel()
            raise
        if self.task.cancelled():
            raise DocvqaError(f"This rollout of {self.question_id} was closed while it took a step.")
        self._ending = self.task.result()

    async def aclose(self) -> None:
        """Abandons the episode, if it has not ended, and frees its REPL."""
        self._abandoned = True
        self.task.cancel()
        await asyncio.wait([self.task])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    @property
    def _request(self) -> Request | None:
        return self._current[0] if self._current and not self.done else None

    @property
    def _options(self) -> Options:
        return self._request.options if self._request else Options()


async def _play(requests: _Requests, episode: Callable[[], Coroutine[Any, Any, Ending]]) -> Ending:
    _requests.set(requests)
    return await episode()


def _cancel(reference: weakref.ref[asyncio.Task[Ending]]) -> None:
    """The garbage collector may call this from any thread, and after the loop has closed."""
    if task := reference():
        with suppress(RuntimeError):
            task.get_loop().call_soon_threadsafe(task.cancel)


def _image_part(image: EncodedImage) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(image)}}


def _read(reply: object, cut_off: bool, thinks: bool | None) -> Choice:
    """As a server's reply is read, so that reasoning and tool calls are taken alike."""
    message = {"content": reply} if isinstance(reply, str) else reply
    message = message.model_dump() if isinstance(message, BaseModel) else message
    if isinstance(message, Mapping) and message.keys() & {"content", "tool_calls"}:
        choice = {"message": message, "finish_reason": "length" if cut_off else "stop"}
        with suppress(AttemptError):
            return read_reply({"choices": [choice]}, thinks).first
    raise DocvqaError(
        f"A reply is text, or a chat message with `content` or `tool_calls`. This is neither: {reply!r:.200}"
    )

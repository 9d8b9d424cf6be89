"""The retry policy for a model behind HTTP. A request that waits to retry does not count as in flight."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Protocol

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.errors import ContextOverflow, EndpointDown, ReplyBlocked, RequestRejected
from docvqa.core.messages import with_images
from docvqa.core.models import EncodedImage, Reply, Request, RetrievalRequest, Usage, total_of
from docvqa.models.endpoints import Endpoint, RateLimit, Replicas
from docvqa.models.http_errors import AttemptError, Unreachable, fatal_error
from docvqa.models.providers import ResolvedModel
from docvqa.models.replies import BLOCKED
from docvqa.models.s3_links import ImageLinks
from docvqa.models.truncation import (
    Conversations,
    PromptCut,
    filled_context,
    is_usual_cut,
    lengthened,
    too_few_for,
)

log = logging.getLogger(__name__)

_BACK_OFF = wait_random_exponential(multiplier=0.5, min=0.05, max=15)


class Client(Protocol):
    async def prepare(self) -> None:
        """Does slow work that is no part of any attempt."""

    async def send(self, model: ResolvedModel, address: str | None, request: Request) -> Reply:
        """Makes one attempt, which raises `AttemptError` if it fails."""

    def knows_cost(self, model: ResolvedModel) -> bool: ...


class RemoteModel:
    def __init__(
        self, model: ResolvedModel, client: Client, replicas: Replicas, rate: RateLimit, links: ImageLinks
    ) -> None:
        self.images = model.config.images
        self.boxes = model.config.boxes
        self._model = model
        self._client = client
        self._replicas = replicas
        self._rate = rate
        self._links = links
        self._takes_n = model.config.supports_n
        self._conversations = Conversations()

    @property
    def priced(self) -> bool:
        model = self._model
        return model.config.input_price is not None or model.provider.free or self._client.knows_cost(model)

    async def complete(self, request: Request) -> Reply:
        await self._client.prepare()
        if isinstance(request, RetrievalRequest):
            return await self._retried(request)
        if self._model.config.image_links:
            request = await self._with_links(request)
        wanted = request.options.n
        if wanted == 1:
            return await self._uncut(request)
        replies, rejected = [], False
        # vLLM refuses several greedy samples.
        together = self._takes_n and self._model.config.temperature_for(request.options) != 0
        try:
            replies = [await self._uncut(request)] if together else []
        except RequestRejected:
            rejected = True
        missing = wanted - sum(len(reply.choices) for reply in replies)
        single = replace(request, options=replace(request.options, n=1))
        replies += await gather_or_cancel(self._uncut(single) for _ in range(missing))
        if rejected:
            # The single requests passed, so it was `n` that the server refused.
            self._takes_n = False
        return Reply(
            [choice for reply in replies for choice in reply.choices],
            total_of(reply.usage for reply in replies),
            max(reply.seconds for reply in replies),
            model=replies[0].model,
        )

    async def _uncut(self, request: Request) -> Reply:
        """Sends a request, and raises `ContextOverflow` if the server cut the prompt or the reply to fit."""
        reply = await self._retried(request)
        if await self._was_cut(request, reply.usage.input_tokens):
            raise PromptCut(self._model.label, reply.usage.input_tokens)
        max_tokens = self._model.config.max_tokens_for(request.options)
        if self._model.provider.stops_at_context and filled_context(reply, max_tokens):
            raise ContextOverflow(
                f"{self._model.label}: the prompt of {reply.usage.input_tokens:,} tokens left room for only "
                f"{reply.usage.output_tokens:,} of the reply in the server's context."
            )
        return reply

    async def _was_cut(self, request: Request, tokens: int) -> bool:
        cuts = self._model.provider.cuts_prompts
        if cuts != "never" and too_few_for(request.messages, tokens):
            return True
        if cuts != "always" or not tokens:
            return False
        if self._conversations.lost_messages(request.messages, tokens):
            return True
        # A whole prompt can have such a length by chance.
        return (
            is_usual_cut(tokens) and (await self._retried(lengthened(request))).usage.input_tokens <= tokens
        )

    async def _with_links(self, request: Request) -> Request:
        images = [image for message in request.messages for image in message.images]
        linked: Sequence[EncodedImage] = await gather_or_cancel(map(self._links.linked, images))
        return replace(request, messages=with_images(request.messages, linked))

    async def _retried(self, request: Request) -> Reply:
        policy = _RetryPolicy(self._model.config.retry_seconds, self._replicas)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(AttemptError), wait=policy.wait, stop=policy.spent, reraise=True
        )
        try:
            return await retrying(self._attempt, request)
        except ReplyBlocked:
            # A filter that refuses the prompt does so before anything is billed.
            return Reply([BLOCKED] * request.options.n, Usage(calls=1, cost=0.0 if self.priced else None))
        except AttemptError as fault:
            attempts = retrying.statistics["attempt_number"]
            raise EndpointDown(f"{self._explain(fault)} Gave up after attempt {attempts}.") from None

    async def _attempt(self, request: Request) -> Reply:
        endpoint = self._replicas.pick(request.affinity)
        try:
            reply = await self._send(endpoint, request)
        except AttemptError as fault:
            endpoint.has_answered |= fault.status is not None
            if error := fatal_error(fault, self._model):
                raise error from None
            self._replicas.failed(endpoint, request.affinity)
            fault.advice = self._advice(fault, endpoint)
            seconds = self._model.config.retry_seconds
            if seconds and endpoint.due_a_warning():
                log.warning("%s Retrying for up to %g s.", self._explain(fault), seconds)
            raise
        endpoint.has_answered = True
        return reply

    async def _send(self, endpoint: Endpoint, request: Request) -> Reply:
        timeout = self._model.config.timeout
        async with AsyncExitStack() as held:
            async with self._rate.turn():
                await held.enter_async_context(endpoint.slot())
            start = time.monotonic()
            try:
                async with asyncio.timeout(timeout):
                    reply = await self._send_now(endpoint.address, request)
            except TimeoutError:
                raise AttemptError(f"no reply within {self._model.role}.timeout={timeout:g} s") from None
        choices, seconds = reply.choices[: request.options.n], time.monotonic() - start
        return replace(reply, choices=choices, usage=self._costed(reply.usage), seconds=seconds)

    async def _send_now(self, address: str | None, request: Request) -> Reply:
        """Leaves out `fallback_max_tokens` if the server refuses it, as one does that has no room for it."""
        config = self._model.config
        try:
            return await self._client.send(self._model, address, request)
        except AttemptError as fault:
            limit = None if request.options.max_tokens or config.max_tokens else config.fallback_max_tokens
            if not limit or fault.status != 400 or str(limit) not in fault.body:
                raise
        unlimited = replace(self._model, config=config.model_copy(update={"fallback_max_tokens": None}))
        return await self._client.send(unlimited, address, request)

    def _costed(self, usage: Usage) -> Usage:
        free = self._model.provider.free and self._model.config.input_price is None
        return self._model.config.at_prices(replace(usage, cost=0.0) if free else usage)

    def _advice(self, fault: AttemptError, endpoint: Endpoint) -> str:
        if not isinstance(fault, Unreachable) or endpoint.has_answered or endpoint.address is None:
            return ""
        role = self._model.role
        return (
            f" Is the server running? If it is not at {endpoint.address}, set {self._model.address_setting}."
            + (f" For another model, add {role}=NAME." if "." not in role else "")
        )

    def _explain(self, fault: AttemptError) -> str:
        return f"{self._model.label}: {fault.describe(self._model)}.{self._model.redact(fault.advice)}"


class _RetryPolicy:
    """Decides when to retry. The clock starts at the first failure, so no earlier wait uses it up."""

    def __init__(self, seconds: float, replicas: Replicas) -> None:
        self._seconds = seconds
        self._replicas = replicas
        self._deadline = math.inf

    def _left(self) -> float:
        now = time.monotonic()
        self._deadline = min(self._deadline, now + self._seconds)
        return self._deadline - now

    def wait(self, state: RetryCallState) -> float:
        if self._replicas.has_spare:
            return 0
        asked = _asked_wait(state)
        return max(asked, min(asked + _BACK_OFF(state), self._left()))

    def spent(self, state: RetryCallState) -> bool:
        """Whether the time is up, or the server asks for a longer wait than we would ever make."""
        return self._left() <= 0 or (_asked_wait(state) > self._seconds and not self._replicas.has_spare)


def _asked_wait(state: RetryCallState) -> float:
    fault = state.outcome.exception() if state.outcome else None
    return fault.retry_after if isinstance(fault, AttemptError) else 0

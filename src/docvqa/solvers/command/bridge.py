"""A program's calls as the turns of an episode."""

import asyncio
import json
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from docvqa.core.episode import Episode
from docvqa.core.errors import (
    BudgetName,
    ContextOverflow,
    DocvqaError,
    OutOfBudget,
    ReplyBlocked,
    SolverFailure,
)
from docvqa.core.events import Observation, Prompt, Purpose, Step
from docvqa.core.messages import ChatMessage, Message, ToolCall, user
from docvqa.core.models import Choice, Options, Reply, Role
from docvqa.core.solver import Answer
from docvqa.solvers.command.messages import Pictures, for_any_model
from docvqa.solvers.command.wire import Asked, BadRequest
from docvqa.solvers.replies import bare_answer
from docvqa.tools import served

T = TypeVar("T")

_MOST_TOOL_CALLS = 2000
_OVER = "The episode is over."


@dataclass
class Bridge:
    """Makes a program's model calls and tool calls on its episode, and times the program between them.

    `ending` is set when the program is to be stopped: to the answer of its last call, or to an error.
    """

    episode: Episode
    pictures: Pictures
    turn_cap: int
    timeout: float
    ending: asyncio.Future[Answer | Exception] = field(default_factory=asyncio.Future)
    refusal: DocvqaError | None = None
    """Why the latest model call had no reply, if it had none."""
    calls: set[asyncio.Task[Any]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._replays: dict[str, str | None] = {}
        self._model_asked_for: Sequence[ToolCall] = ()
        self._tool_calls = 0
        self._closed = self._in_last_call = False
        self._seconds = 0.0
        self._start_clock()

    async def complete(self, asked: Asked) -> Reply:
        return await self._while_program_waits(self._complete(asked))

    async def call_tool(self, call: ToolCall) -> served.ToolReply:
        try:
            return await self._while_program_waits(self._call_tool(call))
        except BadRequest as error:
            return served.ToolReply(str(error), failed=True)

    async def close(self, wait: bool) -> None:
        """Takes no more calls. Those under way are waited for, so that they are counted, or are cancelled."""
        if not self._closed and not self.calls:
            self._stop_clock()
        self._closed = True
        for task in () if wait else self.calls:
            task.cancel()
        await asyncio.gather(*self.calls, return_exceptions=True)

    async def _while_program_waits(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs a call. An error that is not the program's ends the episode, where none can swallow it."""
        if self._closed or self.ending.done():
            work.close()
            raise BadRequest(_OVER)
        if not self.calls:
            self._stop_clock()
        self.calls.add(task := asyncio.create_task(work))
        try:
            return await task
        except (BadRequest, ContextOverflow, ReplyBlocked):
            raise
        except asyncio.CancelledError:
            if self._closed:
                raise BadRequest(_OVER) from None
            raise
        except Exception as error:
            self._end(error)
            raise BadRequest(_OVER) from error
        finally:
            self.calls.discard(task)
            if not self.calls and not self._closed:
                self._start_clock()

    def _start_clock(self) -> None:
        late = SolverFailure(f"The program ran for longer than its solver.timeout of {self.timeout:g} s.")
        self._since = time.monotonic()
        self._alarm = asyncio.get_running_loop().call_later(self.timeout - self._seconds, self._end, late)

    def _stop_clock(self) -> None:
        self._alarm.cancel()
        seconds = time.monotonic() - self._since
        self._seconds += seconds
        self.episode.ledger.charge_seconds(seconds)

    def _end(self, ending: Answer | Exception) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    async def _complete(self, asked: Asked) -> Reply:
        episode = self.episode
        role = asked.model if asked.model in episode.models else "lm"
        messages = [self._signed(message) for message in await self.pictures.in_place(asked.messages)]
        if asked.schema is not None:
            messages.append(
                user(episode.render("command/json", schema=asked.schema and json.dumps(asked.schema)))
            )
        if self._in_last_call:
            await asyncio.wait([self.ending])
            raise BadRequest(_OVER)
        self._record_news(for_any_model(messages), asked.options)
        exhausted = "turns" if episode.turn >= self.turn_cap else episode.ledger.exhausted()
        if exhausted:
            await self._last_call(role, messages, asked.options, exhausted)
            raise BadRequest(_OVER)
        return await self._step(role, messages, asked.options, asked.stop)

    async def _last_call(
        self, role: Role, messages: list[Message], options: Options, why: BudgetName
    ) -> None:
        """Asks the model for its answer, as any agent's is asked when a budget ends."""
        self._in_last_call = True
        cue = self.episode.render("command/last_call", budget=why, question=self.episode.question)
        options = Options(tools=options.tools, use_tools=False)
        try:
            choice = (await self._step(role, [*messages, user(cue)], options, cue=cue)).first
            self._end(Answer(bare_answer(choice), full=choice.text, exhausted=why))
        except SolverFailure as error:
            self._end(OutOfBudget(f"The program ran out of {why}, and then: {error}", why))
        except ReplyBlocked as error:
            self._end(error)

    async def _step(
        self, role: Role, messages: list[Message], options: Options, stop: Sequence[str] = (), cue: str = ""
    ) -> Reply:
        self.episode.turn += 1
        # A copy keeps its turn while other requests arrive.
        episode = replace(self.episode)
        try:
            reply = await episode.ask(role, for_any_model(messages), Purpose.STEP, options)
        except (ContextOverflow, ReplyBlocked) as error:
            self.refusal = error
            raise
        reply = replace(reply, choices=[_stopped(choice, stop) for choice in reply.choices])
        self._replays |= {call.id: choice.replay for choice in reply.choices for call in choice.tool_calls}
        self.refusal, self._model_asked_for = None, reply.first.tool_calls
        step = Step.of(reply.first)
        message = replace(step.message, tool_calls=reply.first.tool_calls)
        code = "\n".join(f"{call.name}({call.arguments})" for call in message.tool_calls)
        episode.record(replace(step, message=message, code=code or None, cue=cue))
        return reply

    def _signed(self, message: Message) -> Message:
        """Restores the signed reasoning that a provider wants back, and that the program never got."""
        calls = message.tool_calls
        return replace(message, replay=self._replays.get(calls[0].id)) if calls else message

    def _record_news(self, messages: Sequence[Message], options: Options) -> None:
        """Records what follows the last reply in a request, or all of one that opens a conversation."""
        replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
        if replies and self.episode.turn:
            self.episode.record(Observation(messages=tuple(messages[replies[-1] + 1 :])))
            return
        prompt = Prompt(
            messages=tuple(messages), tools=tuple(options.tools), append_only=False, turn_cap=self.turn_cap
        )
        turn = self.episode.turn and self.episode.turn + 1
        replace(self.episode, turn=turn).record(prompt)

    async def _call_tool(self, call: ToolCall) -> served.ToolReply:
        self._tool_calls += 1
        if self._tool_calls > _MOST_TOOL_CALLS:
            raise SolverFailure(f"The program made more than {_MOST_TOOL_CALLS:,} tool calls.")
        # If the model asked for it, its step shows the call, and its next request the result.
        is_programs_own = not any(asked.name.endswith(call.name) for asked in self._model_asked_for)
        reply = await served.answer_call(self.episode, call)
        if reply.shown:
            self.pictures.recognise(reply.shown.image.data, reply.shown.picture)
        if is_programs_own:
            made: Message = ChatMessage("assistant", (), tool_calls=(call,))
            self.episode.record(Observation(messages=(made, reply.message(call)), failed=reply.failed))
        return reply


def _stopped(choice: Choice, stop: Sequence[str]) -> Choice:
    """Cuts a reply at the first of the stop sequences."""
    ends = [choice.text.index(text) for text in stop if text and text in choice.text]
    return replace(choice, text=choice.text[: min(ends)], finish_reason="stop") if ends else choice

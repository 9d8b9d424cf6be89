"""dspy's view of an episode.

dspy turns any exception of a tool into an observation, and wraps those of its LM. An outage must be
neither, so the first one is kept here and raised once dspy has let go.
"""

import logging
from dataclasses import dataclass
from typing import Any

import dspy
from dspy import lm15

from docvqa.core.episode import Episode
from docvqa.core.errors import BudgetName, SolverFailure, ToolError
from docvqa.core.events import Observation, Prompt, Step
from docvqa.core.messages import ChatMessage, Message, system
from docvqa.core.solver import Answer, Use
from docvqa.solvers.replies import answer_text
from docvqa.tools import Tool

logging.getLogger("dspy").setLevel(logging.ERROR)


@dataclass
class Bridge:
    """Runs ReAct on an episode, and serves as dspy's engine through `complete`."""

    episode: Episode
    turn_cap: int
    _fault: Exception | None = None
    _exhausted: BudgetName | None = None

    async def tool(self, name: str, tool: Tool, uses: frozenset[Use]) -> dspy.Tool:
        async def call(**arguments: Any) -> Any:
            try:
                return await tool.call(self.episode, (), arguments)
            except ToolError as error:
                return f"Error: {error}"
            except Exception as error:
                self._fault = self._fault or error
                raise

        description = await tool.describe(name, self.episode, uses)
        arguments = (await tool.parameters(self.episode))["properties"]
        return dspy.Tool(
            call, name=name, desc=description, args=arguments, arg_types=dict.fromkeys(arguments, Any)
        )

    async def run(self, instructions: str, tools: list[dspy.Tool], task: str, json_fallback: bool) -> Answer:
        signature = dspy.Signature("task -> answer: str | float | list[str | float]", instructions)
        react = dspy.ReAct(signature, tools, max_iters=self.turn_cap)
        lm = dspy.BaseLM("episode", cache=False, num_retries=0, async_engine=self)
        adapter = dspy.ChatAdapter(use_json_adapter_fallback=json_fallback)
        if json_fallback:
            # The call for the answer may be repeated in JSON too.
            self.episode.ledger.allow_another_last_call()
        try:
            with dspy.context(lm=lm, adapter=adapter, disable_history=True, max_trace_size=0):
                prediction = await react.acall(task=task)
        except (dspy.DSPyError, ValueError, RecursionError) as error:
            raise self._fault or SolverFailure(f"ReAct gave no answer: {str(error)[:300]}") from None
        if self._fault:
            raise self._fault
        if prediction.termination_reason != "submit" and self.episode.turn > self.turn_cap:
            self._exhausted = self._exhausted or "turns"
        return Answer(answer_text(prediction.answer, self.episode.question.rules), exhausted=self._exhausted)

    async def complete(self, request: lm15.Request) -> lm15.Response:
        if self._fault:
            raise self._fault
        in_loop = not self._exhausted and self.episode.turn < self.turn_cap
        if in_loop and (spent := self.episode.ledger.exhausted()):
            self._exhausted = spent
            # This is the one signal on which ReAct leaves its loop and asks for the answer.
            raise dspy.ContextWindowExceededError(message=f"The {spent} budget is used up.")
        try:
            text = await self._ask(_messages(request))
        except Exception as error:
            self._fault = error
            raise
        message = lm15.Message.assistant([lm15.TextPart(text)])
        return lm15.Response(
            id=None, model="episode", message=message, finish_reason="stop", usage=lm15.Usage()
        )

    async def _ask(self, messages: list[Message]) -> str:
        episode = self.episode
        if episode.turn == 0:
            episode.record(Prompt(messages=tuple(messages), append_only=False, turn_cap=self.turn_cap))
        else:
            replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
            episode.record(
                Observation(messages=tuple(messages[replies[-1] + 1 :] if replies else messages[-1:]))
            )
        episode.turn += 1
        choice = (await episode.ask(episode.reasoner, messages)).first
        episode.record(Step.of(choice))
        return "" if choice.cut_off else choice.text


def _messages(request: lm15.Request) -> list[Message]:
    def text(parts: Any) -> str:
        return parts if isinstance(parts, str) else "".join(part.text for part in parts)

    opening = [system(text(request.system))] if request.system else []
    return [*opening, *(ChatMessage(message.role, (text(message.parts),)) for message in request.messages)]

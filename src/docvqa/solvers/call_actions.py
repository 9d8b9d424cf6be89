"""Acting by native tool calls. The model sees the images itself and refers to them by name."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from pydantic import PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.errors import ContextOverflow, SetupError, SolverFailure, ToolError
from docvqa.core.events import Observation, Purpose, Step
from docvqa.core.messages import ChatMessage, Message, ToolCall, user
from docvqa.core.models import Choice, ToolSchema
from docvqa.core.solver import Answer, Feature, Use
from docvqa.core.views import Picture
from docvqa.solvers.actions import Actions, Session, Tools
from docvqa.solvers.replies import bare_answer, has_answer
from docvqa.tools import Tool
from docvqa.tools.look import show_reasoner


class ToolCallActions(Actions):
    """Acts by native tool calls. The first `max_pages` pages are shown, and any page can be cropped."""

    max_pages: PositiveInt = 10
    max_calls_per_turn: PositiveInt = 8
    uses: ClassVar = frozenset({Feature.TOOL_CALLS, Feature.DISPLAY})

    async def attachments(self, episode: Episode) -> list[str | Picture]:
        episode.named_pictures.update({f"page_{index}": page for index, page in enumerate(episode.views)})
        parts: list[str | Picture] = []
        first = dict(list(episode.named_pictures.items())[: self.max_pages])
        await episode.images_for(episode.reasoner).attach(list(first.values()))
        for name, page in first.items():
            await show_reasoner(episode, page, Purpose.SHOWN, name)
            parts += [await _label(episode, name, page), page]
        return parts

    async def schemas(self, episode: Episode, tools: Tools, uses: frozenset[Use]) -> tuple[ToolSchema, ...]:
        return tuple(
            [
                ToolSchema(name, await tool.describe(name, episode, uses), await tool.parameters(episode))
                for name, tool in _callable(tools).items()
            ]
        )

    @asynccontextmanager
    async def session(self, episode: Episode, tools: Tools, max_output: int) -> AsyncIterator[Session]:
        yield _CallSession(episode, _callable(tools), max_output, self.max_calls_per_turn)


def _callable(tools: Tools) -> dict[str, Tool]:
    if variables := [name for name, tool in tools.items() if not isinstance(tool, Tool)]:
        raise SetupError(f"solver.tools.{variables[0]} is a REPL variable, and this solver has no REPL.")
    return {name: tool for name, tool in tools.items() if isinstance(tool, Tool)}


async def _label(episode: Episode, name: str, picture: Picture) -> str:
    size = (await episode.images_for(episode.reasoner).encode(picture)).size
    return episode.render(
        "loop/image_label", name=name, size=size, boxes=episode.model(episode.reasoner).boxes
    )


def _holds_unparsed_call(text: str) -> bool:
    """Whether the server left a call in the text, since it could not read it or tools were closed."""
    return "<tool_call>" in text or "<function=" in text


@dataclass
class _CallSession:
    episode: Episode
    tools: dict[str, Tool]
    max_output: int
    max_calls: int

    def __post_init__(self) -> None:
        self._calls: tuple[ToolCall, ...] = ()
        self._images = 0

    def read(self, choice: Choice) -> Step:
        step = Step.of(choice)
        self._calls = () if choice.cut_off else choice.tool_calls
        if not self._calls:
            return step
        # Servers refuse a history that holds arguments which are not a JSON object.
        calls = tuple(
            call if call.parsed_arguments() else replace(call, arguments="{}") for call in self._calls
        )
        written = "\n".join(f"{call.name}({call.arguments})" for call in self._calls)
        return replace(
            step, code=written, message=replace(step.message, tool_calls=calls, replay=choice.replay)
        )

    def correction(self, step: Step) -> str | None:
        if step.cut_off:
            return "loop/cut_off"
        answers = has_answer(step.raw) and not _holds_unparsed_call(step.raw)
        return None if self._calls or answers else "loop/no_call"

    async def act(self, step: Step) -> tuple[Observation | None, Answer | None]:
        if not self._calls:
            return None, self._answer(Choice(step.raw))
        messages: list[Message] = []
        shown: list[str | Picture] = []
        failed = False
        for number, call in enumerate(self._calls):
            try:
                if number >= self.max_calls:
                    raise ToolError(f"Not run: make at most {self.max_calls} calls in a turn.")
                text = await self._result(call, shown)
            except ToolError as error:
                text, failed = f"Error: {error}", True
            messages.append(ChatMessage("tool", (text,), tool_call_id=call.id))
        # Few providers take an image inside a tool message.
        return Observation(messages=(*messages, *([user(*shown)] if shown else [])), failed=failed), None

    async def last_answer(self, step: Step, choice: Choice) -> Answer:
        if self._calls or _holds_unparsed_call(step.raw):
            raise SolverFailure("Asked for its answer, the model called a tool.")
        return self._answer(choice)

    def _answer(self, choice: Choice) -> Answer:
        return Answer(bare_answer(choice), full=choice.text)

    async def _result(self, call: ToolCall, shown: list[str | Picture]) -> str:
        if call.name not in self.tools:
            raise ToolError(f"There is no tool {call.name!r}. The tools are: {', '.join(self.tools)}.")
        if (arguments := call.parsed_arguments()) is None:
            raise ToolError(f"The arguments must be a JSON object, and were: {call.arguments[:200]}")
        result = await self._named(
            await self.tools[call.name].call(self.episode, (), arguments), call.name, shown
        )
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        if len(text) > self.max_output:
            return f"{text[: self.max_output]} [clipped: {len(text)} characters in all]"
        return text

    async def _named(self, value: Any, tool: str, shown: list[str | Picture]) -> Any:
        """Replaces each picture in a value by a name, under which it is then shown."""
        if isinstance(value, Picture):
            name = f"{tool}_{self._images + 1}"
            try:
                await self.episode.images_for(self.episode.reasoner).attach([value])
            except ContextOverflow as error:
                raise ToolError(str(error)) from None
            await show_reasoner(self.episode, value, tool, name)
            self._images += 1
            self.episode.named_pictures[name] = value
            shown += [await _label(self.episode, name, value), value]
            return name
        if isinstance(value, dict):
            return {key: await self._named(item, tool, shown) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [await self._named(item, tool, shown) for item in value]
        return value

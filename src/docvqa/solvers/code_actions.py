"""Acting by writing Python, which runs in the episode's own REPL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from docvqa.core.episode import Episode
from docvqa.core.errors import OutOfBudget, SolverFailure
from docvqa.core.events import Look, Observation, Purpose, Step
from docvqa.core.messages import assistant, user
from docvqa.core.models import Choice
from docvqa.core.repl import HostFunction, Repl
from docvqa.core.solver import Answer, Feature
from docvqa.solvers.actions import Actions, Session, Tools
from docvqa.solvers.replies import answer_text, bare_answer, first_code_block
from docvqa.tools import Tool, Variable


class CodeActions(Actions):
    uses: ClassVar = frozenset({Feature.SANDBOX})

    @asynccontextmanager
    async def session(self, episode: Episode, tools: Tools, max_output: int) -> AsyncIterator[Session]:
        variables = {
            name: await t.for_repl(episode.for_tool()) for name, t in tools.items() if isinstance(t, Variable)
        }
        session = _CodeSession(episode, max_output)
        functions = {name: session.function(t) for name, t in tools.items() if isinstance(t, Tool)}
        pages = episode.pages if any(Feature.CROPS in tool.uses for tool in tools.values()) else None
        variables["question"] = episode.question.text
        async with episode.sandbox.repl(variables, functions, pages) as session.repl:
            yield session


@dataclass
class _CodeSession:
    episode: Episode
    max_output: int
    tools_open: bool = True
    repl: Repl = field(init=False)

    def function(self, tool: Tool) -> HostFunction:
        async def call(*args: Any, **kwargs: Any) -> Any:
            if not self.tools_open:
                raise OutOfBudget("The turns or another budget ran out, so the tools are closed.")
            return await tool.call(self.episode, args, kwargs)

        return call

    def read(self, choice: Choice) -> Step:
        block = first_code_block(choice.text)
        if block is None or (choice.cut_off and not block.closed):
            return Step.of(choice)
        return replace(Step.of(choice), message=assistant(block.reply), code=block.code)

    def correction(self, step: Step) -> str | None:
        if step.code is not None:
            return None
        return "loop/cut_off" if step.cut_off else "loop/no_code"

    async def act(self, step: Step) -> tuple[Observation, Answer | None]:
        return await self._run(step.code or "", step)

    async def last_answer(self, step: Step, choice: Choice) -> Answer:
        self.tools_open = False
        unfenced = choice.text.strip().strip("`")
        code = step.code or (unfenced if unfenced.startswith("SUBMIT(") else None)
        if code is None:
            return Answer(bare_answer(choice), full=choice.text)
        observation, answer = await self._run(code, step)
        self.episode.record(observation)
        if answer is None:
            raise SolverFailure(
                "The turns or another budget ran out. Asked for its answer, the model wrote code that "
                "submitted none."
            )
        return answer

    async def _run(self, code: str, step: Step) -> tuple[Observation, Answer | None]:
        episode = self.episode
        start = len(episode.events)
        cell = await self.repl.run(code, self.max_output)
        episode.ledger.charge_seconds(cell.seconds)
        episode.clipped_output = cell.clipped or episode.clipped_output
        looks = [event for event in episode.events[start:] if isinstance(event, Look)]
        displayed = [look.picture for look in looks if look.purpose == Purpose.DISPLAY]
        message = user(episode.render("loop/output", output=cell.output), *displayed)
        observation = Observation(messages=(message,), failed=cell.failed, restarted=cell.restarted)
        if cell.submission is None:
            return observation, None
        text = answer_text(cell.submission.answer, episode.question.rules)
        return observation, Answer(text, step.message.text, cell.submission.evidence)

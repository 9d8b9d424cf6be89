"""The one agent loop. Variants differ in their tools, actions, history, prompt sections and budget."""

import math
from dataclasses import replace
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from docvqa.core.episode import Episode
from docvqa.core.errors import BudgetName, ContextOverflow, SolverFailure
from docvqa.core.events import Observation, Prompt, Purpose, Step
from docvqa.core.messages import Message, system, user
from docvqa.core.models import Choice, Options, Role
from docvqa.core.settings import Added
from docvqa.core.solver import Ability, Answer, Feature, Solver, Use, using
from docvqa.solvers.actions import Actions, Session, Tools
from docvqa.solvers.contexts import unread_note
from docvqa.solvers.history import History
from docvqa.solvers.prompt import example_turns, prompt_uses, read_examples, task_text
from docvqa.tools import ResetHistory, Tool, Variable


class Agent(Solver):
    """A solver whose reasoner acts in turns, until it answers or a budget ends.

    `sections`, `task`, `cue` and `examples` name prompt templates. None switches a part off.
    """

    actions: Actions
    history: History
    role: Added[Role] = "lm"
    tools: dict[str, Tool | Variable | None] = {}
    sections: dict[str, str | None] = {}
    task: str = "loop/task"
    cue: str | None = "loop/turn"
    examples: str | None = None
    reasoning: Literal["prose", "none", "native"] = "prose"
    max_iterations: PositiveInt = 25
    max_bonus_turns: NonNegativeInt = 10
    max_bad_replies: PositiveInt = 3
    max_output: PositiveInt = 5000

    @model_validator(mode="after")
    def _resets_need_a_digest(self) -> Self:
        for name, tool in self.tools.items():
            if isinstance(tool, ResetHistory) and self.history.append_only:
                raise ValueError(f"a chat history cannot be reset: set solver.tools.{name}=null")
        return self

    @property
    def active_tools(self) -> Tools:
        return {name: tool for name, tool in self.tools.items() if tool is not None}

    @property
    def uses(self) -> frozenset[Use]:
        uses = self.actions.uses.union(*(tool.uses for tool in self.active_tools.values()))
        abilities: tuple[Ability, ...] = ("display", "tool_calls")
        return uses | using(self.role, *(ability for ability in abilities if ability in uses))

    async def solve(self, episode: Episode) -> Answer:
        episode.reasoner = self.role
        cap = turn_cap(self.max_iterations, self.max_bonus_turns, len(episode.views))
        prompt = await self._prompt(episode, cap)
        episode.record(prompt)
        options = Options(tools=prompt.tools, thinking=True if self.reasoning == "native" else None)
        bad_replies = 0
        async with self.actions.session(episode, self.active_tools, self.max_output) as session:
            while not (exhausted := self._exhausted(episode, cap)):
                episode.turn += 1
                step, _ = await self._step(episode, session, self._cue(episode, episode.turn, cap), options)
                if correction := session.correction(step):
                    bad_replies += 1
                    if bad_replies == self.max_bad_replies:
                        raise SolverFailure(
                            f"{bad_replies} replies in a row could not be acted on. A model that is too "
                            "small to follow instructions needs worked examples, as in solver=rvlm_small."
                        )
                    episode.record(Observation(messages=(user(episode.render(correction)),), failed=True))
                    continue
                bad_replies = 0
                observation, answer = await session.act(step)
                if observation:
                    episode.record(observation)
                if answer:
                    return answer

            episode.turn += 1
            last_call = episode.render("loop/last_call", budget=exhausted)
            step, choice = await self._step(episode, session, last_call, replace(options, use_tools=False))
            return replace(await session.last_answer(step, choice), exhausted=exhausted)

    @staticmethod
    def _exhausted(episode: Episode, cap: int) -> BudgetName | None:
        return "turns" if episode.turn >= cap else episode.ledger.exhausted()

    async def _step(
        self, episode: Episode, session: Session, cue: str, options: Options
    ) -> tuple[Step, Choice]:
        cue = "\n".join(filter(None, [cue, *unread_note(episode)]))
        choice = await self._ask(episode, cue, options)
        step = replace(session.read(choice), cue=cue)
        if self.reasoning == "native":
            step = replace(step, message=replace(step.message, reasoning=choice.reasoning))
        episode.record(step)
        return step, choice

    async def _ask(self, episode: Episode, cue: str, options: Options) -> Choice:
        while True:
            messages = self.history.messages(episode.events, cue, episode.prompts)
            try:
                return (await episode.ask(self.role, messages, Purpose.STEP, options)).first
            except ContextOverflow:
                fold = self.history.fold(episode.events)
                if fold is None:
                    raise
                episode.record(fold)

    def _cue(self, episode: Episode, turn: int, cap: int) -> str:
        if self.cue is None:
            return ""
        looks_left = episode.ledger.looks_left if prompt_uses(self.uses) & {"vlm", Feature.DISPLAY} else None
        return episode.render(self.cue, turn=turn, turn_cap=cap, looks_left=looks_left)

    async def _prompt(self, episode: Episode, cap: int) -> Prompt:
        uses = prompt_uses(self.uses)
        described = {name: await t.describe(name, episode, uses) for name, t in self.active_tools.items()}
        variables = {
            "question": episode.question,
            # A tool that has no use on this document has no description.
            "tools": {name: description for name, description in described.items() if description},
            "uses": uses,
            "reasoning": self.reasoning,
            "max_output": self.max_output,
        }
        sections = [episode.render(name, **variables) for name in self.sections.values() if name]
        instructions = "\n\n".join(filter(None, sections))
        introductions = [await tool.introduction(name, episode) for name, tool in self.active_tools.items()]
        task = "\n\n".join(filter(None, [*introductions, task_text(episode, self.task, uses)]))
        return Prompt(
            messages=(
                *([system(instructions)] if instructions else []),
                *self._examples(episode, cap),
                user(*await self.actions.attachments(episode), task),
            ),
            tools=await self.actions.schemas(episode, self.active_tools, uses),
            append_only=self.history.append_only,
            turn_cap=cap,
        )

    def _examples(self, episode: Episode, cap: int) -> list[Message]:
        turns: list[Message] = []
        for example in read_examples(episode, self.examples) if self.examples else ():
            question = replace(episode.question, text=example.question)
            task = task_text(replace(episode, question=question), self.task, prompt_uses(self.uses))
            cues = [self._cue(episode, turn + 1, cap) for turn in range(len(example.steps))]
            turns += example_turns(episode, example, task, self.history, cues)
        return turns


def turn_cap(max_iterations: int, max_bonus: int, page_count: int) -> int:
    """Returns the most turns that an agent may take. Long documents get a few more."""
    return max_iterations + math.floor(min(max_bonus, 1.5 * math.ceil(math.sqrt(max(0, page_count - 9)))))

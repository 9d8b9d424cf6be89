"""Handing tasks to another solver, which spends this episode's budget."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import PositiveInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import OutOfBudget, SolverFailure, ToolError
from docvqa.core.events import Finish, Look
from docvqa.core.questions import AnswerRules
from docvqa.core.solver import Solver, Use
from docvqa.core.views import Picture
from docvqa.tools.base import Tool

_RULES = AnswerRules("rules/delegated")


class Delegate(Tool):
    """A tool that hands each task to a child episode, whose pages are the task's images."""

    template = "tools/delegate"
    solver: Solver
    at_once: PositiveInt = 16

    @property
    def uses(self) -> frozenset[Use]:
        return self.solver.uses

    async def run(self, episode: Episode, tasks: list[Any]) -> list[str]:
        episode.ledger.check_looks(len(tasks))
        children = [self._child(episode, *_task(task, number)) for number, task in enumerate(tasks)]
        slots = asyncio.Semaphore(self.at_once)
        return await gather_or_cancel(self._solve(episode, child, slots) for child in children)

    @staticmethod
    def _child(episode: Episode, text: str, pictures: list[Picture]) -> Episode:
        question = replace(episode.question, text=text, category=None, rules=_RULES)
        child = episode.child("task", own_last_call=True)
        return replace(child, question=question, views=pictures, text=episode.text.within(pictures))

    async def _solve(self, episode: Episode, child: Episode, slots: asyncio.Semaphore) -> str:
        exhausted = None
        async with slots:
            try:
                child.ledger.check_looks(1)
                given = await self.solver.solve(child)
                answer, exhausted = given.text, given.exhausted or child.ledger.forced_by
            except (SolverFailure, ToolError) as error:
                answer = f"[not answered: {error}]"
        child.record(Finish(task=child.question.text, result=answer, exhausted=exhausted))
        # A task costs at least one look, or a cell could hand out tasks for ever.
        if not any(isinstance(event, Look) for event in child.events):
            with suppress(OutOfBudget):
                episode.ledger.take_looks(1)
        return answer


def _task(task: Any, number: int) -> tuple[str, list[Picture]]:
    match task:
        case str(text) | [str(text)] | [str(text), None]:
            return text, []
        case [str(text), image] if isinstance(image, Picture):
            return text, [image]
        case [str(text), [*images]] if all(isinstance(image, Picture) for image in images):
            return text, images
    raise ToolError(f"Task {number} is not a pair of a text and an image, a list of images or None.")

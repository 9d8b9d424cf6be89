"""Parts as users might write them, none of which checks a budget."""

import asyncio
from contextlib import suppress
from typing import ClassVar

from docvqa.core.errors import OutOfBudget
from docvqa.core.geometry import Box
from docvqa.core.messages import user
from docvqa.core.solver import Answer, Solver
from docvqa.scoring import Scorer
from docvqa.tools import Tool


class Chatty(Solver):
    """Ten calls. `images` is how many different ones they hold in turn."""

    images: int = 0
    pays: str | None = None
    children: bool = False
    catches: bool = False
    role: str = "vlm"

    @property
    def uses(self):
        return frozenset({"vlm"})

    async def solve(self, episode):
        askers = [episode.child("own") if self.children else episode for _ in range(10)]
        with suppress(OutOfBudget if self.catches else ()):
            for number, asker in enumerate(askers):
                crops = (
                    [episode.views[0].crop(Box(0, 0, 50 + number % self.images, 50))] if self.images else []
                )
                if self.pays:
                    getattr(episode.ledger, self.pays)(1)
                await asker.ask(self.role, [user(*crops, f"Call {number}")], "mine")
        return Answer("red")


class PaysForABatch(Chatty):
    async def solve(self, episode):
        episode.ledger.take_looks(5)
        crops = [episode.views[0].crop(Box(0, 0, 90, 90 + number)) for number in range(5)]
        await episode.ask("vlm", [user(*crops, "All five")], "mine")
        return await super().solve(episode)


class InTaskGroup(Chatty):
    async def solve(self, episode):
        async with asyncio.TaskGroup() as group:
            task = group.create_task(super().solve(episode))
        return task.result()


class Consult(Tool):
    """Asks the vision model."""

    @property
    def uses(self):
        return frozenset({"vlm"})

    async def run(self, episode) -> str:
        return (await episode.ask("vlm", [user("Hello")], "consult")).first.text


class Reserve(Tool):
    """Pays for looks and makes none."""

    async def run(self, episode) -> None:
        episode.ledger.take_looks(5)


class Opening(Tool):
    """Notes when it is opened and closed."""

    log: ClassVar[list[str]] = []
    name: str
    broken: bool = False

    async def open_resources(self, resources):
        if self.broken:
            raise OSError(2, "No such file or directory", "glossary.db")
        self.log.append(f"open {self.name}")
        resources.callback(self.log.append, f"close {self.name}")

    async def run(self, episode) -> None:
        pass


class Percent(Scorer):
    def score(self, answer, item):
        return 100

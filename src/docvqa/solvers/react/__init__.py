"""The real `dspy.ReAct`, with our tools, and with every call made by our episode."""

import asyncio
import importlib

from pydantic import NonNegativeInt, PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.models import Role
from docvqa.core.settings import Added
from docvqa.core.solver import Answer, Solver, Use, using
from docvqa.solvers.agent import turn_cap
from docvqa.solvers.prompt import prompt_uses, task_text
from docvqa.tools import Tool


class React(Solver):
    """A solver that runs `dspy.ReAct`.

    With `json_fallback`, dspy asks again in JSON after a reply it cannot parse; that is counted too.
    """

    tools: dict[str, Tool | None]
    role: Added[Role] = "lm"
    sections: dict[str, str | None] = {}
    task: str = "loop/task"
    max_iterations: PositiveInt = 25
    max_bonus_turns: NonNegativeInt = 10
    json_fallback: bool = False

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role).union(*(tool.uses for tool in self.tools.values() if tool))

    async def solve(self, episode: Episode) -> Answer:
        # Importing dspy takes seconds, which must not hold up the event loop.
        await asyncio.to_thread(importlib.import_module, f"{__name__}.bridge")
        from docvqa.solvers.react.bridge import Bridge

        episode.reasoner, uses = self.role, prompt_uses(self.uses)
        sections = [
            episode.render(name, question=episode.question, uses=uses)
            for name in self.sections.values()
            if name
        ]
        bridge = Bridge(episode, turn_cap(self.max_iterations, self.max_bonus_turns, len(episode.views)))
        tools = [await bridge.tool(name, tool, uses) for name, tool in self.tools.items() if tool]
        task = task_text(episode, self.task, uses)
        return await bridge.run("\n\n".join(sections), tools, task, self.json_fallback)

"""How a reply becomes an action: the part of the loop that differs between code and tool calls."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from docvqa.core.episode import Episode
from docvqa.core.events import Observation, Step
from docvqa.core.models import Choice, ToolSchema
from docvqa.core.settings import Settings
from docvqa.core.solver import Answer, Use
from docvqa.core.views import Picture
from docvqa.tools import Tool, Variable

Tools = Mapping[str, Tool | Variable]


class Session(Protocol):
    """The actions of one episode."""

    def read(self, choice: Choice) -> Step: ...

    def correction(self, step: Step) -> str | None:
        """Names the template that tells the model why the step cannot be acted on, if it cannot."""

    async def act(self, step: Step) -> tuple[Observation | None, Answer | None]: ...

    async def last_answer(self, step: Step, choice: Choice) -> Answer:
        """Reads the answer in the reply to the last call, when the tools are closed."""


class Actions(Settings):
    @property
    @abstractmethod
    def uses(self) -> frozenset[Use]: ...

    async def attachments(self, episode: Episode) -> list[str | Picture]:
        """Returns what goes before the task in the first message."""
        return []

    async def schemas(self, episode: Episode, tools: Tools, uses: frozenset[Use]) -> tuple[ToolSchema, ...]:
        """Returns the tools that requests declare to the endpoint."""
        return ()

    @abstractmethod
    def session(
        self, episode: Episode, tools: Tools, max_output: int
    ) -> AbstractAsyncContextManager[Session]: ...

"""A solver turns an episode into an answer. It knows nothing of scoring, files or scheduling."""

from abc import abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from docvqa.core.episode import Episode
from docvqa.core.errors import BudgetName
from docvqa.core.models import Role
from docvqa.core.settings import Settings
from docvqa.core.views import Picture


class Feature(StrEnum):
    """Something other than a model that a solver or tool relies on."""

    SANDBOX = "sandbox"
    TEXT = "text"  # OCR and search.
    PAGE_SEARCH = "page_search"  # Ranking pages, which the retriever does.
    CROPS = "crops"  # Access to parts of pages.
    DISPLAY = "display"  # Pixels in the reasoner's own context.
    TOOL_CALLS = "tool_calls"
    LOGPROBS = "logprobs"


Use = Feature | Role
"""What a solver or tool relies on: set-up checks, prompts and diagnostics all go by this.

It is a feature, a model's name, or a model's name and an ability that it needs, as in `big:vision`.
"""
Ability = Literal["vision", "display", "tool_calls", "logprobs"]
_USUAL_MODEL = {"vision": "vlm", "logprobs": "vlm", "display": "lm", "tool_calls": "lm"}


def using(role: Role, *abilities: Ability) -> frozenset[Use]:
    """Returns the `uses` of a part that needs these abilities of a model."""
    words = (ability if _USUAL_MODEL[ability] == role else f"{role}:{ability}" for ability in abilities)
    return frozenset({role, *words}) - {"vision"}


def roles_in(uses: frozenset[Use], ability: Ability | None = None) -> list[Role]:
    """Lists the models that are used, or those that need `ability`. `lm` and `vlm` come first."""
    named = {use.partition(":")[0] for use in uses}.difference(Feature)
    roles = sorted(named, key=lambda role: (role not in ("lm", "vlm"), role))
    return [role for role in roles if ability is None or using(role, ability) <= uses]


@dataclass(frozen=True)
class Answer:
    """A solver's answer, and how it came about.

    `full` is the reply that the answer was taken from. `exhausted` names the budget that forced it.

    `checks` holds the verdict of each checker that was due, or None where it gave none. `lost_attempts` says
    of each attempt that was blocked or refused why it was.
    """

    text: str
    full: str = ""
    evidence: tuple[Picture, ...] = ()
    exhausted: BudgetName | None = None
    checks: tuple[str | None, ...] = ()
    lost_attempts: tuple[str, ...] = ()


class Solver(Settings):
    @property
    @abstractmethod
    def uses(self) -> frozenset[Use]: ...

    @abstractmethod
    async def solve(self, episode: Episode) -> Answer:
        """Answers the question, or raises `SolverFailure`. "Unknown" is an answer like any other."""

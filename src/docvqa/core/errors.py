"""Whose fault a problem is decides what happens next, so that is what the classes say."""

from importlib.util import find_spec
from typing import Literal

BudgetName = Literal["turns", "looks", "tokens", "cost", "seconds"]


class DocvqaError(Exception):
    """A problem whose message is written for the user: it names the cause and the fix."""


class SetupError(DocvqaError):
    """A config, key, file or installation is wrong. Nothing can go on until the user fixes it."""


class CostLimitReached(SetupError):
    """The run has spent its `max_cost`, so the call was not sent."""


class EpisodeError(DocvqaError):
    """Not the solver's fault. The episode ends as `error` and runs again on resume."""


class EndpointDown(EpisodeError):
    """A service kept failing for as long as it was retried."""


class RequestRejected(EpisodeError):
    """A service refused this one request, and would refuse it again."""


class PageError(EpisodeError):
    """A document or one of its pages cannot be read."""


class NeverFitted(EpisodeError):
    """An episode's very first request overflowed, so the method was never tried."""


class SolverFailure(DocvqaError):
    """The solver's own fault. The episode ends as `failed` and stays so."""


class ContextOverflow(SolverFailure):
    """A request holds more text or images than the model takes."""


class ToolError(DocvqaError):
    """The model used a tool wrongly. It is told the message, and the episode goes on."""


class OutOfBudget(ToolError, SolverFailure):
    """The episode cannot afford a look or a call. In a tool, the model is told; elsewhere it is a failure."""

    def __init__(self, message: str, budget: BudgetName | None = None) -> None:
        super().__init__(message)
        self.budget = budget


class ReplyBlocked(ToolError, RequestRejected):
    """A content filter withheld a reply. In a tool, the model is told; elsewhere it is an `error`."""


def missing_extra(label: str, extra: str, with_pip: str | None = None) -> str:
    with_pip = with_pip or f"pip install '.[{extra}]'"
    return (
        f"{label} needs the '{extra}' extra. In a clone of docvqa, run "
        f"`uv sync --extra {extra} --inexact` or `{with_pip}`."
    )


def require_extra(label: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise SetupError(missing_extra(label, extra))

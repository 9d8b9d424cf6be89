"""What the solvers that weigh other solvers' answers share: making an attempt, and asking for a verdict."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from docvqa.core.episode import Episode
from docvqa.core.errors import RequestRejected, SolverFailure
from docvqa.core.events import Attempt, Decision, Event, Finish, Look
from docvqa.core.messages import Message
from docvqa.core.models import Role
from docvqa.core.solver import Answer, Solver
from docvqa.core.views import Picture
from docvqa.solvers.direct import ask_once

Ending = Answer | SolverFailure | RequestRejected
"""How an attempt ended. An outage is none of these: it ends the whole episode, which is then asked again."""


class Tried(NamedTuple):
    """An attempt that has ended, and the episode that it was made in."""

    name: str
    episode: Episode
    ending: Ending


async def attempt(solver: Solver, episode: Episode) -> Ending:
    ending: Ending
    try:
        answer = await solver.solve(episode)
        ending = replace(answer, exhausted=answer.exhausted or episode.ledger.forced_by)
    except (SolverFailure, RequestRejected) as problem:
        ending = problem
    if episode.agent:
        result = ending.text if isinstance(ending, Answer) else f"[not answered: {ending}]"
        episode.record(Finish(task=episode.question.text, result=result))
    return ending


def record_decision(
    episode: Episode,
    tried: Sequence[Tried],
    chosen: str | None,
    reason: str,
    shown_as: Mapping[str, int] = {},
) -> None:
    attempts = [
        Attempt(name, own.agent, ending.text, exhausted=ending.exhausted, shown_as=shown_as.get(name))
        if isinstance(ending, Answer)
        else Attempt(name, own.agent, None, str(ending))
        for name, own, ending in tried
    ]
    episode.record(Decision(attempts=tuple(attempts), chosen=chosen, reason=reason))


def require_answer(episode: Episode, tried: Sequence[Tried]) -> None:
    """Lets the episode go on if any attempt has an answer, and else raises why none has."""
    problems = [one.ending for one in tried if not isinstance(one.ending, Answer)]
    if len(problems) == len(tried):
        record_decision(episode, tried, None, "No attempt gave an answer.")
        # A refusal comes before a failure, since a refused attempt might have been right.
        raise max(problems, key=lambda problem: isinstance(problem, RequestRejected))
    # Each answer names the budget that forced it, and another attempt's says nothing of it.
    episode.ledger.clear_forced()


def looked_at(events: Iterable[Event], wanted: Callable[[Look], bool] = lambda look: True) -> list[Picture]:
    """Lists the pictures that a solver read, each once and in order."""
    looks = [event for event in events if isinstance(event, Look) and event.was_read]
    return list(dict.fromkeys(look.picture for look in looks if wanted(look)))


def with_history(answer: Answer, history: Iterable[Ending | str | None]) -> Answer:
    """Gives the answer the checks and lost attempts of `history`: attempts and verdicts, in their order."""
    checks: list[str | None] = []
    lost: list[str] = []
    for entry in history:
        if isinstance(entry, Answer):
            checks += entry.checks
            lost += entry.lost_attempts
        elif isinstance(entry, RequestRejected):
            lost.append(str(entry))
        elif not isinstance(entry, SolverFailure):
            checks.append(entry)
    return replace(answer, checks=tuple(checks), lost_attempts=tuple(lost))


async def ask_verdict(
    examiner: Episode, role: Role, message: Message, verdict: re.Pattern[str]
) -> re.Match[str] | None:
    """Returns the reply's last verdict. One that is cut off, blocked, refused or unaffordable has none."""
    try:
        choice = await ask_once(examiner, role, message)
    except (SolverFailure, RequestRejected):
        return None
    found = [] if choice.cut_off else list(verdict.finditer(choice.text))
    return found[-1] if found else None

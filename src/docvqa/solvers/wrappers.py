"""Solvers that examine the answers of other solvers, and spend the same budget."""

import re
from dataclasses import dataclass, replace
from typing import Self

from pydantic import PositiveInt, model_validator

from docvqa.answers.values import group_keys, value_key
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import OutOfBudget
from docvqa.core.messages import user
from docvqa.core.models import Role
from docvqa.core.solver import Answer, Solver, Use, using
from docvqa.core.views import Picture
from docvqa.solvers.attempts import (
    Tried,
    ask_verdict,
    attempt,
    looked_at,
    record_decision,
    require_answer,
    with_history,
)
from docvqa.util.groups import group_by

_CHECK = re.compile(r"VERDICT\W+(OBJECT|ACCEPT)\w*", re.I)
# A dash or a point before a number belongs to the number.
_BEFORE_OBJECTION = re.compile(r"(?:[\s*:,;\"]|[-.–—](?![$€£¥]?\.?\d))*+")
_CHOICE = re.compile(r"VERDICT\W+(?:ANSWER\W*)?(\d{1,6})(?![.,]?\d| or \d)", re.I)
_LONGEST_OBJECTION = 1000
_WITHOUT_RETRY = {
    "accept": "The checker accepted the answer.",
    "object": "The checker objected, but no budget was left for another attempt.",
    None: "The checker gave no verdict, so the answer stands.",
}


@dataclass(frozen=True)
class _Attempt:
    answer: Answer
    episode: Episode
    name: str = ""

    def evidence(self, most: int) -> list[Picture]:
        """Returns the images that the attempt cited, or else those that it looked at last."""
        if self.answer.evidence:
            return list(dict.fromkeys(self.answer.evidence))[:most]
        return looked_at(self.episode.events)[-most:]


class _Examiner(Solver):
    """A solver that shows the model `role` answers, each with up to `max_evidence` images."""

    role: Role = "vlm"
    max_evidence: PositiveInt = 4

    async def examine(
        self, episode: Episode, name: str, verdict: re.Pattern[str], *parts: str | Picture
    ) -> re.Match[str] | None:
        message, examiner = user(*parts), episode.child(name, own_last_call=True)
        try:
            examiner.ledger.check_looks(len(message.images))
        except OutOfBudget:
            return None
        return await ask_verdict(examiner, self.role, message, verdict)


class Verified(_Examiner):
    """A solver that has an answer checked against its evidence, and tries once more after an objection.

    The first answer stands unless the checker objects and the second attempt gives an answer.
    """

    solver: Solver
    prompt: str = "wrappers/check"
    retry: str = "wrappers/retry"

    @property
    def uses(self) -> frozenset[Use]:
        return self.solver.uses | using(self.role, "vision")

    async def solve(self, episode: Episode) -> Answer:
        first = await self.solver.solve(episode)
        tried = [Tried("first", episode, first)]
        if not (evidence := _Attempt(first, episode).evidence(self.max_evidence)):
            record_decision(episode, tried, "first", "There is no verdict, since it had no image to check.")
            return with_history(first, [first, None])
        check = episode.render(self.prompt, question=episode.question, answer=first.text)
        found = await self.examine(episode, "checker", _CHECK, *evidence, check)
        verdict = found[1].lower() if found else None
        if found is None or verdict == "accept" or episode.ledger.exhausted():
            record_decision(episode, tried, "first", _WITHOUT_RETRY[verdict])
            return with_history(first, [first, verdict])
        reason = _BEFORE_OBJECTION.sub("", found.string[found.end() :], count=1)
        objection = reason.partition("\n")[0][:_LONGEST_OBJECTION]
        text = episode.render(self.retry, question=episode.question, answer=first.text, objection=objection)
        again = replace(
            episode.child("retry", own_last_call=True), question=replace(episode.question, text=text)
        )
        second = await attempt(self.solver, again)
        tried.append(Tried("retry", again, second))
        if isinstance(second, Answer):
            record_decision(episode, tried, "retry", "The checker objected, so the answer of retry stands.")
        else:
            record_decision(episode, tried, "first", "The checker objected, but retry gave no answer.")
        return with_history(second if isinstance(second, Answer) else first, [first, verdict, second])


class Ensemble(_Examiner):
    """A solver that makes several attempts, and has an arbiter choose where they disagree.

    The arbiter is not told how many gave each answer. Without its verdict, the commonest stands.
    """

    attempts: dict[str, Solver | None]
    prompt: str = "wrappers/choose"

    @model_validator(mode="after")
    def _are_several(self) -> Self:
        if sum(solver is not None for solver in self.attempts.values()) < 2:
            raise ValueError("an ensemble needs two attempts or more")
        return self

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role, "vision").union(*(one.uses for one in self.attempts.values() if one))

    async def solve(self, episode: Episode) -> Answer:
        solvers = {name: solver for name, solver in self.attempts.items() if solver}
        episodes = [episode, *(episode.child(name, own_last_call=True) for name in list(solvers)[1:])]
        endings = await gather_or_cancel(map(attempt, solvers.values(), episodes))
        tried = list(map(Tried, solvers, episodes, endings))
        require_answer(episode, tried)
        answered = [_Attempt(ending, own, name) for name, own, ending in tried if isinstance(ending, Answer)]
        groups = _alike(answered)
        commonest = _best(max(groups, key=len))
        if len(groups) == 1:
            reason = "The answers agree." if answered[1:] else f"Only {commonest.name} gave an answer."
            record_decision(episode, tried, commonest.name, reason)
            return with_history(commonest.answer, endings)
        # The order must not give the majority away.
        episode.random.shuffle(groups)
        chosen = await self._choose(episode, groups)
        reason = (
            f"The arbiter chose {chosen.name}."
            if chosen
            else f"The arbiter gave no verdict, so the commonest answer stands: that of {commonest.name}."
        )
        numbers = {one.name: number for number, group in enumerate(groups, start=1) for one in group}
        record_decision(episode, tried, (chosen or commonest).name, reason, numbers)
        return with_history((chosen or commonest).answer, [*endings, chosen.name if chosen else None])

    async def _choose(self, episode: Episode, groups: list[list[_Attempt]]) -> _Attempt | None:
        parts: list[str | Picture] = []
        for number, group in enumerate(groups, start=1):
            best = _best(group)
            evidence, answer = best.evidence(self.max_evidence), best.answer.text
            label = episode.render("wrappers/candidate", number=number, answer=answer, images=len(evidence))
            parts += [label, *evidence]
        task = episode.render(self.prompt, question=episode.question)
        found = await self.examine(episode, "arbiter", _CHOICE, *parts, task)
        if found and 1 <= int(found[1]) <= len(groups):
            return _best(groups[int(found[1]) - 1])
        return None


def _alike(attempts: list[_Attempt]) -> list[list[_Attempt]]:
    """Groups the attempts by the value of their answers, in the order in which each value first came."""
    keys = {one.name: value_key(one.answer.text) for one in attempts}
    group_of = group_keys(keys.values())
    return list(group_by(attempts, lambda one: group_of[keys[one.name]]).values())


def _best(group: list[_Attempt]) -> _Attempt:
    return max(group, key=lambda one: (bool(one.answer.evidence), not one.answer.exhausted))

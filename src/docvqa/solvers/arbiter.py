"""Cropping can lose the context that a question needs, so a third call weighs it against the whole view."""

import re
from dataclasses import replace

from pydantic import NonNegativeInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.events import Purpose
from docvqa.core.messages import user
from docvqa.core.models import Role
from docvqa.core.solver import Answer, Solver, Use
from docvqa.solvers.attempts import (
    Tried,
    ask_verdict,
    attempt,
    looked_at,
    record_decision,
    require_answer,
    with_history,
)

_VERDICT = re.compile(r"VERDICT\W+(CROPS|WHOLE)\b", re.I)


class Arbiter(Solver):
    """A solver that has a model choose between an agent's answer and one from the whole pages.

    If one side has no answer, the other's stands. Without a clear verdict, the agent's does.
    """

    agent: Solver
    direct: Solver
    prompt: str = "direct/arbiter"
    role: Role = "lm"
    max_crops: NonNegativeInt = 4

    @property
    def uses(self) -> frozenset[Use]:
        return self.agent.uses | self.direct.uses | {self.role}

    async def solve(self, episode: Episode) -> Answer:
        plain, arbiter = (episode.child(name, own_last_call=True) for name in ("whole", "arbiter"))
        endings = await gather_or_cancel([attempt(self.direct, plain), attempt(self.agent, episode)])
        whole, crops = endings
        tried = [Tried("crops", episode, crops), Tried("whole", plain, whole)]
        require_answer(episode, tried)
        if not (isinstance(crops, Answer) and isinstance(whole, Answer)):
            only = "crops" if isinstance(crops, Answer) else "whole"
            record_decision(episode, tried, only, f"Only {only} gave an answer.")
            return with_history(next(one for one in endings if isinstance(one, Answer)), endings)
        events = [*plain.events, *episode.events]
        pages = looked_at(events, lambda look: look.purpose == Purpose.SHOWN)
        seen = looked_at(events, lambda look: look.purpose != Purpose.SHOWN)
        evidence = seen[max(0, len(seen) - self.max_crops) :]
        text = episode.render(
            self.prompt, question=episode.question, crops=crops, whole=whole, crop_count=len(evidence)
        )
        # Its images have all been paid for, by the two sides.
        arbiter.ledger.take_last_looks(0)
        found = await ask_verdict(arbiter, self.role, user(*pages, *evidence, text), _VERDICT)
        verdict = found[1].lower() if found else None
        reason = (
            f"The arbiter chose {verdict}."
            if verdict
            else "The arbiter gave no verdict, so the answer of crops stands."
        )
        record_decision(episode, tried, verdict or "crops", reason)
        chosen = replace(whole, exhausted=crops.exhausted) if verdict == "whole" else crops
        return with_history(chosen, [*endings, verdict])

"""Cropping can lose the context that a question needs, so a third call weighs it against the whole view."""

import re
from dataclasses import replace

from pydantic import NonNegativeInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.events import Look
from docvqa.core.messages import user
from docvqa.core.models import Role
from docvqa.core.solver import Answer, Solver, Use
from docvqa.solvers.attempts import ask_verdict, attempt, why_unanswered, with_history

_VERDICT = re.compile(r"VERDICT\W+(CROPS|WHOLE)\b", re.I)


class Arbiter(Solver):
    """If one side has no answer, the other's stands. Without a clear verdict, the agent's does."""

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
        if not isinstance(crops, Answer):
            if not isinstance(whole, Answer):
                raise why_unanswered([crops, whole])
            episode.ledger.forced_by = None
            return with_history(whole, endings)
        if not isinstance(whole, Answer):
            return with_history(crops, endings)
        looks = [e for e in (*plain.events, *episode.events) if isinstance(e, Look)]
        pages = dict.fromkeys(look.picture for look in looks if look.purpose == "shown")
        seen = dict.fromkeys(
            look.picture for look in looks if look.purpose not in ("shown", "probe", "propose")
        )
        evidence = list(seen)[max(0, len(seen) - self.max_crops) :]
        text = episode.render(
            self.prompt, question=episode.question, crops=crops, whole=whole, crop_count=len(evidence)
        )
        # Its images have all been paid for, by the two sides.
        arbiter.ledger.take_last_looks(0)
        found = await ask_verdict(arbiter, self.role, user(*pages, *evidence, text), _VERDICT)
        verdict = found[1].lower() if found else None
        chosen = replace(whole, exhausted=crops.exhausted) if verdict == "whole" else crops
        return with_history(chosen, [*endings, verdict])

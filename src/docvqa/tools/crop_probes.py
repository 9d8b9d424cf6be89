"""Asking the vision model whether a crop resolves a question.

A wide crop covers the target, a tight one makes it legible, and the best does both, so the chance of
"yes" stands in for a crop's expected information gain. A probe without a verdict scores None, never 0.
"""

import math
import re
from abc import abstractmethod
from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.errors import ContextOverflow, ReplyBlocked
from docvqa.core.events import Purpose
from docvqa.core.geometry import Box
from docvqa.core.messages import user
from docvqa.core.models import Choice, Options, Reply, Role
from docvqa.core.settings import Added, Settings
from docvqa.core.solver import Use, using
from docvqa.core.views import Picture, View
from docvqa.tools.vision import ask_vlm, downscale

_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no)\b", re.I)


@dataclass(frozen=True)
class Goal:
    """What a search is after: a crop of `source` that resolves `question`."""

    episode: Episode
    question: str
    source: View


def shown_page(episode: Episode, view: View) -> View:
    """Returns the page that `view` is part of, as the solver was given it."""
    for page in episode.views:
        if isinstance(page, View) and page.page == view.page and view.box.clamped(page.box) == view.box:
            return page
    return view


class Probe(Settings):
    """Asks a vision model how likely a crop is to resolve a question.

    With `context_pixels`, the page and the source image are shown too, at up to that size.
    """

    prompt: str = "vlm/probe"
    context_pixels: PositiveInt | None = 1_000_000
    role: Added[Role] = "vlm"

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role, "vision")

    @property
    @abstractmethod
    def options(self) -> Options: ...

    @abstractmethod
    def chance_of_yes(self, reply: Reply) -> float | None: ...

    async def score(self, goal: Goal, box: Box) -> float | None:
        """Scores a box in page pixels, with a look that the caller has paid for."""
        episode, crop = goal.episode, goal.source.region(box)
        context = await self.context(goal)
        text = episode.render(self.prompt, question=goal.question, context_images=len(context))
        try:
            reply = await ask_vlm(
                episode, self.role, [user(*context, crop, text)], Purpose.PROBE, self.options
            )
        except (ContextOverflow, ReplyBlocked):
            return None
        score = self.chance_of_yes(reply)
        verdict = "no verdict" if score is None else f"P(yes) = {score:.2f}"
        episode.record_look(crop, self.role, Purpose.PROBE, goal.question, Choice(verdict))
        return score

    async def context(self, goal: Goal) -> list[Picture]:
        if self.context_pixels is None:
            return []
        page = shown_page(goal.episode, goal.source)
        views = [page] if page.box == goal.source.box else [page, goal.source]
        return [await downscale(goal.episode, view, self.context_pixels) for view in views]


class VoteProbe(Probe):
    """Scores a crop by the share of yes among the samples that say yes or no."""

    samples: PositiveInt = 5
    temperature: NonNegativeFloat = 1.0
    max_tokens: PositiveInt = 512

    @property
    def options(self) -> Options:
        return Options(
            n=self.samples, temperature=self.temperature, max_tokens=self.max_tokens, thinking=False
        )

    def chance_of_yes(self, reply: Reply) -> float | None:
        verdicts = [found[1].lower() for choice in reply.choices if (found := _VERDICT.match(choice.text))]
        return verdicts.count("yes") / len(verdicts) if verdicts else None


class LogprobProbe(Probe):
    """Scores a crop by P(yes) against P(no), from the log-probabilities of one token."""

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role, "vision", "logprobs")

    @property
    def options(self) -> Options:
        return Options(logprobs=True, max_tokens=1, thinking=False)

    def chance_of_yes(self, reply: Reply) -> float | None:
        chances = {"yes": 0.0, "no": 0.0}
        for token, logprob in reply.first.first_token_logprobs.items():
            if (word := token.strip(" \n▁Ġ").lower()) in chances:
                chances[word] += math.exp(logprob)
        total = sum(chances.values())
        return chances["yes"] / total if total else None

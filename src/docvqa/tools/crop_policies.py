"""A policy takes a proposed crop and returns a better one. All boxes here are in page pixels."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from statistics import fmean

from pydantic import Field, NonNegativeInt, PositiveFloat

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.errors import ContextOverflow, OutOfBudget, ReplyBlocked, ToolError
from docvqa.core.events import Candidate, Purpose, Refinement
from docvqa.core.geometry import Box
from docvqa.core.messages import user
from docvqa.core.models import Options
from docvqa.core.settings import Settings
from docvqa.core.solver import Use
from docvqa.core.views import View
from docvqa.tools.boxes import boxes_in
from docvqa.tools.crop_probes import Goal, Probe
from docvqa.tools.vision import ask_vlm, to_pixels


class CropPolicy(Settings):
    probe: Probe

    @property
    def uses(self) -> frozenset[Use]:
        return self.probe.uses

    @abstractmethod
    async def search(self, goal: Goal, proposed: Box) -> Sequence[Candidate]:
        """Returns the candidates that were tried. Among equal scores, the first is chosen."""

    async def refine(self, goal: Goal, proposed: Box) -> View:
        """Returns the best crop found, or the proposal if none got a score or the budget allows no probe."""
        proposed = Box(*proposed.rounded())
        candidates: Sequence[Candidate] = ()
        with suppress(OutOfBudget):
            candidates = await self.search(goal, proposed)
        scored = [candidate for candidate in candidates if candidate.score is not None]
        chosen = max(scored, key=lambda candidate: candidate.score or 0).box if scored else proposed
        goal.episode.record(
            Refinement(
                policy=type(self).__name__.lower(),
                page=goal.source.page,
                proposed=proposed,
                candidates=tuple(candidates),
                chosen=chosen,
            )
        )
        return goal.source.region(chosen)

    async def probed(self, goal: Goal, boxes: Sequence[Box]) -> list[Candidate]:
        # One look is always left over, for the crop that the search is in aid of.
        goal.episode.ledger.take_looks(len(boxes), spare=1)
        scores = await gather_or_cancel(self.probe.score(goal, box) for box in boxes)
        return [Candidate(goal.source.page, box, score) for box, score in zip(boxes, scores, strict=True)]


def _inside(box: Box, limit: Box) -> Box:
    return Box(*box.clamped(limit).rounded())


class Boed(CropPolicy):
    """Scales the box about its centre and keeps the best. A tie goes to the widest."""

    scales: tuple[PositiveFloat, ...] = Field((1.5, 1, 0.8), min_length=1)

    def scalings(self, box: Box, limit: Box) -> list[Box]:
        boxes = (_inside(box.scaled(scale), limit) for scale in sorted(self.scales, reverse=True))
        return [scaled for scaled in dict.fromkeys(boxes) if scaled.area]

    async def search(self, goal: Goal, proposed: Box) -> Sequence[Candidate]:
        return await self.probed(goal, self.scalings(proposed, goal.source.box))


class Lookahead(Boed):
    """Scores each scaling by the crop that would follow it: the mean probe over that one's scalings."""

    prompt: str = "vlm/next_crop"

    async def search(self, goal: Goal, proposed: Box) -> Sequence[Candidate]:
        boxes = self.scalings(proposed, goal.source.box)
        goal.episode.ledger.take_looks(len(boxes), spare=len(boxes) * len(self.scales) + 1)
        return await gather_or_cancel(self._foresee(goal, box) for box in boxes)

    async def _foresee(self, goal: Goal, box: Box) -> Candidate:
        crop = goal.source.region(box)
        try:
            next_box = await self._next_box(goal, crop)
        except (ContextOverflow, ReplyBlocked):
            return Candidate(crop.page, box, None)
        if next_box is None:
            return Candidate(crop.page, box, 0)
        after: list[Candidate] = []
        # Raising here would cancel the other scalings' requests, which are paid for but not yet counted.
        with suppress(OutOfBudget):
            after = await self.probed(Goal(goal.episode, goal.question, crop), self.scalings(next_box, box))
        scores = [candidate.score for candidate in after if candidate.score is not None]
        return Candidate(crop.page, box, fmean(scores) if scores else None, _inside(next_box, box))

    async def _next_box(self, goal: Goal, crop: View) -> Box | None:
        episode, role = goal.episode, self.probe.role
        model = episode.model(role)
        context = await self.probe.context(goal)
        shown = await episode.pages.encode(crop, model.images.for_each_of(len(context) + 1))
        text = episode.render(self.prompt, question=goal.question, boxes=model.boxes, size=shown.size)
        reply = await ask_vlm(
            episode, role, [user(*context, crop, text)], Purpose.PROPOSE, Options(thinking=False)
        )
        episode.record_look(crop, role, Purpose.PROPOSE, goal.question, reply.first)
        if reply.first.cut_off:
            raise ContextOverflow("The proposal was cut off.")
        try:
            boxes = boxes_in(reply.first.text, episode.model(role).boxes)
            box = to_pixels(boxes[-1] if boxes else (), model.boxes, shown, crop.size)
        except ToolError:
            return None
        return box.mapped(Box.of(crop.size), crop.frame)


class Mcmc(CropPolicy):
    """A random walk that keeps the best box seen. `shift` and `resize` are sigmas, as shares of a side."""

    moves: NonNegativeInt = 6
    shift: float = Field(0.15, ge=0)
    resize: float = Field(0.05, ge=0)
    min_side: float = Field(0.05, gt=0, le=1)
    accept_worse: float = Field(0.1, ge=0, le=1)
    good_enough: float = 1.0

    async def search(self, goal: Goal, proposed: Box) -> Sequence[Candidate]:
        # Drawn before anything is awaited, so that concurrent walks do not depend on who is answered first.
        random = Random(goal.episode.random.getrandbits(64))
        tried = await self.probed(goal, [proposed])
        current = tried[0]
        with suppress(OutOfBudget):
            while len(tried) <= self.moves and (tried[-1].score or 0) < self.good_enough:
                [moved] = await self.probed(goal, [self._moved(current.box, goal.source.box, random)])
                tried.append(moved)
                lucky = random.random() < self.accept_worse
                if moved.score is not None and (moved.score >= (current.score or 0) or lucky):
                    current = moved
        return tried

    def _moved(self, box: Box, limit: Box, random: Random) -> Box:
        def span(start: float, side: float, low: float, high: float) -> tuple[float, float]:
            centre = start + side / 2 + random.gauss(0, self.shift * side)
            least = max(2, self.min_side * (high - low))
            side = min(max(side * (1 + random.gauss(0, self.resize)), least), high - low)
            start = min(max(centre - side / 2, low), high - side)
            return start, start + side

        x1, x2 = span(box.x1, box.width, limit.x1, limit.x2)
        y1, y2 = span(box.y1, box.height, limit.y1, limit.y2)
        return _inside(Box(x1, y1, x2, y2), limit)

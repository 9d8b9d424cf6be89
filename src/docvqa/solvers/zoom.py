"""Search for a model that cannot propose a box: it only has to say whether a crop helps."""

from pydantic import Field, PositiveInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import OutOfBudget
from docvqa.core.events import Candidate, Refinement
from docvqa.core.geometry import Box
from docvqa.core.solver import Feature, Use
from docvqa.core.views import View
from docvqa.solvers.contexts import Context, Shown
from docvqa.tools.crop_probes import Goal, Probe

_Node = tuple[View, Candidate]


class ZoomSearch(Context):
    """Best-first descent through overlapping quadrants. The best crop found is what is shown.

    A quadrant's sides are `zoom` times its parent's. A box no longer than `min_side` is not divided,
    and one that also scores `good_enough` ends the search.
    """

    probe: Probe
    max_probes: PositiveInt = 32
    zoom: float = Field(0.6, ge=0.5, lt=1)
    min_side: PositiveInt = 400
    good_enough: float = 0.9

    @property
    def uses(self) -> frozenset[Use]:
        return self.probe.uses | {Feature.CROPS}

    async def show(self, episode: Episode) -> Shown:
        pages = [page for page in episode.views if isinstance(page, View)]
        tried: list[_Node] = []
        if len(pages) == 1 and not self._is_leaf(pages[0].box):
            boxes = [(pages[0], box) for box in self._quadrants(pages[0].box)]
        else:
            # Half of the probes are kept for the descent.
            boxes = [(page, page.box) for page in pages[: max(1, self.max_probes // 2)]]
        waiting: list[_Node] = []
        while len(tried) + len(boxes) <= self.max_probes:
            nodes = await self._probed(episode.for_tool(), boxes)
            tried += nodes
            if any(self._is_leaf(c.box) and (c.score or 0) >= self.good_enough for _, c in nodes):
                break
            waiting += [(page, candidate) for page, candidate in nodes if not self._is_leaf(candidate.box)]
            if not nodes or not waiting:
                break
            waiting.sort(key=_rank)
            page, parent = waiting.pop()
            boxes = [(page, box) for box in self._quadrants(parent.box)]
        if not any(candidate.score is not None for _, candidate in tried):
            return Shown(episode.views[:1], left_out=max(0, len(episode.views) - 1))
        page, best = max(tried, key=_rank)
        candidates = tuple(candidate for _, candidate in tried)
        episode.record(
            Refinement(
                policy="zoom", page=page.page, proposed=page.box, candidates=candidates, chosen=best.box
            )
        )
        return Shown([page.region(best.box)])

    async def _probed(self, episode: Episode, boxes: list[tuple[View, Box]]) -> list[_Node]:
        try:
            episode.ledger.take_looks(len(boxes), spare=1)
        except OutOfBudget:
            return []
        question = episode.question.text
        scores = await gather_or_cancel(
            self.probe.score(Goal(episode, question, page), box) for page, box in boxes
        )
        return [(page, Candidate(page.page, box, s)) for (page, box), s in zip(boxes, scores, strict=True)]

    def _is_leaf(self, box: Box) -> bool:
        return max(box.width, box.height) <= self.min_side

    def _quadrants(self, box: Box) -> list[Box]:
        width, height = max(1, box.width * self.zoom), max(1, box.height * self.zoom)
        corners = [(x, y) for y in (box.y1, box.y2 - height) for x in (box.x1, box.x2 - width)]
        return [Box(*Box(x, y, x + width, y + height).rounded()) for x, y in corners]


def _rank(node: _Node) -> tuple[float, float]:
    """Ranks a box by its score, and then by how small it is. One without a verdict has even odds."""
    _, candidate = node
    return (0.5 if candidate.score is None else candidate.score), -candidate.box.area

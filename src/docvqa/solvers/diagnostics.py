"""Controls that trace a gain to its cause. Each replaces the solver or narrows its episode."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image

from docvqa.core.documents import Pages
from docvqa.core.episode import Episode
from docvqa.core.errors import EpisodeError
from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.questions import Evidence
from docvqa.core.solver import Feature, Solver, roles_in
from docvqa.core.views import Edited, Picture, View
from docvqa.pages.encoding import blackened
from docvqa.solvers.contexts import FirstPages
from docvqa.solvers.direct import Direct

Diagnostic = Literal["none", "text_only", "no_tool", "crop_black", "oracle"]

_EVIDENCE_MARGIN = 1.2


def solver_under(diagnostic: Diagnostic, solver: Solver) -> Solver:
    """Returns the solver that is to run. Raises `ValueError` for a combination that would show nothing."""
    uses = solver.uses
    if diagnostic == "text_only":
        own, roles = getattr(solver, "role", None), roles_in(uses) or ["vlm"]
        role = own if own in roles and own not in ("lm", "vlm") else roles[0]
        return Direct(context=FirstPages(max_pages=0), prompt="direct/text_only", role=role)
    if diagnostic == "no_tool":
        if not (seeing := roles_in(uses, "display") or roles_in(uses, "vision")):
            raise ValueError(
                "diagnostic=no_tool shows the pages whole, and this solver has no model that sees"
            )
        if isinstance(solver, Direct) and not solver.context.uses:
            raise ValueError("diagnostic=no_tool takes away a solver's tools, and this one has none")
        return Direct(context=FirstPages(), role=seeing[0])
    if diagnostic == "crop_black" and Feature.CROPS not in uses:
        raise ValueError("diagnostic=crop_black blacks out a solver's crops, and this one makes none")
    return solver


def episode_under(diagnostic: Diagnostic, episode: Episode, evidence: Sequence[Evidence]) -> Episode:
    if diagnostic == "crop_black":
        return replace(episode, pages=_BlackCrops(episode.pages))
    if diagnostic == "oracle":
        if not (views := _evidence_views(episode.pages.views, evidence)):
            raise EpisodeError(
                "diagnostic=oracle has nothing to hand over, since this question's evidence lies outside its "
                "document. Correct its pages or boxes with data.evidence_file=FILE."
            )
        return replace(episode, views=views, text=episode.text.within(views))
    return episode


@dataclass(frozen=True)
class _BlackCrops:
    """Pages whose crops are black, both for a model and for a model's code."""

    real: Pages

    @property
    def views(self) -> Sequence[View]:
        return self.real.views

    async def pixels(self, picture: Picture) -> Image.Image:
        return await asyncio.to_thread(Image.new, "RGB", picture.size)

    async def encode(self, picture: Picture, limits: ImageLimits) -> EncodedImage:
        # The real crop is made too, since only that tells the size at which it would have been sent.
        image = await self.real.encode(picture, limits)
        if isinstance(picture, View) and picture.is_whole_page:
            return image
        return await asyncio.to_thread(blackened, image)

    async def keep(self, image: Image.Image, origin: View | None) -> Edited:
        return await self.real.keep(image, origin)

    async def as_pdfs(self, pages: Sequence[int]) -> list[bytes]:
        return await self.real.as_pdfs(pages)


def _evidence_views(pages: Sequence[View], evidence: Sequence[Evidence]) -> list[View]:
    """Cuts out each region with a margin. Several on a page also come together, to show how they lie."""
    boxes: defaultdict[int, list[Box]] = defaultdict(list)
    for place in evidence:
        if 0 <= place.page < len(pages):
            boxes[place.page].append(
                place.box.scaled(_EVIDENCE_MARGIN) if place.box else pages[place.page].box
            )
    views = [
        pages[page].region(box)
        for page, regions in sorted(boxes.items())
        for box in (*regions, Box.enclosing(regions))
    ]
    return [
        pages[view.page] if view.is_whole_page else view for view in dict.fromkeys(views) if view.box.area
    ]

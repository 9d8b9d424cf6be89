"""Cropping by a box that the model writes in its own convention."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from docvqa.core.episode import Episode
from docvqa.core.geometry import Box
from docvqa.core.solver import Feature, Use
from docvqa.core.views import Edited, Picture
from docvqa.tools.base import ImageArgument, Tool
from docvqa.tools.boxes import listed_boxes
from docvqa.tools.crop_policies import CropPolicy
from docvqa.tools.crop_probes import Goal
from docvqa.tools.vision import to_pixels


def _unquoted(value: object) -> object:
    """Reads a box that the model wrote as a string, as models often do."""
    boxes = listed_boxes(value) if isinstance(value, str) else []
    return boxes[-1] if boxes else value


BoxArgument = Annotated[
    list[float],
    Field(min_length=4, max_length=4),
    BeforeValidator(_unquoted),
]


class CropImage(Tool):
    """A tool that crops an image to a box. A crop of a crop is cut from the page's own pixels."""

    template = "tools/crop"
    policy: CropPolicy | None = None

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset({Feature.CROPS, *(self.policy.uses if self.policy else ())})

    async def describe(self, name: str, episode: Episode, uses: frozenset[Use]) -> str:
        return episode.render(str(self.template), boxes=episode.model(episode.reasoner).boxes)

    async def run(self, episode: Episode, image: ImageArgument, box: BoxArgument) -> Picture:
        shown = await episode.images_for(episode.reasoner).encode(image)
        inside = to_pixels(box, episode.model(episode.reasoner).boxes, shown, image.size)
        if isinstance(image, Edited):
            pixels = await episode.pages.pixels(image)
            return await episode.pages.keep(pixels.crop(inside.rounded()), None)
        on_page = inside.mapped(Box.of(image.size), image.frame)
        if self.policy is None:
            return image.region(on_page)
        return await self.policy.refine(Goal(episode, episode.question.text, image), on_page)

"""Tools that ask more of a vision model than one look: a box, several images, or a reading to be checked."""

from contextlib import suppress
from typing import Any

from pydantic import Field

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.events import Purpose
from docvqa.core.geometry import Box
from docvqa.core.messages import user
from docvqa.core.models import Role
from docvqa.core.solver import Feature, Use, using
from docvqa.core.views import Picture, View, place_among
from docvqa.tools.base import ImageArgument, Tool
from docvqa.tools.boxes import boxes_in, says_nothing_is_there
from docvqa.tools.disagreements import disagreements
from docvqa.tools.look import LookTool
from docvqa.tools.navigation import place
from docvqa.tools.vision import ask_vlm, to_pixels

_MOST_IMAGES = 8
_LONGEST_TEXT = 1500
_LONGEST_QUOTE = 200


class Locate(Tool):
    template = "tools/locate"
    role: Role = "vlm"

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role, "vision") | {Feature.CROPS}

    async def run(self, episode: Episode, image: ImageArgument, what: str) -> list[dict[str, Any]]:
        if not isinstance(image, View):
            raise ToolError("That image was edited, so it has no place on a page. Give a page or a crop.")
        model = episode.model(self.role)
        shown = await episode.pages.encode(image, model.images.for_each_of(1))
        query = episode.render("vlm/locate", what=what, boxes=model.boxes, size=shown.size)
        episode.ledger.take_looks(1)
        reply = (await ask_vlm(episode, self.role, [user(image, query)], Purpose.LOOK)).first
        boxes, found = boxes_in(reply.text, model.boxes), []
        if not boxes and not reply.cut_off and says_nothing_is_there(reply.text):
            return []
        for numbers in dict.fromkeys(map(tuple, boxes)):
            # One box that is empty or outside the image spoils no other.
            with suppress(ToolError):
                inside = to_pixels(numbers, model.boxes, shown, image.size)
                box = inside.mapped(Box.of(image.size), image.frame).clamped(image.box)
                if box.area and (where := place_among(episode.views, image.page, box)):
                    found.append(place(episode, *where))
        if not found:
            raise ToolError(
                f"The vision model gave no box within the image. It said: {reply.text[:_LONGEST_QUOTE]!r}"
            )
        return found


class LookAtImages(LookTool):
    template = "tools/look_at_images"

    async def run(self, episode: Episode, image: Any, query: str) -> str:
        pictures = list(image) if isinstance(image, list | tuple) else [image]
        if not 1 <= len(pictures) <= _MOST_IMAGES or not all(isinstance(one, Picture) for one in pictures):
            raise ToolError(f"Give a PIL image, such as pages[0], or a list of up to {_MOST_IMAGES}.")
        if len(pictures) == 1:
            return (await self.look(episode, [(pictures[0], query)]))[0]
        episode.ledger.take_looks(len(pictures))
        parts: list[str | Picture] = []
        for number, picture in enumerate(pictures, start=1):
            parts += [episode.render("vlm/image_number", number=number), picture]
        return await self.ask(episode, *parts, query)


class Read(Tool):
    """A tool that has each of `roles` read an image, and compares the readings with the page's text."""

    template = "tools/read"
    roles: tuple[Role, ...] = Field(("vlm",), min_length=1)
    instructions: str | None = "vlm/look"

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset({Feature.TEXT, Feature.CROPS}).union(*(using(role, "vision") for role in self.roles))

    async def run(self, episode: Episode, image: ImageArgument, query: str) -> dict[str, Any]:
        episode.ledger.take_looks(len(self.roles))
        readers = [LookAtImages(role=role, instructions=self.instructions) for role in self.roles]
        replies = await gather_or_cancel(reader.ask(episode, image, query) for reader in readers)
        readings, text, origin = dict(zip(self.roles, replies, strict=True)), "", None
        if isinstance(image, View):
            text, origin = await episode.text.text_in(image)
        return {
            "readings": readings,
            "disagreements": list(disagreements(readings, text, query)),
            "text_from": origin if text else None,
            "text": _shortened(text),
        }


def _shortened(text: str) -> str:
    """Cuts a long text after a line, since a figure that is cut short reads as another, and says so."""
    if len(text) <= _LONGEST_TEXT:
        return text
    end = max(text.rfind("\n", _LONGEST_TEXT // 2, _LONGEST_TEXT), 0) or _LONGEST_TEXT
    return f"{text[:end]}\n[{len(text) - end:,} more characters are left out. A smaller crop shows them.]"

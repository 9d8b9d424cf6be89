"""Tools that show an image to a model: to a vision model with a query, or to the reasoner itself."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import PositiveInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import ContextOverflow, ToolError
from docvqa.core.events import Purpose
from docvqa.core.messages import system, user
from docvqa.core.models import Role
from docvqa.core.repl import Deferred
from docvqa.core.settings import Added
from docvqa.core.solver import Feature, Use, using
from docvqa.core.views import Picture, View
from docvqa.tools.base import ImageArgument, Tool, Variable
from docvqa.tools.crop_policies import CropPolicy
from docvqa.tools.crop_probes import Goal, shown_page
from docvqa.tools.vision import ask_vlm, downscale

_PAGES_SENT_AT_ONCE = 2000


class PageImages(Variable):
    template = "tools/pages"
    uses: ClassVar = frozenset({Feature.CROPS})

    async def value(self, episode: Episode) -> list[Picture]:
        return list(episode.views)

    async def for_repl(self, episode: Episode) -> Any:
        # A subclass may give other pictures.
        if len(episode.views) <= _PAGES_SENT_AT_ONCE or type(self).value is not PageImages.value:
            return await self.value(episode)

        async def fetch(indexes: Sequence[int] | None) -> list[Picture]:
            return list(episode.views) if indexes is None else [episode.views[index] for index in indexes]

        return Deferred(len(episode.views), fetch)


class LookTool(Tool):
    """A tool that asks a vision model about images.

    `instructions` names that model's system prompt. A `policy` refines each unedited crop first.
    """

    instructions: str | None = "vlm/look"
    policy: CropPolicy | None = None
    role: Added[Role] = "vlm"

    @property
    def uses(self) -> frozenset[Use]:
        return using(self.role, "vision").union(self.policy.uses if self.policy else ())

    async def look(self, episode: Episode, requests: Sequence[tuple[Picture, str]]) -> list[str]:
        episode.ledger.take_looks(len(requests))
        return await gather_or_cancel(
            self._ask(episode.for_look(), picture, query) for picture, query in requests
        )

    async def _ask(self, episode: Episode, picture: Picture, query: str) -> str:
        try:
            if self.policy and isinstance(picture, View):
                source = shown_page(episode, picture)
                if 0 < picture.box.area < source.box.area:
                    picture = await self.policy.refine(Goal(episode, query, source), picture.box)
        except (ToolError, ContextOverflow) as error:
            return f"[not answered: {error}]"
        return await self.ask(episode, picture, query)

    async def ask(self, episode: Episode, *parts: Picture | str) -> str:
        """Asks one question. A bad request is answered with the reason, and spares the rest of its batch."""
        opening = [system(episode.render(self.instructions))] if self.instructions else []
        try:
            choice = (await ask_vlm(episode, self.role, [*opening, user(*parts)], Purpose.LOOK)).first
        except (ToolError, ContextOverflow) as error:
            return f"[not answered: {error}]"
        text = choice.text.strip()
        return f"{text} [cut off at the length limit]" if choice.cut_off else text


def page_at(episode: Episode, index: object) -> Picture:
    last = len(episode.views) - 1
    if not isinstance(index, int) or not 0 <= index <= last:
        given = index if isinstance(index, int) else f"a {type(index).__name__}"
        raise ToolError(f"A page is given by its index, from 0 to {last}, and not by {given}.")
    return episode.views[index]


class BatchLook(LookTool):
    template = "tools/batch_look"

    async def run(self, episode: Episode, requests: Any, query: str | None = None) -> list[str] | str:
        if not isinstance(requests, list | tuple):
            if query is None:
                raise ToolError("Give a list of (image, query) pairs, or one image and its query.")
            return (await self.look(episode, [(self.picture(episode, requests), query)]))[0]
        pairs = requests if query is None else [(image, query) for image in requests]
        return await self.look(episode, [self._pair(episode, pair, n) for n, pair in enumerate(pairs)])

    def _pair(self, episode: Episode, request: Any, number: int) -> tuple[Picture, str]:
        match request:
            case [image, str(query)]:
                return self.picture(episode, image), query
        raise ToolError(f"Request {number} is not a pair of an image and a query, in that order.")

    def picture(self, episode: Episode, image: Any) -> Picture:
        if not isinstance(image, Picture):
            raise ToolError(f"Expected a PIL image, such as pages[0], not {type(image).__name__}.")
        return image


class BatchLookAtPages(BatchLook):
    template = "tools/batch_look_at_pages"

    def picture(self, episode: Episode, image: Any) -> Picture:
        return page_at(episode, image)


class LookAtImage(LookTool):
    template = "tools/look"

    async def run(self, episode: Episode, image: ImageArgument, query: str) -> str:
        return (await self.look(episode, [(image, query)]))[0]


class LookAtPage(LookTool):
    template = "tools/look_at_page"

    async def run(self, episode: Episode, page_index: int, query: str) -> str:
        return (await self.look(episode, [(page_at(episode, page_index), query)]))[0]


class LookAtPages(LookTool):
    template = "tools/look_at_pages"

    async def run(self, episode: Episode, page_indices: list[int], query: str) -> list[str]:
        return await self.look(episode, [(page_at(episode, index), query) for index in page_indices])


async def show_reasoner(episode: Episode, picture: Picture, purpose: str, caption: str = "") -> None:
    """Pays for and records a look by the reasoner, whose picture goes into this step's observation."""
    # A picture that cannot be sent must fail here, in the tool, and not in every later request.
    image = await episode.pages.encode(picture, episode.model(episode.reasoner).images)
    episode.ledger.for_tool().take_looks(1)
    episode.record_look(picture, episode.reasoner, purpose, caption, sent=image.content_size)


class Display(Tool):
    template = "tools/display"
    uses: ClassVar = frozenset({Feature.DISPLAY})
    max_pixels: PositiveInt = 8_000_000

    async def run(self, episode: Episode, image: ImageArgument) -> None:
        await show_reasoner(episode, await downscale(episode, image, self.max_pixels), Purpose.DISPLAY)

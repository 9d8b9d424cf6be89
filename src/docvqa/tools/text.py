"""The document's extracted text."""

from typing import Any, ClassVar

from pydantic import PositiveInt

from docvqa.core.episode import Episode
from docvqa.core.repl import Deferred
from docvqa.core.solver import Feature
from docvqa.tools.base import Tool, Variable


class PageTexts(Variable):
    template = "tools/page_texts"
    uses: ClassVar = frozenset({Feature.TEXT})

    async def value(self, episode: Episode) -> list[str]:
        return await episode.text.page_texts()

    async def for_repl(self, episode: Episode) -> Any:
        # A subclass may give other texts.
        if type(self).value is not PageTexts.value:
            return await self.value(episode)
        return Deferred(len(episode.views), episode.text.page_texts)


class TextSearch(Tool):
    template = "tools/search"
    uses: ClassVar = frozenset({Feature.TEXT})
    k: PositiveInt = 5

    async def run(self, episode: Episode, query: str, k: PositiveInt | None = None) -> list[dict[str, Any]]:
        hits = await episode.text.search(query, k or self.k)
        return [
            {"page": hit.page, "score": round(hit.score, 2), "text": hit.text, "box": hit.box.rounded()}
            for hit in hits
        ]

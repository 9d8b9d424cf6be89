"""A page's tables as grids."""

from typing import Any, ClassVar

from docvqa.core.episode import Episode
from docvqa.core.solver import Feature
from docvqa.tools.base import Tool
from docvqa.tools.look import page_at
from docvqa.tools.navigation import place


class Tables(Tool):
    template = "tools/table"
    uses: ClassVar = frozenset({Feature.TEXT})

    async def run(self, episode: Episode, page: int) -> list[dict[str, Any]]:
        page_at(episode, page)
        return [
            place(episode, table.page, table.box)
            | {"caption": table.caption, "columns": table.columns, "rows": table.rows}
            for table in await episode.text.tables(page)
        ]

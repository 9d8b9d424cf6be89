"""A page's tables as grids."""

from typing import Any, ClassVar

from docvqa.core.documents import Table
from docvqa.core.episode import Episode
from docvqa.core.events import Read
from docvqa.core.geometry import Box
from docvqa.core.solver import Feature
from docvqa.core.views import source_view
from docvqa.tools.base import Tool
from docvqa.tools.look import page_at
from docvqa.tools.navigation import place, text_from


class Tables(Tool):
    template = "tools/table"
    uses: ClassVar = frozenset({Feature.TEXT})

    async def run(self, episode: Episode, page: int) -> list[dict[str, Any]]:
        page_at(episode, page)
        tables = await episode.text.tables(page)
        for table in tables:
            _record(episode, table)
        return [
            place(episode, table.page, table.box)
            | {"caption": table.caption, "columns": table.columns, "rows": table.rows}
            | await text_from(episode, page)
            for table in tables
        ]


def _record(episode: Episode, table: Table) -> None:
    """Records the table as read, since code may compute an answer from it and print none of its cells."""
    picture = episode.views[table.page]
    if view := source_view(picture):
        box = Box(*table.box.mapped(Box.of(view.size), view.frame).rounded())
        text = "\n".join(" | ".join(row) for row in (table.columns, *table.rows) if row)
        episode.record(Read(page=view.page, page_size=view.page_size, box=box, text=text, is_table=True))

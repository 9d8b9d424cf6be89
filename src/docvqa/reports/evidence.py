"""What an answer rests on: the places that were cited, or else the looks whose replies hold it."""

import re
from typing import Literal

from docvqa.answers.values import without_thousands
from docvqa.core.events import Look, Purpose
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.core.views import source_view
from docvqa.storage import Record


def evidence_of(record: Record) -> tuple[list[Evidence], Literal["cited", "look"]]:
    if record.cited:
        return list(dict.fromkeys(record.cited)), "cited"
    places = [
        Evidence(page=look.page, box=_part(look))
        for look in record.events
        if isinstance(look, Look) and look.purpose == Purpose.LOOK and look.page is not None
        if record.answer and _holds(look.reply, record.answer)
    ]
    return list(dict.fromkeys(places)), "look"


def _part(look: Look) -> Box | None:
    view = source_view(look.picture)
    return None if view and look.box == Box.of(view.page_size) else look.box


def _holds(reply: str, answer: str) -> bool:
    """Whether the reply has the answer as a whole value: 5 is not in 15 or 5.2, but 1200 is in $1,200."""

    def plain(text: str) -> str:
        return " ".join(without_thousands(text).casefold().split())

    reply, answer = plain(reply), plain(answer)
    return answer in reply and bool(
        re.search(rf"(?<![a-z0-9])(?<!\d\.){re.escape(answer)}(?![a-z0-9]|\.\d)", reply)
    )

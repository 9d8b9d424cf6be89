"""What an answer rests on: the places that were cited, or else those where it was read."""

import re
from typing import Literal

from docvqa.answers.values import without_thousands
from docvqa.core.events import Look, Purpose, Read
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.core.views import source_view
from docvqa.scoring.base import is_abstention
from docvqa.storage import Record

Source = Literal["cited", "look", "text", "sheet"]

SOURCES: dict[Source, str] = {
    "cited": "as the solver cited it",
    "look": "not cited: the looks whose replies hold the answer",
    "text": "not cited: the text that was read and holds the answer",
    "sheet": "not cited: the pages of a contact sheet whose reply holds the answer",
}
# Any reply or paragraph may hold these, whatever it is about.
_COMMON = re.compile(
    r"[a-z]|yes|no|not|none|nothing|never|true|false|both|neither|all|any|some|other|same|the|an|and|or|it|is"
    r"|n/a|unclear|no answer"
    r"|not (found|available|applicable|stated|mentioned)"
)
_EXCERPT = 300


def evidence_of(record: Record) -> tuple[list[Evidence], Source]:
    """Returns the places of the first of `SOURCES` that has any."""
    looks = [
        look
        for look in record.events
        if isinstance(look, Look) and look.purpose == Purpose.LOOK and look.was_read
        if holds(look.reply, record.answer)
    ]
    reads = (read for read in record.events if isinstance(read, Read) and holds(read.text, record.answer))
    found: dict[Source, list[Evidence]] = {
        "cited": list(record.cited),
        "look": [Evidence(page=look.page, box=_part(look)) for look in looks if look.page is not None],
        "text": [Evidence(page=read.page, box=read.box) for read in reads],
        "sheet": [Evidence(page=page) for look in looks for page in look.sheet_pages],
    }
    source: Source = next((source for source in SOURCES if found[source]), "look")
    return list(dict.fromkeys(found[source])), source


def _part(look: Look) -> Box | None:
    view = source_view(look.picture)
    return None if view and look.box == Box.of(view.page_size) else look.box


def holds(text: str, answer: str | None) -> bool:
    """Whether the text has the answer as a whole value: 5 is not in 15 or 5.2, but 1200 is in $1,200.

    No text is said to hold an answer that is only a common word, such as "No".
    """
    value = _plain(answer or "")
    if value not in (text := _plain(text)) or is_abstention(value) or _COMMON.fullmatch(value.strip(".!")):
        return False
    return bool(re.search(rf"(?<![a-z0-9])(?<!\d\.){re.escape(value)}(?![a-z0-9]|\.\d)", text))


def excerpt(text: str, answer: str | None) -> str:
    """Cuts a long text, between words, to its first part that holds the answer, or else to its start."""
    length = _EXCERPT + 2 * len(answer or "") if (found := holds(text, answer)) else _EXCERPT
    if len(text) <= length:
        return text

    def part(start: int) -> str:
        words = text[start : start + length]
        words = "… " + words.partition(" ")[2] if start else words
        return (words.rpartition(" ")[0] or words) + " …" if start + length < len(text) else words

    parts = map(part, range(0, len(text) if found else 0, _EXCERPT // 2))
    return next((one for one in parts if holds(one, answer)), part(0))


def _plain(text: str) -> str:
    return " ".join(without_thousands(text).casefold().split())

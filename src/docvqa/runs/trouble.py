"""Counts of what lowers a score without being a wrong answer."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from docvqa.core.events import Call, Event, Look
from docvqa.core.solver import Answer
from docvqa.core.text import pluralise


class Trouble(BaseModel, frozen=True):
    """Replies that a content filter blocked, looks that got no text, and replies that hit the token limit."""

    blocked: int = 0
    empty: int = 0
    cut_off: int = 0

    @classmethod
    def of(cls, events: Sequence[Event], answer: Answer | None) -> "Trouble":
        calls = [event for event in events if isinstance(event, Call)]
        looks = [event for event in events if isinstance(event, Look) and event.purpose == "look"]
        return cls(
            blocked=sum(call.finish_reason == "content_filter" for call in calls),
            empty=sum(not look.reply.strip() for look in looks),
            # A probe is given only the few tokens that its verdict needs.
            cut_off=sum(call.finish_reason == "length" and call.purpose != "probe" for call in calls),
        )

    @classmethod
    def total(cls, parts: Iterable["Trouble"]) -> "Trouble":
        counts = [(part.blocked, part.empty, part.cut_off) for part in parts]
        return cls(**dict(zip(cls.model_fields, map(sum, zip(*counts, strict=True)), strict=False)))

    @property
    def flags(self) -> list[str]:
        counts = (
            (self.blocked, "call", "blocked by a content filter"),
            (self.empty, "look", "with an empty reply"),
            (self.cut_off, "call", "cut off at the token limit"),
        )
        return [f"{pluralise(count, noun)} {what}" for count, noun, what in counts if count]

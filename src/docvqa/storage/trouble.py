"""Counts of what lowers a score without being a wrong answer."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from docvqa.core.events import Call, Event, Look, Purpose, Refinement
from docvqa.core.solver import Answer
from docvqa.util.strings import pluralise


class Trouble(BaseModel, frozen=True):
    """Counts what went wrong in an episode that may still have an answer.

    These are replies that a content filter blocked, looks that got no text, replies that hit the token limit,
    checks and policies' searches that gave no verdict, attempts that were blocked or refused, and pages whose
    text could not be read.
    """

    blocked: int = 0
    empty: int = 0
    cut_off: int = 0
    no_verdict: int = 0
    attempts_lost: int = 0
    unread_pages: int = 0

    @classmethod
    def of(cls, events: Sequence[Event], answer: Answer | None, unread_pages: int = 0) -> "Trouble":
        calls = [event for event in events if isinstance(event, Call)]
        looks = [event for event in events if isinstance(event, Look) and event.purpose == Purpose.LOOK]
        searches = [
            event.candidates for event in events if isinstance(event, Refinement) and event.candidates
        ]
        unrated = sum(all(candidate.score is None for candidate in search) for search in searches)
        return cls(
            blocked=sum(call.finish_reason == "content_filter" for call in calls),
            empty=sum(not look.reply.strip() for look in looks),
            # A probe is given only the few tokens that its verdict needs.
            cut_off=sum(call.finish_reason == "length" and call.purpose != Purpose.PROBE for call in calls),
            no_verdict=unrated + (answer.checks.count(None) if answer else 0),
            attempts_lost=len(answer.lost_attempts) if answer else 0,
            unread_pages=unread_pages,
        )

    @classmethod
    def total(cls, parts: Iterable["Trouble"]) -> "Trouble":
        parts = list(parts)
        return cls(**{name: sum(getattr(part, name) for part in parts) for name in cls.model_fields})

    @property
    def flags(self) -> list[str]:
        counts = (
            (self.blocked, "call", "blocked by a content filter"),
            (self.empty, "look", "with an empty reply"),
            (self.cut_off, "call", "cut off at the token limit"),
            (self.no_verdict, "check", "without a verdict"),
            (self.attempts_lost, "attempt", "blocked or refused"),
            (self.unread_pages, "page", "whose text could not be read"),
        )
        return [f"{pluralise(count, noun)} {what}" for count, noun, what in counts if count]

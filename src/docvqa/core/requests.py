"""Requests as a record stores them: whatever the record already holds is referred to, and not repeated.

Messages are cut into pieces, which are numbered in the order of the events that hold them. The run format
depends on that numbering, so what counts as a piece cannot change.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from docvqa.core.events import Call, Event, Observation, Piece, Prompt, Span, Step
from docvqa.core.messages import ChatMessage, Message
from docvqa.core.models import Role, ToolSchema
from docvqa.core.views import Picture

_PARAGRAPH_BREAK = "\n\n"


class RequestLog:
    """Packs and unpacks the requests of one episode. It must be given each of its events, in order."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._latest: dict[Piece, int] = {}
        self._tools: dict[str, tuple[ToolSchema, ...]] = {}

    def add(self, event: Event) -> None:
        pieces: list[Piece] = []
        if isinstance(event, Prompt):
            self._tools[event.agent] = tuple(event.tools)
        if isinstance(event, Prompt | Observation | Step):
            pieces += _cut([event.message] if isinstance(event, Step) else event.messages)
        elif isinstance(event, Call):
            pieces += self._expanded(event.request)
        self._latest.update(zip(pieces, itertools.count(len(self._pieces))))
        self._pieces += pieces

    def declared_tools(self, agent: str) -> tuple[ToolSchema, ...] | None:
        """Returns the tools of the agent's prompt, or None if it has recorded no prompt."""
        return self._tools.get(agent)

    def pack(self, messages: Sequence[Message]) -> tuple[Piece | Span, ...]:
        packed: list[Piece | Span] = []
        for piece in _cut(messages):
            last = packed[-1] if packed else None
            if isinstance(last, tuple) and self._pieces[last[1] : last[1] + 1] == [piece]:
                packed[-1] = last[0], last[1] + 1
            elif piece is not None and (start := self._latest.get(piece)) is not None:
                packed.append((start, start + 1))
            else:
                packed.append(piece)
        return tuple(packed)

    def unpack(self, call: Call) -> list[Message]:
        messages: list[tuple[Message, list[list[str] | Picture]]] = []
        paragraphs: list[str] = []
        for piece in self._expanded(call.request):
            if isinstance(piece, ChatMessage):
                messages.append((piece, []))
            elif isinstance(piece, str):
                paragraphs.append(piece)
            else:
                paragraphs = []
                messages[-1][1].append(piece or paragraphs)
        return [
            replace(
                message, parts=tuple(_PARAGRAPH_BREAK.join(p) if isinstance(p, list) else p for p in parts)
            )
            for message, parts in messages
        ]

    def _expanded(self, packed: Iterable[Piece | Span]) -> Iterator[Piece]:
        for entry in packed:
            yield from self._pieces[entry[0] : entry[1]] if isinstance(entry, tuple) else [entry]


def sent_images(events: Iterable[Event]) -> dict[tuple[Picture, Role], tuple[str, int]]:
    """Maps a picture and a model to the digest that was first sent, and its share of that request."""
    log, sent = RequestLog(), dict[tuple[Picture, Role], tuple[str, int]]()
    for event in events:
        log.add(event)
        if isinstance(event, Call) and event.images:
            pictures = (picture for message in log.unpack(event) for picture in message.images)
            for picture, digest, share in zip(pictures, event.images, event.image_shares, strict=False):
                sent.setdefault((picture, event.role), (digest, share))
    return sent


def _cut(messages: Iterable[Message]) -> Iterator[Piece]:
    for message in messages:
        yield replace(message, parts=(), tool_calls=tuple(message.tool_calls))
        for part in message.parts:
            yield from (None, *part.split(_PARAGRAPH_BREAK)) if isinstance(part, str) else (part,)

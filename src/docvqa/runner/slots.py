"""Which episode starts next. One that waits for OCR lends its slot to an episode on another document."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import groupby

from docvqa.core.concurrency import idling
from docvqa.runner.resume import EpisodeSpec

Row = list[EpisodeSpec]
"""Episodes of one question that run one after another."""


class EpisodeQueue:
    """Hands out rows of episodes, each with a slot to run in.

    `waiting` counts the episodes that have lent their slot, by document. Each loan calls `on_loan`.
    """

    def __init__(self, rows: Iterable[Row], slots: int, on_loan: Callable[[], None]) -> None:
        groups = groupby(rows, lambda row: row[0].sample.document.id)
        self._groups = deque((document, deque(group)) for document, group in groups)
        self.free, self.on_loan = asyncio.Semaphore(slots), on_loan
        self.waiting: Counter[str] = Counter()

    @asynccontextmanager
    async def take(self, only_ready: bool) -> AsyncIterator[Row]:
        """Holds a slot, and yields the next row or none. Documents that are waited for go last."""
        await self.free.acquire()
        row = self._next(only_ready)
        slot = _Slot(self, row[0].sample.document.id if row else "")
        token = idling.set(slot.lent)
        try:
            yield row
        finally:
            idling.reset(token)
            slot.release()

    def _next(self, only_ready: bool) -> Row:
        ready = (n for n, (document, _) in enumerate(self._groups) if not self.waiting[document])
        if (position := next(ready, None if only_ready or not self._groups else 0)) is None:
            return []
        row = (rows := self._groups[position][1]).popleft()
        if not rows:
            del self._groups[position]
        return row


@dataclass
class _Slot:
    queue: EpisodeQueue
    document: str
    held: bool = True

    def release(self) -> None:
        if self.held:
            self.held = False
            self.queue.free.release()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        # An episode's children may wait side by side, and have one slot between them.
        if not self.held:
            yield
            return
        self.release()
        self.queue.waiting[self.document] += 1
        self.queue.on_loan()
        try:
            yield
        finally:
            self.queue.waiting[self.document] -= 1
        await self.queue.free.acquire()
        self.held = True

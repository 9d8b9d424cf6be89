"""The queue of pages that are to be read.

Single pages that someone waits for come first, then whole documents that someone waits for, then the rest.
Within each kind, documents finish one after another.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from enum import IntEnum

from docvqa.core.errors import PageError
from docvqa.pages import OpenDocument
from docvqa.text.engines import PageText

_numbers = itertools.count()


class UnreadablePage(PageError):
    """The engine fails on this page, which says nothing of the others."""


class Urgency(IntEnum):
    PAGES = 0
    DOCUMENT = 1
    BACKGROUND = 2


@dataclass(eq=False)
class Reading:
    """A document's text so far. `queued` holds the pages that await each stage."""

    document: OpenDocument
    texts: list[PageText | None]
    number: int = field(default_factory=lambda: next(_numbers))

    def __post_init__(self) -> None:
        self.missing = {page for page, text in enumerate(self.texts) if text is None}
        self.queued = set(self.missing), set[int]()


@dataclass(eq=False)
class Order:
    """A request for some pages. It goes on past an unreadable one, and any other error ends it."""

    reading: Reading
    urgency: Urgency
    left: set[int]
    on_page: Callable[[PageError | None], None]
    failures: dict[int, PageError] = field(default_factory=dict)
    finished: asyncio.Future[Exception | None] = field(default_factory=asyncio.Future)

    async def wait(self) -> None:
        if error := await self.finished:
            raise error


Stage = Callable[[OpenDocument, int], Awaitable[PageText | None]]


class PageQueue:
    """Gives a page to the quick stage, and to the slow one if that has no text. Each has its own workers."""

    def __init__(
        self, stages: tuple[Stage, Stage], workers: tuple[int, int], on_progress: Callable[[int, int], None]
    ) -> None:
        self._stages, self._most, self._on_progress = stages, workers, on_progress
        self._workers: tuple[set[asyncio.Task[None]], ...] = (set(), set())
        self._orders: list[Order] = []
        self._read = 0

    @contextmanager
    def order(
        self,
        reading: Reading,
        pages: Iterable[int],
        urgency: Urgency,
        on_page: Callable[[PageError | None], None] = lambda error: None,
    ) -> Iterator[Order]:
        """Has the pages read for as long as the block lasts."""
        order = Order(reading, urgency, reading.missing.intersection(pages), on_page)
        if order.left:
            self._orders.append(order)
            self._orders.sort(key=lambda one: (one.urgency, one.reading.number))
            self._start_workers()
        else:
            order.finished.set_result(None)
        try:
            yield order
        finally:
            self._end(order, None)

    async def aclose(self) -> None:
        workers = [worker for stage in self._workers for worker in stage]
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)

    def _start_workers(self) -> None:
        for stage, workers in enumerate(self._workers):
            while len(workers) < self._most[stage] and (first := self._take(stage)):
                workers.add(asyncio.create_task(self._work(stage, first), context=Context()))

    def _take(self, stage: int) -> tuple[Reading, int] | None:
        for order in self._orders:
            if pages := order.left & order.reading.queued[stage]:
                page = min(pages)
                order.reading.queued[stage].remove(page)
                return order.reading, page
        return None

    async def _work(self, stage: int, job: tuple[Reading, int] | None) -> None:
        try:
            while job:
                reading, page = job
                try:
                    reading.texts[page] = await self._stages[stage](reading.document, page)
                except Exception as error:
                    # It is tried again if it is asked for again.
                    reading.queued[0].add(page)
                    self._settle(reading, page, error)
                else:
                    if reading.texts[page] is None:
                        reading.queued[1].add(page)
                    else:
                        reading.missing.remove(page)
                        self._read += 1
                        self._settle(reading, page, None)
                job = self._take(stage)
                self._start_workers()
        finally:
            self._workers[stage].discard(asyncio.current_task())

    def _settle(self, reading: Reading, page: int, error: Exception | None) -> None:
        for order in [one for one in self._orders if one.reading is reading and page in one.left]:
            order.left.remove(page)
            if isinstance(error, UnreadablePage):
                order.failures[page] = error
            elif error:
                self._end(order, error)
                continue
            order.on_page(order.failures.get(page))
            if not order.left:
                self._end(order, None)
        whole = {order.reading for order in self._orders if order.urgency != Urgency.PAGES}
        self._on_progress(self._read, self._read + sum(len(one.missing) for one in whole))

    def _end(self, order: Order, failure: Exception | None) -> None:
        if order in self._orders:
            self._orders.remove(order)
            if not order.finished.done():
                order.finished.set_result(failure)

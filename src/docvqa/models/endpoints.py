"""The servers that requests go to. All models on one address share its limit and what is known of it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property

from cachetools import LRUCache

REST_SECONDS = 10
WARN_EVERY_SECONDS = 30
REMEMBERED_AFFINITIES = 20_000


class Endpoint:
    def __init__(self, address: str | None, limit: int) -> None:
        self.address = address
        self.has_answered = False
        self.failed_at = -math.inf
        self.load = 0
        self.picks = 0
        self.limit = limit
        self._warned_at = -math.inf

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        """The limit on requests, made at the first one, when every model on this address has had its say."""
        return asyncio.Semaphore(self.limit)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        self.load += 1
        try:
            async with self._slots:
                yield
        finally:
            self.load -= 1

    @property
    def resting(self) -> bool:
        return time.monotonic() - self.failed_at < REST_SECONDS

    def due_a_warning(self) -> bool:
        if time.monotonic() - self._warned_at < WARN_EVERY_SECONDS:
            return False
        self._warned_at = time.monotonic()
        return True


class RateLimit:
    """Spaces the starts of one model's requests evenly, whichever roles make them."""

    def __init__(self) -> None:
        self._interval = 0.0
        self._next_at = -math.inf
        self._queue = asyncio.Lock()

    def restrict(self, rpm: float | None) -> None:
        self._interval = max(self._interval, 60 / rpm if rpm else 0)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Waits for a request's turn. The request counts as started when the block ends."""
        if not self._interval:
            yield
            return
        async with self._queue:
            await asyncio.sleep(self._next_at - time.monotonic())
            yield
            self._next_at = time.monotonic() + self._interval


class Replicas:
    """Spreads requests over endpoints. An affinity stays on one until a request of its own fails there."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = endpoints
        self._homes: LRUCache[str, Endpoint] = LRUCache(REMEMBERED_AFFINITIES)

    def pick(self, affinity: str) -> Endpoint:
        if affinity in self._homes:
            return self._homes[affinity]
        best = min(self._endpoints, key=lambda e: (e.failed_at if e.resting else -math.inf, e.load, e.picks))
        best.picks += 1
        if affinity:
            self._homes[affinity] = best
        return best

    def failed(self, endpoint: Endpoint, affinity: str) -> None:
        endpoint.failed_at = time.monotonic()
        if self._homes.get(affinity) is endpoint:
            del self._homes[affinity]

    @property
    def has_spare(self) -> bool:
        return not all(endpoint.resting for endpoint in self._endpoints)

"""LRU caches in which callers that want the same value at once share the work of making it.

A failure is never remembered. The newest value is kept even if it is over the limit by itself.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


def _lru(limit: float, weigh: Callable[[T], float]) -> LRUCache[Hashable, T]:
    limit = max(limit, 1)
    return LRUCache(limit, lambda value: min(weigh(value), limit))


class LruCache(Generic[T]):
    """A cache for threads."""

    def __init__(self, limit: float, weigh: Callable[[T], float] = lambda _: 1) -> None:
        @cached(_lru(limit, weigh), key=lambda key, make: key, condition=threading.Condition())
        def get(key: Hashable, make: Callable[[], T]) -> T:
            return make()

        self.get: Callable[[Hashable, Callable[[], T]], T] = get
        self.clear = get.cache_clear


class AsyncLruCache(Generic[T]):
    """A cache for one event loop. The work is cancelled only when everyone who waits for it is."""

    def __init__(self, limit: float, weigh: Callable[[T], float] = lambda _: 1) -> None:
        self._values = _lru(limit, weigh)
        self._tasks: dict[Hashable, asyncio.Future[T]] = {}
        self._waiting: Counter[Hashable] = Counter()
        self.clear = self._values.clear

    async def get(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        if key in self._values:
            return self._values[key]
        if key not in self._tasks:
            self._tasks[key] = asyncio.ensure_future(make())
        self._waiting[key] += 1
        try:
            value = await asyncio.shield(self._tasks[key])
            return self._values.setdefault(key, value)
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key]
                self._tasks.pop(key).cancel()

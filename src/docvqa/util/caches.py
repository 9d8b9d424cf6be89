"""Caches with a size limit, in which callers that want the same thing at once share the work.

A failure is never remembered. The newest value is kept even if it is over the limit by itself.
"""

import asyncio
import threading
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class _Lru(Generic[T]):
    def __init__(self, limit: float, weigh: Callable[[T], float] = lambda _: 1) -> None:
        self._limit, self._weigh = limit, weigh
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._weight = 0.0
        self._lock = threading.Lock()

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
            self._weight = 0

    def _recall(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def _remember(self, key: Hashable, value: T) -> T:
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._weight += self._weigh(value)
            while self._weight > self._limit and len(self._values) > 1:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])
        return value


class _KeyLock:
    def __init__(self) -> None:
        self.lock = threading.Lock()


class LruCache(_Lru[T]):
    """For threads."""

    def __init__(self, limit: float, weigh: Callable[[T], float] = lambda _: 1) -> None:
        super().__init__(limit, weigh)
        self._keys: WeakValueDictionary[Hashable, _KeyLock] = WeakValueDictionary()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            held = self._keys.setdefault(key, _KeyLock())
        with held.lock:
            value = self._recall(key)
            return self._remember(key, make()) if value is None else value


class AsyncLruCache(_Lru[T]):
    """For one event loop. The work is cancelled only when everyone who waits for it is."""

    def __init__(self, limit: float, weigh: Callable[[T], float] = lambda _: 1) -> None:
        super().__init__(limit, weigh)
        self._tasks: dict[Hashable, asyncio.Future[T]] = {}
        self._waiting: Counter[Hashable] = Counter()

    async def get(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        if (value := self._recall(key)) is not None:
            return value
        if key not in self._tasks:
            self._tasks[key] = asyncio.ensure_future(make())
        self._waiting[key] += 1
        try:
            return self._remember(key, await asyncio.shield(self._tasks[key]))
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key]
                self._tasks.pop(key).cancel()

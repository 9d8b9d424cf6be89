"""Running jobs side by side."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Branch(NamedTuple):
    """One job of a `gather_or_cancel`. `fork` is the same for the jobs of one call."""

    fork: object
    position: int


branches: ContextVar[tuple[Branch, ...]] = ContextVar("branches", default=())
"""The jobs that the current task is part of, the outermost first."""


cpu_account: ContextVar[list[float] | None] = ContextVar("cpu_account", default=None)
"""Collects the CPU seconds that other threads and processes spend for the current task."""


idling: ContextVar[Callable[[], AbstractAsyncContextManager[None]]] = ContextVar(
    "idling", default=nullcontext
)
"""Entered by an episode for a long wait, in which the scheduler may run another in its place."""


def charge_cpu(seconds: float) -> None:
    if (account := cpu_account.get()) is not None:
        account.append(seconds)


def charged(job: Callable[[], T]) -> Callable[[], T]:
    """The job, for another thread, with its CPU time going to the current task's account."""

    def timed() -> T:
        start = time.thread_time()
        try:
            return job()
        finally:
            charge_cpu(time.thread_time() - start)

    return job if cpu_account.get() is None else partial(copy_context().run, timed)


async def gather_or_cancel(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first failure cancels the rest, so no request outlives its caller."""
    tasks, fork = [], object()
    for position, job in enumerate(jobs):
        # A task starts with a copy of the context.
        token = branches.set((*branches.get(), Branch(fork, position)))
        tasks.append(asyncio.ensure_future(job))
        branches.reset(token)
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


class SharedState:
    """Values that are computed once. Each caller computes in its own task, so a failure is only its own."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(self, key: Hashable, compute: Callable[[], Awaitable[Any]]) -> Any:
        async with self._locks[key]:
            if key not in self._values:
                self._values[key] = await compute()
            return self._values[key]

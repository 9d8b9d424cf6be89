"""A queue of work on pages in which a slow page or file cannot hold up the others."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_SLOW_SECONDS = 2
# A worker keeps few files open, so a turn of one job would have it parse a file again for nearly each.
_JOBS_A_TURN = 16


class _Task(NamedTuple):
    file: str
    page: int
    job: Callable[[], Any]
    future: Future[Any]


class FairQueue:
    """A pool of threads in which files take turns.

    A page has one job running at a time, and a file leaves one thread to the others. That spare thread works
    only while all the others are slow, since a further worker process takes much memory.
    """

    def __init__(self, threads: int) -> None:
        self._threads, self._executor = threads, ThreadPoolExecutor(threads, "pages-pdf")
        self._waiting: dict[str, deque[_Task]] = {}
        self._running: list[_Task] = []
        self._started = 0
        self._lock = threading.Lock()
        self._cores, self._last_start = threading.Semaphore(threads - 1), 0.0

    def submit(self, file: str, page: int, job: Callable[[], T]) -> Future[T]:
        task = _Task(file, page, job, Future())
        with self._lock:
            self._waiting.setdefault(file, deque()).append(task)
            self._start_some()
        return task.future

    def close(self) -> None:
        with self._lock:
            for tasks in self._waiting.values():
                for task in tasks:
                    task.future.cancel()
            self._waiting.clear()
            self._executor.shutdown(wait=False)

    def _start_some(self) -> None:
        while len(self._running) < self._threads and (task := self._next()):
            tasks = self._waiting[task.file]
            tasks.remove(task)
            self._started += 1
            if not tasks:
                del self._waiting[task.file]
            elif self._started % _JOBS_A_TURN == 0:
                self._waiting[task.file] = self._waiting.pop(task.file)
            if task.future.set_running_or_notify_cancel():
                self._executor.submit(self._run, task)
                self._running.append(task)

    def _next(self) -> _Task | None:
        for file, tasks in self._waiting.items():
            busy = [task.page for task in self._running if task.file == file]
            if len(busy) < self._threads - 1 and (
                task := next((t for t in tasks if t.page not in busy), None)
            ):
                return task
        return None

    def _run(self, task: _Task) -> None:
        has_core = self._wait_for_core()
        try:
            task.future.set_result(task.job())
        except Exception as error:
            task.future.set_exception(error)
        finally:
            if has_core:
                self._cores.release()
            with self._lock:
                self._running.remove(task)
                self._start_some()

    def _wait_for_core(self) -> bool:
        """Gives up only when no job has started for a while: a newer job may take a core that comes free."""
        while not self._cores.acquire(timeout=max(0, self._last_start + _SLOW_SECONDS - time.monotonic())):
            if time.monotonic() >= self._last_start + _SLOW_SECONDS:
                return False
        self._last_start = time.monotonic()
        return True

"""The processes that read PDFs, so that a page that hangs or crashes PDFium costs only its own questions."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import TypeVar, cast

import psutil

from docvqa.core.concurrency import charge_cpu
from docvqa.core.errors import PageError, SetupError
from docvqa.pages.files import require_unchanged
from docvqa.pages.pdf.job import WATCH_SECONDS, PdfJob, PdfTarget
from docvqa.pages.pdf.pdfium import OPEN_PAGES

T = TypeVar("T")


class _OverLimit(Exception):
    pass


class PdfWorker:
    def __init__(self) -> None:
        self.recent: deque[PdfTarget] = deque(maxlen=OPEN_PAGES)
        self._ready = False
        self._connection, theirs = Pipe()
        path = os.pathsep.join(str(Path(p).absolute()) for p in sys.path)
        with theirs:
            # In a session of its own, Ctrl-C reaches only the host, which decides what to finish.
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "docvqa.pages.pdf.worker", str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        self._process = psutil.Process(self._child.pid)

    @property
    def megabytes(self) -> float:
        return float(self._process.memory_info().rss / 1e6)

    def run(self, job: PdfJob, seconds: float, megabytes: float) -> object:
        """Runs a job within the limits. Memory is only watched: under a cap, PDFium silently drops images."""
        if not self._ready:
            self._await_start()
        if job.place not in self.recent:
            self.recent.append(job.place)
        start = self._cpu_seconds()
        self._connection.send(job)
        while not self._connection.poll(WATCH_SECONDS):
            if self._cpu_seconds() > start + seconds:
                raise _OverLimit(f"it takes over {seconds:g} s of CPU time. Raise pages.pdf_timeout")
            if self.megabytes > megabytes:
                raise _OverLimit(f"it takes over {megabytes:g} MB of memory. Raise pages.pdf_memory_mb")
        result, spent = self._connection.recv()
        charge_cpu(spent)
        return result

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()

    def _await_start(self) -> None:
        try:
            self._connection.recv()
        except EOFError:
            if self._child.wait() > 0:
                raise SetupError("A PDF worker did not start. Its error is printed above.") from None
            raise
        self._ready = True

    def _cpu_seconds(self) -> float:
        return float(sum(self._process.cpu_times()[:2]))


class PdfPool:
    """Up to `size` workers, each started when all the others are busy. `run` blocks, and is thread-safe.

    The last of them is a spare, and one ends when they are no longer all in use.
    """

    def __init__(self, size: int, seconds: float, megabytes: float) -> None:
        self._size, self._seconds, self._megabytes = size, seconds, megabytes
        self._slots, self._lock = threading.Semaphore(size), threading.Lock()
        self._idle: list[PdfWorker] = []
        self._busy: set[PdfWorker] = set()
        self._failures: dict[tuple[PdfTarget, object], str] = {}
        self._closed = False

    def run(self, place: PdfTarget, function: Callable[..., T], *arguments: object) -> T:
        """Runs a function in a worker. One that has failed on a page is not tried on that page again."""
        job = PdfJob(place._replace(path=place.path.absolute()), function, arguments)
        operation = place, function
        require_unchanged(place.path, place.digest)
        with self._slots:
            # A worker may have died of something else, so a page is blamed only for a second death.
            for fresh in (False, True):
                if operation in self._failures:
                    break
                try:
                    result = self._attempt(job, fresh)
                except _OverLimit as limit:
                    self._failures[operation] = f"{limit}, or replace the page with an image of it"
                except (EOFError, ConnectionError, psutil.NoSuchProcess):
                    require_unchanged(place.path, place.digest)
                else:
                    if isinstance(result, Exception):
                        raise result
                    return cast(T, result)
        crash = "it crashes PDFium, or needs more memory than there is. Replace the page with an image of it"
        cause = "the run is ending" if self._closed else self._failures.setdefault(operation, crash)
        raise PageError(f"Cannot read {place}: {cause}.")

    def start_worker(self) -> PdfWorker:
        return PdfWorker()

    def take_idle_workers(self) -> list[PdfWorker]:
        """Removes the idle workers from the pool. The caller must close them."""
        with self._lock:
            idle, self._idle = self._idle, []
        return idle

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
        for worker in self.take_idle_workers():
            worker.close()

    def _attempt(self, job: PdfJob, fresh: bool) -> object:
        worker, reusable = self._take(job.place, fresh), False
        try:
            result = worker.run(job, self._seconds, self._megabytes)
            # PDFium reads a file as it needs it, so a worker that met a changed one may hold parts of both.
            require_unchanged(job.place.path, job.place.digest)
            # What a worker has cached must not count against a later page.
            with suppress(psutil.NoSuchProcess):
                reusable = worker.megabytes < self._megabytes / 4
            return result
        finally:
            with self._lock:
                self._busy.remove(worker)
                if reusable and not self._closed:
                    self._idle.insert(0, worker)
                else:
                    worker.close()
                if len(self._idle) > 1 and len(self._idle) + len(self._busy) >= self._size:
                    self._idle.pop().close()

    def _take(self, place: PdfTarget, fresh: bool) -> PdfWorker:
        def familiarity(worker: PdfWorker) -> tuple[bool, bool]:
            return place in worker.recent, any(seen.digest == place.digest for seen in worker.recent)

        with self._lock:
            if self._closed:
                raise PageError(f"Cannot read {place}: the run is ending.")
            if fresh and self._idle:
                self._idle.pop().close()
            if self._idle and not fresh:
                worker = max(self._idle, key=familiarity)
                self._idle.remove(worker)
            else:
                worker = self.start_worker()
            self._busy.add(worker)
            return worker

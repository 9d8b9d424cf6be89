"""Keeps episodes in flight, saves each as it ends, and stops the run when going on would be a waste."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import Literal

from docvqa.core.documents import SourceFile
from docvqa.core.errors import (
    CostLimitReached,
    EndpointDown,
    EpisodeError,
    NeverFitted,
    PageError,
    SetupError,
)
from docvqa.core.events import Call, Event
from docvqa.core.questions import Sample
from docvqa.runner.early_warning import EarlyWarning
from docvqa.runner.episode import EpisodeRunner, Services
from docvqa.runner.resume import EpisodeSpec
from docvqa.runner.slots import EpisodeQueue, Row
from docvqa.storage import Record, Result
from docvqa.storage.early_stop import by_question, is_settled
from docvqa.storage.writer import RunWriter
from docvqa.util.exhaustion import describe_os_error, most_episodes
from docvqa.util.groups import group_by

log = logging.getLogger(__name__)

# An outage has already been retried for minutes, so few are needed. Other errors are quick and may
# belong to one document.
_OUTAGES_IN_A_ROW = 3
_ERRORS_IN_A_ROW = 32
# An episode that waits for OCR keeps its REPL, so only so many may, for each slot.
_OPEN_FOR_EACH_SLOT = 4


@dataclass(frozen=True)
class StopReason:
    """Why a run ended early. After a `fault` the episodes in flight are errors; else they are yet to run."""

    cause: Literal["signal", "cost", "fault", "setup"]
    message: str


class RunHooks:
    """Is told of a run's progress, on the event loop."""

    def begin(self, done: Sequence[Result], pending: int) -> None: ...

    def opened(self, files: Sequence[SourceFile]) -> None:
        """An episode has opened its document, which has these files if it has several."""

    def event(self, spec: EpisodeSpec, event: Event) -> None: ...

    def skipped(self, episodes: int) -> None:
        """So many of those to do will not be run, because a vote is settled."""

    def pages_read(self, done: int, total: int) -> None:
        """Of the pages whose text is being produced. `total` grows as documents are opened."""

    def finished(self, result: Result) -> None: ...


@dataclass
class Scheduler:
    services: Services
    writer: RunWriter
    hooks: RunHooks
    tracers: Sequence[RunHooks] = ()
    stopped: StopReason | None = None

    def __post_init__(self) -> None:
        self._grader = self.writer.run.grader()
        self._outages = self._errors = 0
        self._warning = EarlyWarning()
        self._final: dict[str, list[Result]] = {}
        self._workers: set[asyncio.Task[None]] = set()

    async def run(self, pending: Sequence[EpisodeSpec], done: Sequence[Result], concurrency: int) -> None:
        self._final = by_question(done)
        early_stop = self.writer.run.manifest.early_stop
        rows = group_by(pending, lambda spec: spec.sample.item.id if early_stop else spec.key).values()
        self._concurrency = concurrency
        self._queue = EpisodeQueue(rows, concurrency, self._use_lent_slot)
        self.services.text.on_progress = self.hooks.pages_read
        self._workers = {asyncio.create_task(self._work()) for _ in range(min(concurrency, len(pending)))}
        failures = []
        try:
            while self._workers:
                ended, _ = await asyncio.wait(self._workers, return_when=asyncio.FIRST_COMPLETED)
                self._workers -= ended
                failures += [worker for worker in ended if not worker.cancelled() and worker.exception()]
        finally:
            for task in self._workers:
                task.cancel()
            await asyncio.gather(*self._workers, return_exceptions=True)
        for worker in failures:
            worker.result()

    def _use_lent_slot(self) -> None:
        most = min(_OPEN_FOR_EACH_SLOT * self._concurrency, most_episodes(with_repl=True))
        if not self.stopped and sum(not worker.done() for worker in self._workers) < most:
            # In a fresh context, since this is called from inside an episode.
            self._workers.add(asyncio.create_task(self._work(spare=True), context=Context()))

    def stop(self, stop: StopReason) -> None:
        if self.stopped is None or self.stopped.cause == "cost":
            self.stopped = stop
            for worker in self._workers:
                worker.cancel()

    def _unsettled(self, row: Row) -> Iterator[EpisodeSpec]:
        """The row, less what is left of it once its vote is settled."""
        for position, spec in enumerate(row):
            if self.stopped:
                return
            if is_settled(self._final.get(spec.sample.item.id, ()), self.writer.run.manifest):
                self.hooks.skipped(len(row) - position)
                return
            yield spec

    async def _work(self, spare: bool = False) -> None:
        """A spare worker runs in a lent slot, and only for as long as one is lent."""
        while not self.stopped and (not spare or self._queue.waiting.total()):
            async with self._queue.take(only_ready=spare) as row:
                if not row:
                    return
                for spec in self._unsettled(row):
                    await self._run_spec(spec)

    async def _run_spec(self, spec: EpisodeSpec) -> None:
        salt = self.writer.run.manifest.cache_salts.get(spec.sample.item.id)
        runner = EpisodeRunner(self.services, *spec, partial(self._on_event, spec), salt, self.hooks.opened)
        try:
            await self._run_episode(runner)
        except CostLimitReached as error:
            # The other episodes end at their next call, unless they already have their answer.
            self.stopped = self.stopped or StopReason("cost", str(error))
        except SetupError as error:
            self.stop(StopReason("setup", str(error)))
        except OSError as error:
            self.stop(StopReason("setup", describe_os_error(error)))
        except Exception:
            log.exception("%s, trial %d, hit a bug while it was being saved:", *spec.key)

    async def _run_episode(self, runner: EpisodeRunner) -> None:
        try:
            await runner.run()
        except SetupError as error:
            # It says nothing of this question, so the episode is yet to run and is not scored.
            record = runner.record(str(error))
            if record.usage or not isinstance(error, CostLimitReached):
                self.writer.save_aside(record)
            raise
        except asyncio.CancelledError:
            if not runner.ended:
                self._save_interrupted(runner)
            raise
        finally:
            # On the loop, so that nothing can come between an episode's end and its record.
            if runner.ended:
                self._save(runner.sample, runner.record())
        self._circuit_breaker(runner.problem)

    def _save_interrupted(self, runner: EpisodeRunner) -> None:
        stop = self.stopped or StopReason("signal", "The run was cancelled.")
        record = runner.record(f"Stopped in mid-episode. {stop.message}")
        if stop.cause == "fault":
            self._save(runner.sample, record)
        elif record.usage:
            self.writer.save_aside(record)

    def _save(self, sample: Sample, record: Record) -> None:
        self.writer.keep_prompts(self.services.prompts.used)
        result = self._grader.result(sample.item, self.writer.save(record).outcome())
        if self.writer.run.manifest.early_stop and record.final:
            self._final.setdefault(record.question_id, []).append(result)
        for hooks in (*self.tracers, self.hooks):
            hooks.finished(result)
        self._warning.add(record)

    def _circuit_breaker(self, problem: Exception | None) -> None:
        if not isinstance(problem, EpisodeError):
            self._outages = self._errors = 0
        elif not isinstance(problem, PageError | NeverFitted):
            self._errors += 1
            self._outages += isinstance(problem, EndpointDown)
            if self._outages >= _OUTAGES_IN_A_ROW or self._errors >= _ERRORS_IN_A_ROW:
                self.stop(StopReason("fault", f"{self._errors} episodes in a row ended in errors. {problem}"))

    def _on_event(self, spec: EpisodeSpec, event: Event) -> None:
        for hooks in (*self.tracers, self.hooks):
            hooks.event(spec, event)
        if isinstance(event, Call):
            self.writer.note_served(event.role, event.model)

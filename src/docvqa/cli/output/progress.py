"""A live bar on a terminal, and a plain line per episode anywhere else."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from docvqa.cli.output import console, dollars, one_line, percent, printable, tokens
from docvqa.core.events import Call, Event
from docvqa.core.models import Usage, total_of
from docvqa.runner.resume import EpisodeSpec
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Result
from docvqa.storage.writer import RedactingFormatter
from docvqa.util.strings import pluralise

log = logging.getLogger(__name__)


_SECONDS_BETWEEN_LINES = 15


class _Progress(RunHooks):
    def __init__(self, run_id: str, bar: Progress) -> None:
        self._run_id, self._bar = run_id, bar
        self._task = bar.add_task(one_line(run_id, 40), total=None, status="loading")
        self._done = self._total = self._errors = self._scored = 0
        self._points = 0.0
        self._usage = Usage()
        self._pages = bar.add_task("pages read", total=None, status="", visible=False)
        self._first_page = self._last_line = 0.0

    def begin(self, done: Sequence[Result], pending: int) -> None:
        self._total = len(done) + pending
        for result in done:
            self._count(result)
        self._usage += total_of(result.outcome.paid for result in done)
        log.info("%s: %s to run, %d already done.", self._run_id, pluralise(pending, "episode"), len(done))
        self._bar.reset(self._task, total=self._total, completed=self._done, status=self._status())

    def event(self, spec: EpisodeSpec, event: Event) -> None:
        if isinstance(event, Call):
            self._usage += event.spent
            self._bar.update(self._task, status=self._status())

    def skipped(self, episodes: int) -> None:
        self._total -= episodes
        self._bar.update(self._task, total=self._total)

    def pages_read(self, done: int, total: int) -> None:
        self._bar.update(self._pages, completed=done, total=total, visible=done < total)
        now = time.monotonic()
        if not self._first_page:
            self._first_page = self._last_line = now
        if 0 < done < total and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            minutes = (now - self._first_page) / done * (total - done) / 60
            log.info("Text: %d of %d pages read, about %d min left.", done, total, math.ceil(minutes))

    def finished(self, result: Result) -> None:
        self._count(result)
        outcome = result.outcome
        said = one_line(outcome.error, 300) if outcome.error else repr(one_line(outcome.answer or "", 60))
        log.log(
            logging.INFO if outcome.final else logging.WARNING,
            "[%d/%d] %s trial %d %s: %s | %s",
            *(self._done, self._total, result.item.id, outcome.trial, outcome.status, said, self._status()),
        )
        self._bar.update(self._task, completed=self._done, status=self._status())

    def _count(self, result: Result) -> None:
        self._done += 1
        self._errors += not result.outcome.final
        if result.score is not None:
            self._scored += 1
            self._points += result.score

    def _status(self) -> str:
        parts = [f"score {percent(self._points / self._scored)}"] if self._scored else []
        parts += [pluralise(self._errors, "error"), f"{tokens(self._usage.tokens)} tokens"]
        return ", ".join(parts + ([dollars(self._usage.cost)] if self._usage.cost else []))


class _ConsoleHandler(logging.Handler):
    def __init__(self, screen: Console, redact: Callable[[str], str]) -> None:
        super().__init__(logging.WARNING if screen.is_terminal else logging.INFO)
        self.setFormatter(
            RedactingFormatter(f"{'' if screen.is_terminal else '%(asctime)s '}%(message)s", redact)
        )
        self._screen = screen

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        self._screen.print(printable(self.format(record)), style=style, soft_wrap=True)


@contextmanager
def logging_to_screen(
    screen: Console, redact: Callable[[str], str], level: int | None = None
) -> Iterator[None]:
    """Prints docvqa's log. By default a terminal gets only warnings, since its bar tells the rest."""
    logger, handler = logging.getLogger("docvqa"), _ConsoleHandler(screen, redact)
    handler.setLevel(level or handler.level)
    logger.setLevel(logging.INFO)
    propagated, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated


def progress_bar(screen: Console) -> Progress:
    """Makes a progress bar whose tasks take a `status`. It draws nothing unless `screen` is a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False, style="bold"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        TimeRemainingColumn(),
        console=screen,
        disable=not screen.is_terminal,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=1800,
    )


@contextmanager
def showing_progress(run_id: str, redact: Callable[[str], str]) -> Iterator[RunHooks]:
    screen = console(stderr=True)
    with logging_to_screen(screen, redact), progress_bar(screen) as bar:
        yield _Progress(run_id, bar)

"""The progress of a command that reads pages: a bar on a terminal, and now and then a line anywhere else."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from docvqa.cli.errors import BAD_SETUP, UNFINISHED, Reported, print_error
from docvqa.cli.output import console, printable
from docvqa.cli.output.progress import progress_bar
from docvqa.core.errors import DocvqaError, SetupError
from docvqa.util.strings import pluralise

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_pages(redact: Callable[[str], str]) -> Iterator[Callable[[int, int, int], None]]:
    """Yields a function of the pages read, all pages and the errors. A failure of the block is reported."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    printed = time.monotonic()

    def show(ready: int, pages: int, errors: int) -> None:
        nonlocal printed
        status = pluralise(errors, "error")
        bar.update(task, total=pages, completed=ready, status=status)
        if bar.disable and time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            bar.console.print(f"[{ready}/{pages}] pages, {status}")

    try:
        with progress_bar(console(stderr=True)) as bar:
            task = bar.add_task("pages", total=None, status="loading")
            yield show
    except DocvqaError as error:
        print_error(printable(redact(str(error))))
        raise Reported(BAD_SETUP if isinstance(error, SetupError) else UNFINISHED) from None

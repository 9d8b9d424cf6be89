"""`docvqa ocr`: fills the text cache ahead of a run."""

import signal
import time
from typing import Annotated

from rich.progress import Progress
from typer import Argument, Option

from docvqa.api.ocr import OcrProgress, fill_text_cache
from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import BAD_SETUP, UNFINISHED, Reported, print_error, reporting_failures
from docvqa.cli.output import console, printable
from docvqa.cli.output.progress import progress_bar
from docvqa.config.compose import job_from, quoted
from docvqa.core.errors import DocvqaError, SetupError
from docvqa.runner.blocking import run_blocking
from docvqa.util.strings import pluralise

_SECONDS_BETWEEN_LINES = 10


class _Display:
    """Shows the pages read, as a bar on a terminal and now and then as a plain line anywhere else."""

    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("pages", total=None, status="loading")
        self._printed = time.monotonic()

    def __call__(self, progress: OcrProgress) -> None:
        status = pluralise(len(progress.failures), "error")
        self._bar.update(self._task, total=progress.pages, completed=progress.ready, status=status)
        if self._bar.disable and time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self._bar.console.print(f"[{progress.ready}/{progress.pages}] pages, {status}")


# Typer would turn Ctrl-C into an ordinary exit, which waits for the page that is being read.
@reporting_failures()
def ocr(
    overrides: Annotated[list[str] | None, Argument(help="As for eval: data=NAME ocr=NAME ...")] = None,
    split: Annotated[str | None, Option(help="The same as data.split=SPLIT.")] = None,
    docling_url: Annotated[str | None, Option(help="Use the docling-serve at this address.")] = None,
    config_dir: ConfigDir = None,
) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    options = [f"data.split={quoted(split)}"] if split else []
    if docling_url:
        options += ["ocr=docling-serve", f"ocr.url={quoted(docling_url)}"]
    job = job_from([*options, *(overrides or [])], config_dir)
    redact = job.redactor()
    try:
        with progress_bar(console(stderr=True)) as bar:
            progress = run_blocking(fill_text_cache(job.config, _Display(bar)))
    except DocvqaError as error:
        print_error(printable(redact(str(error))))
        raise Reported(BAD_SETUP if isinstance(error, SetupError) else UNFINISHED) from None
    for failure in progress.failures:
        print_error(printable(redact(failure)))
    pages, documents = pluralise(progress.pages, "page"), pluralise(progress.documents, "document")
    console().print(f"{progress.ready:,} of {pages} in {documents} are in {progress.folder}.", soft_wrap=True)
    console().print(f"{progress.contents} gives each file's folder.", soft_wrap=True)
    if progress.failures:
        raise Reported(UNFINISHED)

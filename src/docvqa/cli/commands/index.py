"""`docvqa index`: reads and indexes a collection ahead of use."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument

from docvqa.api.index import index_collection
from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import UNFINISHED, Reported, print_error, reporting_failures
from docvqa.cli.output import console, dollars, printable, tokens
from docvqa.cli.output.reading import showing_pages
from docvqa.config.compose import job_from
from docvqa.runner.blocking import run_blocking
from docvqa.util.strings import pluralise


# Typer would turn Ctrl-C into an ordinary exit, which waits for the page that is being read.
@reporting_failures()
def index(
    folder: Annotated[Path, Argument(help="A folder or a glob.")],
    overrides: Annotated[list[str] | None, Argument(help="As for eval: ocr=NAME cache_dir=PATH ...")] = None,
    config_dir: ConfigDir = None,
) -> None:
    # A shell turns a glob into its files.
    further = [word for word in overrides or [] if os.path.lexists(word) or "=" not in word]
    job = job_from([word for word in overrides or [] if word not in further], config_dir)
    redact = job.redactor()
    with showing_pages(redact) as show:
        done = run_blocking(
            index_collection(
                job.config,
                [folder, *map(Path, further)],
                lambda progress: show(progress.ready, progress.pages, len(progress.failures)),
            )
        )
    for failure in done.failures:
        print_error(printable(redact(failure)))
    update, size = done.update, f"{pluralise(done.pages, 'page')} of {pluralise(done.files, 'file')}"
    console().print(
        f"The index has {size}, in {done.folder}.\n"
        f"Read {pluralise(update.files, 'new or changed file')}, and forgot {update.removed:,}.",
        soft_wrap=True,
    )
    if usage := done.embedding:
        cost = f", {dollars(usage.cost)}" if usage.cost else ""
        console().print(
            f"Embedding took {pluralise(usage.calls, 'call')}, {tokens(usage.tokens)} tokens{cost}."
        )
    if done.failures:
        raise Reported(UNFINISHED)

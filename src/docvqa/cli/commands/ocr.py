"""`docvqa ocr`: fills the text cache ahead of a run."""

from typing import Annotated

from typer import Argument, Option

from docvqa.api.ocr import fill_text_cache
from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import UNFINISHED, Reported, print_error, reporting_failures
from docvqa.cli.output import console, printable
from docvqa.cli.output.reading import showing_pages
from docvqa.config.compose import job_from, quoted
from docvqa.runner.blocking import run_blocking
from docvqa.util.strings import pluralise


# Typer would turn Ctrl-C into an ordinary exit, which waits for the page that is being read.
@reporting_failures()
def ocr(
    overrides: Annotated[list[str] | None, Argument(help="As for eval: data=NAME ocr=NAME ...")] = None,
    split: Annotated[str | None, Option(help="The same as data.split=SPLIT.")] = None,
    docling_url: Annotated[str | None, Option(help="Use the docling-serve at this address.")] = None,
    config_dir: ConfigDir = None,
) -> None:
    options = [f"data.split={quoted(split)}"] if split else []
    if docling_url:
        options += ["ocr=docling-serve", f"ocr.url={quoted(docling_url)}"]
    job = job_from([*options, *(overrides or [])], config_dir)
    redact = job.redactor()
    with showing_pages(redact) as show:
        progress = run_blocking(
            fill_text_cache(job.config, lambda now: show(now.ready, now.pages, len(now.failures)))
        )
    for failure in progress.failures:
        print_error(printable(redact(failure)))
    pages, documents = pluralise(progress.pages, "page"), pluralise(progress.documents, "document")
    console().print(f"{progress.ready:,} of {pages} in {documents} are in {progress.folder}.", soft_wrap=True)
    console().print(f"{progress.contents} gives each file's folder.", soft_wrap=True)
    if progress.failures:
        raise Reported(UNFINISHED)

"""`docvqa mcp`: the protocol has stdout, so all else goes to stderr."""

import logging
import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.api.serve import serve, serving_job
from docvqa.cli.commands import ConfigDir
from docvqa.cli.output import console, printable
from docvqa.cli.output.progress import logging_to_screen
from docvqa.runner.blocking import run_blocking


def mcp(
    document: Annotated[Path, Argument(help="A PDF, an image, an Office file, or a folder or glob.")],
    overrides: Annotated[list[str] | None, Argument(help="More files, or as for eval: KEY=VALUE ...")] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Serve HTTP on this port of 127.0.0.1. 0 is any free one.")
    ] = None,
    config_dir: ConfigDir = None,
) -> None:
    settings = [word for word in overrides or () if "=" in word and not os.path.lexists(word)]
    files = [document, *(Path(word) for word in overrides or () if word not in settings)]
    job = serving_job(files, port, settings, config_dir)
    screen = console(stderr=True)
    with logging_to_screen(screen, job.redactor(), logging.WARNING):
        run = run_blocking(serve(job))
    if run:
        screen.print(printable(f"To see every look: docvqa view {shlex.quote(str(run))}"), soft_wrap=True)

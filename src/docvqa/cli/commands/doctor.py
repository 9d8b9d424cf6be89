"""`docvqa doctor`: checks what a run would need, and prints a line for each finding."""

import logging
from typing import Annotated

from rich.text import Text
from typer import Argument

from docvqa.api.doctor import Doctor, Finding
from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import UNFINISHED, Reported
from docvqa.cli.output import console, printable
from docvqa.config.compose import job_from
from docvqa.runner.blocking import run_blocking
from docvqa.util.strings import pluralise

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def doctor(
    overrides: Annotated[list[str] | None, Argument(help="Those of the eval to come.")] = None,
    config_dir: ConfigDir = None,
) -> None:
    job = job_from(overrides or [], config_dir)
    screen, redact = console(), job.redactor()
    failures: list[Finding] = []

    def report(finding: Finding) -> None:
        status = (f"{finding.status:<5}", _STYLES[finding.status])
        detail = printable(redact(finding.detail))
        screen.print(Text.assemble(status, (f"{finding.part}: ", "bold"), detail), soft_wrap=True)
        if finding.status == "fail":
            failures.append(finding)

    # Whatever the parts would log is in the findings.
    logging.getLogger("docvqa").addHandler(logging.NullHandler())
    run_blocking(Doctor(job.config, report).examine())
    if failures:
        screen.print(f"{pluralise(len(failures), 'check')} failed.")
        raise Reported(UNFINISHED)
    screen.print("Ready. To check the data too, add dry_run=true to `docvqa eval`.")

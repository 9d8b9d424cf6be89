"""`docvqa score`: scores finished runs again, or a submission file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.api.score import import_submission, regraded, rescore
from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import UNFINISHED, Reported
from docvqa.cli.output import console, percent
from docvqa.cli.output.progress import logging_to_screen
from docvqa.cli.output.summary import print_summary
from docvqa.config.compose import job_from
from docvqa.core.errors import SetupError
from docvqa.reports.summary import summarise
from docvqa.runner.blocking import run_blocking
from docvqa.storage import Run
from docvqa.storage.find import find_runs


def score(
    source: Annotated[str, Argument(metavar="RUN|FILE", help="Runs, or a submission file.")],
    overrides: Annotated[list[str] | None, Argument(help="judge=NAME ...; for a file, data=NAME ...")] = None,
    scorer: Annotated[str | None, Option(help="Another scoring rule.")] = None,
    rule_only: Annotated[bool, Option("--rule-only", help="Drop the run's judge and extractor.")] = False,
    config_dir: ConfigDir = None,
) -> None:
    overrides = overrides or []
    is_file = Path(source).is_file()
    if not is_file and (unused := [one for one in overrides if one.lstrip("+").startswith("data")]):
        raise SetupError(
            f"A run keeps its own questions, so leave out {unused[0]}. For a rule, use --scorer NAME."
        )
    job = job_from(overrides, config_dir)
    redact = job.redactor()
    unjudged = 0
    for run in [import_submission(Path(source), job)] if is_file else find_runs([source]):
        lines = [] if is_file else _earlier_score(run)
        grading = regraded(run.manifest.grading, job, scorer, rule_only)
        with logging_to_screen(console(stderr=True), redact):
            summary = run_blocking(rescore(run, grading, job))
        if summary.unjudged:
            lines.append("To ask again, repeat this command with judge=NAME or extractor=NAME.")
        print_summary(summary, [*lines, f"Saved in {run.path}"], redact)
        unjudged += summary.unjudged
    if unjudged:
        raise Reported(UNFINISHED)


def _earlier_score(run: Run) -> list[str]:
    before = summarise(run, run.results())
    return [f"Before, by {before.scorer}: {percent(before.score)}."]

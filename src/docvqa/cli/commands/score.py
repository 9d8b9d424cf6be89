"""`docvqa score`: scores finished runs again, or anyone's file of predictions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.api.importing import import_predictions
from docvqa.api.score import ScoreOptions, rescore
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
    source: Annotated[str, Argument(metavar="RUN|FILE", help="Runs, or a file of predictions.")],
    overrides: Annotated[list[str] | None, Argument(help="judge=NAME ...; for a file, data=NAME ...")] = None,
    scorer: Annotated[str | None, Option(help="Another scoring rule.")] = None,
    rule_only: Annotated[bool, Option("--rule-only", help="Drop the run's judge and extractor.")] = False,
    name: Annotated[str | None, Option(help="For a file: the name of its row in reports.")] = None,
    answer_column: Annotated[str | None, Option(help="For a file: the column of its answers.")] = None,
    gold: Annotated[Path | None, Option(metavar="FILE", help="New or corrected gold answers.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="People's verdicts on some answers.")] = None,
    config_dir: ConfigDir = None,
) -> None:
    overrides = overrides or []
    is_file = Path(source).is_file()
    if not is_file and (unused := [one for one in overrides if one.lstrip("+").startswith("data")]):
        raise SetupError(
            f"A run keeps its own questions, so leave out {unused[0]}. For a rule, use --scorer NAME."
        )
    if not is_file and (name or answer_column):
        raise SetupError(f"--name and --answer-column are for a file of predictions, and {source} is none.")
    job, options = job_from(overrides, config_dir), ScoreOptions(scorer, rule_only, gold, labels)
    redact = job.redactor()
    if is_file:
        sources = [import_predictions(Path(source), job, name, answer_column)]
    else:
        sources = [(run, _earlier_score(run)) for run in find_runs([source])]
    unjudged = 0
    for run, lines in sources:
        with logging_to_screen(console(stderr=True), redact):
            summary, notes = run_blocking(rescore(run, job, options))
        lines += notes
        if summary.unjudged:
            lines.append("To ask again, repeat this command with judge=NAME or extractor=NAME.")
        print_summary(summary, [*lines, f"Saved in {run.path}"], redact)
        unjudged += summary.unjudged
    if unjudged:
        raise Reported(UNFINISHED)


def _earlier_score(run: Run) -> list[str]:
    before = summarise(run, run.results())
    return [f"Before, by {before.scorer}: {percent(before.score)}."]

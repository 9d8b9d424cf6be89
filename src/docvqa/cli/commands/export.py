"""`docvqa export`: writes the transcripts of runs as a dataset for fine-tuning."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, BadParameter, Option

from docvqa.cli.output import console, printable
from docvqa.core.errors import DocvqaError
from docvqa.runner.blocking import run_blocking
from docvqa.storage.find import find_runs
from docvqa.training.export import ExportOptions, export_runs
from docvqa.training.export_formats import FORMATS
from docvqa.training.transcripts import Source
from docvqa.util.strings import pluralise


def export(
    sources: Annotated[list[str], Argument(metavar="RUN...", help="Runs, or folders of runs.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder.")],
    min_score: Annotated[float | None, Option(min=0, max=1, help="Leave out lower scores.")] = None,
    max_score: Annotated[float | None, Option(min=0, max=1, help="Leave out higher scores.")] = None,
    format: Annotated[
        Literal["chat", "trl", "sharegpt"], Option(help="OpenAI's chat form, TRL's or LLaMA-Factory's.")
    ] = "chat",
    calls: Annotated[
        str, Option(help="Whose calls: any of solver, children and vision, with commas.")
    ] = "solver",
    per_turn: Annotated[bool, Option("--per-turn", help="A transcript for each turn of a chat too.")] = False,
    examples: Annotated[bool, Option(help="Keep the worked examples of the prompt.")] = True,
) -> None:
    names = {name.strip() for name in calls.split(",")}
    chosen = [source for source in get_args(Source) if source in names]
    if len(chosen) < len(names):
        raise BadParameter(f"choose among {', '.join(get_args(Source))}.", param_hint="--calls")
    options = ExportOptions(FORMATS[format], chosen, min_score, max_score, per_turn, examples)
    exported = run_blocking(export_runs(find_runs(sources), output, options))
    message = f"Wrote {pluralise(exported.transcripts, 'transcript')} to {output / options.format.file}."
    console().print(printable(message), soft_wrap=True)
    if exported.gaps:
        raise DocvqaError(printable(f"The export is incomplete. {' '.join(exported.gaps)}"))

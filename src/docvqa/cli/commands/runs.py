"""`docvqa runs`: lists the runs in a folder with their progress and scores."""

from pathlib import Path
from typing import Annotated

from rich import box
from rich.table import Table
from typer import Argument

from docvqa.cli.output import console, dollars, one_line
from docvqa.cli.output.summary import score_text
from docvqa.core.errors import SetupError
from docvqa.reports.summary import summarise
from docvqa.storage import Run
from docvqa.storage.find import RUNS, runs_under


def runs(folder: Annotated[Path, Argument(help="Where the runs are.")] = Path("output/runs")) -> None:
    if not folder.exists() and (RUNS / folder).exists():
        folder = RUNS / folder
    found = runs_under(folder)
    if not found:
        console().print(f"There are no runs under {folder}.")
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("run", "solver", "data"):
        table.add_column(heading, overflow="fold")
    for heading in ("done", "errors", "score", "cost"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("note")
    for run in found:
        name = run.path.name if run.path == folder else str(run.path.relative_to(folder))
        table.add_row(*(one_line(cell, 400) for cell in (name, *_cells(run))))
    console().print(table)


def _cells(run: Run) -> list[str]:
    try:
        summary = summarise(run, run.results())
    except SetupError as error:
        return [""] * 6 + [str(error)]
    notes = [] if summary.complete else ["unfinished"]
    notes += summary.caveats
    return [
        run.manifest.labels.get("solver", ""),
        f"{summary.benchmark}/{summary.split}" + (f" under {summary.protocol}" if summary.protocol else ""),
        f"{summary.final}/{summary.wanted}",
        str(summary.errors),
        score_text(summary),
        dollars(summary.spent.cost),
        "; ".join(notes),
    ]

"""`docvqa submit`: votes across runs and files, and writes a benchmark's submission."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.api.submit import SubmitOptions, vote_and_write
from docvqa.cli.output import console, printable
from docvqa.reports.submission import listed
from docvqa.util.strings import pluralise


def submit(
    sources: Annotated[list[str], Argument(metavar="RUN|FILE...", help="Runs and submission files.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    benchmark: Annotated[str | None, Option(help="The files' benchmark, if not docvqa-2026.")] = None,
    fill: Annotated[str | None, Option(metavar="ANSWER", help="For questions with no answer.")] = None,
    abstain_weight: Annotated[float, Option(min=0, help='What a vote for "Unknown" weighs.')] = 1,
) -> None:
    done = vote_and_write(SubmitOptions(sources, benchmark, fill, abstain_weight), output)
    spread = ", ".join(f"{n:,} with {pluralise(votes, 'vote')}" for votes, n in sorted(done.votes.items()))
    lines = [f"Wrote {pluralise(done.rows, 'row')} to {output}: {spread}."]
    if done.filled:
        lines.append(f"Filled with {fill!r}: {listed(done.filled)}.")
    for line in lines:
        console().print(printable(line), soft_wrap=True)

"""The table that ends a dry run of a sweep, or a dry run with a pilot."""

import posixpath
from collections.abc import Callable, Sequence
from pathlib import Path

from docvqa.api.forecast import Forecast
from docvqa.cli.output import dollars, tokens
from docvqa.cli.output.tables import deliver
from docvqa.reports.cells import ABSENT, Cell, Line, Table, number, text
from docvqa.reports.forecast import Range, total_range
from docvqa.util.files import write_atomic

_WRITTEN: dict[str, Callable[[float], str]] = {
    "calls": lambda calls: f"{calls:,.0f}",
    "tokens": tokens,
    "dollars": dollars,
    "hours": lambda hours: f"{hours:,.1f}" if hours >= 1 else f"{hours:.2g}",
}
_LEGEND = "Likely ranges are in brackets. Hours are for one job at a time. No reply counts as cached."
_NO_PILOT = "For calls, tokens, dollars and hours, run a few questions and name that run with pilot=RUN."


def reserve_row(sweep_dir: Path, number: int, name: str) -> Path:
    """Writes a job's row of the forecast as if it had failed, and returns the file for it to overwrite.

    Rows are files because a launcher may run each job in another process.
    """
    file = sweep_dir / f"forecast-{number:06}.json"
    write_atomic(
        file, Forecast(name=name, episodes=0, notes=["it cannot run, as its error says"]).model_dump_json()
    )
    return file


def print_sweep(sweep_dir: Path) -> None:
    if files := sorted(sweep_dir.glob("forecast-*.json")):
        jobs = [Forecast.model_validate_json(file.read_bytes()) for file in files]
        for file in files:
            file.unlink()
        print_forecast(jobs)


def print_forecast(jobs: Sequence[Forecast]) -> None:
    columns = [name for name in _WRITTEN if any(name in job.amounts for job in jobs)]
    sweep = posixpath.commonpath([posixpath.dirname(job.name) for job in jobs]) if len(jobs) > 1 else ""
    rows = [*jobs, _total(jobs)] if len(jobs) > 1 else jobs
    lines = [_line(job, job.name.removeprefix(f"{sweep}/"), columns) for job in rows]
    notes = []
    if columns:
        notes.append(_LEGEND)
    elif not any(job.notes for job in jobs):
        notes.append(_NO_PILOT)
    print()
    deliver([Table("forecast", "Forecast", lines, notes)], None, None)


def _total(jobs: Sequence[Forecast]) -> Forecast:
    counted = [job for job in jobs if job.episodes or job.notes]
    known = (name for name in _WRITTEN if all(name in job.amounts for job in counted))
    return Forecast(
        name="all",
        episodes=sum(job.episodes for job in jobs),
        pilot_episodes=sum(job.pilot_episodes for job in jobs),
        amounts={name: total_range([job.amounts[name] for job in counted]) for name in known},
    )


def _line(job: Forecast, name: str, columns: Sequence[str]) -> Line:
    cells = {"job": text("job", name), "episodes": number("episodes", job.episodes)}
    if columns:
        cells["piloted"] = number("piloted", job.pilot_episodes)
    amounts = {column: Cell(_words(job.amounts.get(column), _WRITTEN[column])) for column in columns}
    return Line(cells | amounts, job.notes)


def _words(amount: Range | None, written: Callable[[float], str]) -> str:
    if amount is None:
        return ABSENT
    if amount.low is None or amount.high is None or written(amount.low) == written(amount.high):
        return written(amount.value)
    return f"{written(amount.value)} ({written(amount.low)}–{written(amount.high)})"

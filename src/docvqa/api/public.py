"""The Python interface. Each function blocks, and may be called inside a running event loop."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docvqa.api.ask import answer_of, new_run_id, question_job
from docvqa.benchmarks.in_memory import document_files
from docvqa.config.arguments import Data, FilePath, composed_from, evaluation_job
from docvqa.config.schema import Job, RunConfig
from docvqa.reports.misses import miss_in
from docvqa.reports.summary import result_row, summarise
from docvqa.runner.ask import Asked
from docvqa.runner.evaluation import RunReport, run_evaluation
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Result
from docvqa.storage.find import find_runs

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """`rows` and `summary` are those of `results.jsonl` and `summary.json`. Iterating gives the rows.

    Each row also has its `run` and `why_missed`. A sweep has no `score`, and its `summary` is by run.
    """

    path: Path
    score: float | None
    complete: bool
    summary: dict[str, Any] = field(repr=False)
    rows: list[dict[str, Any]] = field(repr=False)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)


def ask(
    document: "FilePath | Image | Sequence[FilePath | Image]",
    question: str,
    *,
    lm: str | None = None,
    vlm: str | None = None,
    solver: str = "rvlm",
    trials: int = 1,
    settings: Mapping[str, object] | None = None,
    config_dir: FilePath | None = None,
) -> Asked:
    """Answer a question about a PDF, an image file, a folder of pages, a Pillow image or a list of those.

    `settings` takes any key of the command line with a Python value, as in `{"lm.temperature": 0.2}`.
    """
    composed = composed_from(lm, vlm, config_dir, settings, solver=solver, trials=trials, run_id=new_run_id())
    files = document_files(document, Path(composed[0]["cache_dir"]))
    job = question_job(*composed, files, question)
    return answer_of(_run(job, RunHooks()), job.config)


def evaluate(
    *,
    data: Data = "docvqa-2026",
    lm: str | None = None,
    vlm: str | None = None,
    solver: str = "rvlm",
    run_id: str | None = None,
    trials: int = 1,
    settings: Mapping[str, object] | None = None,
    config_dir: FilePath | None = None,
    on_row: Callable[[dict[str, Any]], None] | None = None,
) -> Results:
    """Run a solver on a benchmark, or resume `run_id`. `on_row` is told of each episode as it ends.

    `data` may also be a table of your own questions, whose paths are relative to the working folder.
    """
    job = evaluation_job(data, lm, vlm, solver, run_id, trials, settings, config_dir)
    report = _run(job, _Rows(on_row) if on_row else RunHooks())
    if report.unfinished:
        why = f" {report.stop.message}" if report.stop else ""
        how = f"run_id={job.config.run_id!r}" + " and a judge" * report.summary.lacks_judge
        log.warning("%d episodes are left: resume with %s.%s", report.unfinished, how, why)
    return load_run(report.path)


def load_run(run: FilePath) -> Results:
    """A run or a sweep, by its folder, a glob, or its id under `output/runs`. It may be unfinished."""
    found = find_runs([str(run)])
    root = Path(os.path.commonpath([one.path for one in found]))
    rows, summaries = [], {}
    for one in found:
        results, name = one.results(), str(one.path.relative_to(root)) if found[1:] else one.manifest.run_id
        summaries[name] = summary = summarise(one, results)
        for result in results:
            miss = miss_in(one, result)
            rows.append({"run": name, **result_row(result), "why_missed": miss.reason if miss else None})
    if not found[1:]:
        return Results(root, summary.score, summary.complete, summary.model_dump(mode="json"), rows)
    by_run = {name: one.model_dump(mode="json") for name, one in summaries.items()}
    return Results(root, None, all(one.complete for one in summaries.values()), by_run, rows)


def load_config(
    *,
    data: str = "docvqa-2026",
    lm: str | None = None,
    vlm: str | None = None,
    solver: str = "rvlm",
    settings: Mapping[str, object] | None = None,
    config_dir: FilePath | None = None,
) -> RunConfig:
    """The checked config that `evaluate` would run, for a `Runtime`."""
    return Job.of(*composed_from(lm, vlm, config_dir, settings, data=data, solver=solver)).config


def _run(job: Job, hooks: RunHooks) -> RunReport:
    report = run_evaluation(job, hooks)
    report.raise_if_broken_off()
    return report


@dataclass
class _Rows(RunHooks):
    on_row: Callable[[dict[str, Any]], None]

    def finished(self, result: Result) -> None:
        self.on_row(result_row(result))

"""One question about one document, as a run of its own."""

import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from docvqa.config.schema import Job, RunConfig
from docvqa.core.errors import DocvqaError
from docvqa.reports.caveats import as_sentences
from docvqa.runner.ask import Asked, answer_from
from docvqa.runner.blocking import run_blocking
from docvqa.runner.evaluation import RunReport
from docvqa.storage import Run
from docvqa.storage.directory import scorer_of


def new_run_id(command: str = "ask") -> str:
    return f"{command}/{datetime.now():%Y-%m-%d_%H-%M-%S}-{secrets.token_hex(2)}"


def question_job(
    composed: Mapping[str, Any], labels: Mapping[str, str], files: Sequence[Path], question: str
) -> Job:
    """The question goes in after composing, so nothing in it is read as an override."""
    data = {
        "_target_": "docvqa.benchmarks.OneQuestion",
        "question": question,
        "files": [str(path) for path in files],
        "max_pages": composed["data"].get("max_pages"),
    }
    return Job.of({**composed, "data": data}, {**labels, "data": "ask"})


def answer_of(report: RunReport, config: RunConfig) -> Asked:
    run = Run(report.path)
    trials = [run.episodes.read(result.outcome.key) for result in run.results()]
    if all(trial.answer is None for trial in trials):
        cause = trials[0].error if trials else report.stop and report.stop.message
        raise DocvqaError(
            f"There is no answer. {cause} To see the attempt: docvqa view {shlex.quote(str(run.path))}"
        )
    asked = run_blocking(answer_from(trials, config.load_data().samples[0], scorer_of(run), config))
    caveats = tuple(dict.fromkeys([*asked.caveats, *as_sentences(report.summary.caveats)]))
    spent = report.summary.spent
    return replace(asked, tokens=spent.tokens, cost=spent.cost, run=run.path, caveats=caveats)

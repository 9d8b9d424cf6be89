"""Scoring a finished run again: under another rule, judge or protocol, or with other golds or with labels."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from docvqa import scoring
from docvqa.api.importing import add_golds, add_labels
from docvqa.config.schema import Job
from docvqa.core.documents import Document
from docvqa.core.errors import CostLimitReached, SetupError
from docvqa.core.questions import Grading
from docvqa.models import ModelPool
from docvqa.pages import FileDocument
from docvqa.prompts import Prompts
from docvqa.reports.summary import Summary, write_derived
from docvqa.reports.viewer.report import REPORT, closing_report, discard_report
from docvqa.runner.judge import with_reviewers
from docvqa.runner.open_run import open_run
from docvqa.storage import Result, Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreOptions:
    scorer: str | None = None
    rule_only: bool = False
    gold: Path | None = None
    labels: Path | None = None


def _regraded(grading: Grading, job: Job, options: ScoreOptions) -> Grading:
    """The grading that the command asks for. The run's reviewers stay unless it replaces or drops them."""
    protocol = job.config.protocol
    scorer = options.scorer or (job.config.data.scorer if protocol else None)
    if options.rule_only or protocol:
        grading = grading.model_copy(update={"judge": None, "extractor": None})
    if scorer:
        scoring.scorer(scorer)
        grading = grading.model_copy(update={"scorer": scorer})
    grading = with_reviewers(grading, job.config.reviewers, Prompts(job.config.prompt_dir))
    if grading.scorer == "judge" and grading.judge is None:
        raise SetupError("The scorer `judge` needs a model: add judge=NAME, with any lm config.")
    return grading


async def rescore(run: Run, job: Job, options: ScoreOptions) -> tuple[Summary, list[str]]:
    """Returns the new summary, and sentences on what was taken from the files in `options`."""
    grading, protocol = _regraded(run.manifest.grading, job, options), job.config.protocol
    if protocol and protocol.benchmarks and run.manifest.benchmark not in protocol.benchmarks:
        raise SetupError(
            f"{run.path} is a run of {run.manifest.benchmark}, which {protocol.name} is not for."
        )
    async with ModelPool() as pool:
        with open_run(run, job, pool) as opened:
            had_report = (run.path / REPORT).exists()
            discard_report(run)
            notes = add_golds(opened.writer, options.gold) if options.gold else []
            opened.writer.regrade(grading, protocol or run.manifest.protocol)
            notes += add_labels(run, options.labels) if options.labels else []
            try:
                await opened.judge(_document_in(run)).review(set(run.manifest.wanted))
            except CostLimitReached as error:
                log.warning("Stopped early. %s", error)
            finally:
                summary = write_derived(run, run.results())
    if had_report:
        await asyncio.to_thread(closing_report, run)
    return summary, notes


def _document_in(run: Run) -> Callable[[Result], Document]:
    def document(result: Result) -> Document:
        files = run.episodes.read(result.outcome.key).files
        return FileDocument(result.item.doc_id, [Path(file) for file in files])

    return document

"""Scoring without solving: a finished run under another rule or judge, or someone else's submission file."""

import asyncio
import hashlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from docvqa import scoring
from docvqa.config.schema import Job
from docvqa.core.documents import Document
from docvqa.core.errors import CostLimitReached, SetupError
from docvqa.core.questions import Evidence, Grading
from docvqa.models import ModelPool
from docvqa.pages import FileDocument
from docvqa.prompts import Prompts
from docvqa.reports.submission import listed, read_predictions
from docvqa.reports.summary import Summary, write_derived
from docvqa.reports.viewer.report import REPORT, closing_report
from docvqa.runner.judge import with_reviewers
from docvqa.runner.open_run import open_run
from docvqa.runner.resume import check_place
from docvqa.storage import Manifest, Record, Result, Run
from docvqa.storage.locks import Shard, claim, shared_files_lock
from docvqa.storage.writer import RunWriter
from docvqa.util.files import safe_name

log = logging.getLogger(__name__)


def regraded(grading: Grading, job: Job, scorer: str | None, rule_only: bool) -> Grading:
    """The grading that the command asks for. The run's reviewers stay unless it replaces or drops them."""
    if rule_only:
        grading = grading.model_copy(update={"judge": None, "extractor": None})
    if scorer:
        scoring.scorer(scorer)
        grading = grading.model_copy(update={"scorer": scorer})
    grading = with_reviewers(grading, job.config.reviewers, Prompts(job.config.prompt_dir))
    if grading.scorer == "judge" and grading.judge is None:
        raise SetupError("The scorer `judge` needs a model: add judge=NAME, with any lm config.")
    return grading


async def rescore(run: Run, grading: Grading, job: Job) -> Summary:
    async with ModelPool() as pool:
        with open_run(run, job, pool) as opened:
            opened.writer.regrade(grading)
            try:
                await opened.judge(_document_in(run)).review(set(run.manifest.wanted))
            except CostLimitReached as error:
                log.warning("Stopped early. %s", error)
            finally:
                summary = write_derived(run, run.results())
    if (run.path / REPORT).exists():
        await asyncio.to_thread(closing_report, run)
    return summary


def _document_in(run: Run) -> Callable[[Result], Document]:
    def document(result: Result) -> Document:
        files = run.episodes.read(result.outcome.key).files
        return FileDocument(result.item.doc_id, [Path(file) for file in files])

    return document


def import_submission(path: Path, job: Job) -> Run:
    """Stores a submission file as a run of one trial, in which a missing answer has failed."""
    config, now = job.config, datetime.now(UTC)
    grading = config.data.grading
    predictions = {
        prediction.item.id: prediction for prediction in read_predictions(path, grading.submission)
    }
    selection = config.load_data()
    if strangers := sorted(predictions.keys() - set(selection.split_ids)):
        raise SetupError(
            f"{path} answers {listed(strangers)} that {config.data.name}/{config.data.split} does not have. "
            "Choose the data with data=NAME data.split=SPLIT."
        )
    digest = hashlib.sha256(path.read_bytes() + str(config.data.cache_key).encode()).hexdigest()[:16]
    run_id = f"scored/{safe_name(path.stem)}-{digest[:8]}"
    run = Run(config.output_dir / run_id)
    manifest = Manifest(
        run_id=run_id,
        created=now,
        fingerprint=digest,
        setup={"submission": path.name},
        labels={"solver": path.stem, "data": config.data.name},
        benchmark=config.data.name,
        split=config.data.split,
        grading=grading,
        trials=1,
        wanted=tuple(sample.item.id for sample in selection.samples),
        split_ids=selection.split_ids,
    )
    check_place(run, run_id)
    writer = RunWriter(run, job.redactor())
    with claim(run.path, Shard()), shared_files_lock(run.path):
        writer.describe(
            manifest, {s.item.id: s.item for s in selection.samples}, {"imported_from": path.name}
        )
        stored = {outcome.question_id for outcome in run.episodes.outcomes()}
        for sample in selection.samples:
            if sample.item.id in stored:
                continue
            prediction = predictions.get(sample.item.id)
            answer = (prediction and prediction.answer) or None
            files = sample.document.files() if grading.judge_sees_page else ()
            record = Record(
                question_id=sample.item.id,
                trial=1,
                status="answered" if answer else "failed",
                answer=answer,
                error=None if answer else "The file has no answer to this question.",
                cited=(Evidence(page=prediction.page),) if prediction and prediction.page is not None else (),
                started=now,
                files=tuple(str(file.absolute()) for file in files),
            )
            writer.save(record)
    return run

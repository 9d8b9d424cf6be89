"""An evaluation: open a runtime, run the episodes that the run lacks, and write its reports."""

import logging
from collections.abc import Collection
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from docvqa.config.revisions import as_begun
from docvqa.config.schema import Job, RunConfig
from docvqa.core.errors import CostLimitReached, SetupError
from docvqa.reports.summary import Summary, summarise, write_derived
from docvqa.reports.viewer.report import closing_report
from docvqa.runner.blocking import run_blocking, stopping_on_signals, unless_interrupted
from docvqa.runner.judge import JudgeRunner
from docvqa.runner.manifest import run_request
from docvqa.runner.resume import check_place, pending, shard_samples, start
from docvqa.runner.runtime import Runtime
from docvqa.runner.scheduler import RunHooks, Scheduler, StopReason
from docvqa.runner.tracing import traced
from docvqa.storage import Run
from docvqa.storage.early_stop import skipped
from docvqa.storage.locks import claim, shared_files_lock
from docvqa.storage.writer import RunWriter, logging_to
from docvqa.util.exhaustion import check_open_files
from docvqa.util.secrets import Redactor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunReport:
    """`unfinished` counts this shard's episodes that are not final or not judged. The summary is of all."""

    path: Path
    summary: Summary
    stop: StopReason | None
    unfinished: int
    html: Path | None = None

    def raise_if_broken_off(self) -> None:
        if self.stop and self.stop.cause == "setup":
            raise SetupError(self.stop.message)
        if self.stop and self.stop.cause == "signal":
            raise KeyboardInterrupt


def run_evaluation(job: Job, hooks: RunHooks) -> RunReport:
    if job.config.dry_run:
        raise SetupError("dry_run=true works only with `docvqa eval`. Leave it out here.")
    report = run_blocking(_evaluate(as_begun(job), hooks))
    if report.stop or not job.config.report_html:
        return report
    return replace(report, html=closing_report(Run(report.path)))


async def _evaluate(job: Job, hooks: RunHooks) -> RunReport:
    async with Runtime(job.config, images_dir=Run(job.config.run_path).images) as runtime:
        return await evaluate_on(runtime, job, hooks)


async def evaluate_on(runtime: Runtime, job: Job, hooks: RunHooks) -> RunReport:
    """The runtime is open, and keeps its images in the job's run."""
    config, run = job.config, Run(job.config.run_path)
    with ExitStack() as stack:
        judges = runtime.connect_reviewers()
        redact = job.redactor(runtime.pool.secrets())
        writer = open_run(job, runtime, run, redact, stack)
        samples = shard_samples(runtime.samples, config.shard)
        mine = {sample.item.id: sample.document for sample in samples}
        known = {result.outcome.key: result for result in run.results() if result.item.id in mine}
        outcomes = {key: result.outcome for key, result in known.items()}
        missing = pending(samples, config.trials, outcomes, run.set_aside.outcomes())
        done = [
            result
            for result in known.values()
            if result.outcome.final and result.outcome.trial <= config.trials
        ]
        check_open_files(min(len(missing), config.max_concurrency), "sandbox" in config.uses)
        hooks = stack.enter_context(traced(hooks, config, redact))
        hooks.begin(done, len(missing))
        account = writer.open_account(config.max_cost, shared=config.shard.total > 1)
        scheduler = Scheduler(runtime, writer, hooks, account)
        with stopping_on_signals(scheduler.stop):
            await scheduler.run(missing, done, config.max_concurrency)
            report = _close(run, config, mine, scheduler.stopped)
        if report.stop or not (judges and report.summary.unjudged):
            return report
        judging = JudgeRunner(
            writer, runtime, account.metered(judges), lambda result: mine[result.item.id], redact.result
        )
        try:
            stop = await unless_interrupted(judging.review(mine))
        except SetupError as error:
            stop = StopReason("cost" if isinstance(error, CostLimitReached) else "setup", str(error))
        return _close(run, config, mine, stop)


def open_run(
    job: Job, runtime: Runtime, run: Run, redact: Redactor, stack: ExitStack | AsyncExitStack
) -> RunWriter:
    """Starts or resumes the run. `stack` holds its lock and its log."""
    config, request = job.config, run_request(job, runtime, redact)
    check_place(run, config.run_id)
    stack.enter_context(claim(run.path, config.shard))
    stack.enter_context(logging_to(run.path / config.shard.log_name, redact))
    writer = RunWriter(run, redact)
    start(writer, request, runtime.prompts)
    return writer


def _close(run: Run, config: RunConfig, mine: Collection[str], stop: StopReason | None) -> RunReport:
    try:
        with shared_files_lock(run.path):
            results = run.results()
            summary = write_derived(run, results)
    except OSError as error:
        stop = stop or StopReason("setup", f"Cannot write the reports: {error}. The records are safe.")
        results = run.results()
        summary = summarise(run, results)
    if stop:
        log.info("Stopped. %s", stop.message)
    own = [result for result in results if result.item.id in mine]
    done = {result.outcome.key for result in own if result.outcome.final and not result.awaits}
    final = sum(trial <= config.trials for _, trial in done | skipped(own, run.manifest))
    return RunReport(run.path, summary, stop, len(mine) * config.trials - final)

"""An evaluation: open a runtime, run the episodes that the run lacks, and write its reports."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from docvqa.benchmarks import Selection
from docvqa.config.begun import as_begun
from docvqa.config.schema import Job, RunConfig
from docvqa.core.errors import CostLimitReached, SetupError
from docvqa.core.solver import Feature
from docvqa.reports.summary import Summary, summarise, write_derived
from docvqa.reports.viewer.report import closing_report, discard_report
from docvqa.runner.blocking import run_blocking, stopping_on_signals, unless_interrupted
from docvqa.runner.open_run import open_run
from docvqa.runner.resume import pending, shard_samples
from docvqa.runner.runtime import Runtime
from docvqa.runner.scheduler import RunHooks, Scheduler, StopReason
from docvqa.runner.tracing import tracing
from docvqa.runner.up_to_date import finished_summary, mark_derived, sources_of
from docvqa.storage import Run
from docvqa.storage.early_stop import skipped
from docvqa.storage.locks import shared_files_lock
from docvqa.util.exhaustion import check_open_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunReport:
    """How an invocation ended. `unfinished` counts its shard's episodes that are not final or not judged."""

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
    async with Runtime(job.config) as runtime:
        return await evaluate_on(runtime, job, runtime.selection, hooks)


async def evaluate_on(
    runtime: Runtime,
    job: Job,
    selection: Selection,
    hooks: RunHooks,
    prompts: Mapping[str, str] | None = None,
) -> RunReport:
    """Runs the episodes that the job's run lacks. The runtime must have the job's solver and models."""
    config, run = job.config, Run(job.config.run_path)
    with open_run(run, job, runtime.pool) as opened, tracing(config, opened.redact) as tracers:
        services = opened.begin(runtime.services, selection, prompts)
        if summary := finished_summary(run):
            log.info("%s: 0 episodes to run, %d already done.", config.run_id, summary.final)
            return RunReport(run.path, summary, None, 0)
        discard_report(run)
        samples = shard_samples(selection.samples, config.shard)
        mine = {sample.item.id: sample.document for sample in samples}
        known = {result.outcome.key: result for result in run.results() if result.item.id in mine}
        outcomes = {key: result.outcome for key, result in known.items()}
        missing = pending(samples, config.trials, outcomes, run.set_aside.outcomes())
        done = [
            result
            for result in known.values()
            if result.outcome.final and result.outcome.trial <= config.trials
        ]
        check_open_files(min(len(missing), config.max_concurrency), Feature.SANDBOX in config.uses)
        hooks.begin(done, len(missing))
        scheduler = Scheduler(services, opened.writer, hooks, tracers)
        with stopping_on_signals(scheduler.stop):
            await scheduler.run(missing, done, config.max_concurrency)
            report = _close(run, config, mine, scheduler.stopped)
        if report.stop or not (config.reviewers and report.summary.unjudged):
            return report
        judging = opened.judge(lambda result: mine[result.item.id])
        try:
            stop = await unless_interrupted(judging.review(mine))
        except SetupError as error:
            stop = StopReason("cost" if isinstance(error, CostLimitReached) else "setup", str(error))
        return _close(run, config, mine, stop)


def _close(run: Run, config: RunConfig, mine: Collection[str], stop: StopReason | None) -> RunReport:
    try:
        with shared_files_lock(run.path):
            sources = sources_of(run)
            results = run.results()
            summary = write_derived(run, results)
            mark_derived(run, sources)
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

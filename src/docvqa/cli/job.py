"""One job of the Hydra application: a single run, or one point of a sweep."""

import logging
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from docvqa.cli.errors import BAD_SETUP, UNFINISHED, Reported, print_error
from docvqa.cli.output.dry_run import print_dry_run
from docvqa.cli.output.forecast import reserve_row
from docvqa.cli.output.progress import showing_progress
from docvqa.cli.output.summary import print_closing
from docvqa.cli.overrides import job_name, overrides_in, swept_values
from docvqa.cli.sweeps import repeats_another_job
from docvqa.config.compose import chosen, resolved
from docvqa.config.schema import Job
from docvqa.core.errors import DocvqaError
from docvqa.runner.evaluation import RunReport, run_evaluation
from docvqa.runner.resume import is_ours
from docvqa.storage.locks import Shard
from docvqa.storage.writer import logging_to
from docvqa.util.secrets import Redactor

log = logging.getLogger(__name__)


def run_job(config: DictConfig, command: Sequence[str], arguments: Sequence[str]) -> float | None:
    """Runs one composed config, prints its progress and its result, and returns its score for a sweeper."""
    hydra = HydraConfig.get()
    try:
        composed = resolved(config)
    except DocvqaError as error:
        print_error(str(error))
        raise Reported(BAD_SETUP, Redactor()(str(error))) from None
    resume = _resume_command(command, arguments, str(composed["run_id"]))
    sweeping = hydra.mode == RunMode.MULTIRUN
    swept: dict[str, list[str]] = {}
    if sweeping:
        planned = [f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()]
        swept = swept_values([*planned, *overrides_in(arguments)])
        composed["run_id"] = f"{composed['run_id']}/{job_name(hydra.overrides.task, swept)}".rstrip("/")
    redact = Redactor(composed)
    in_table = sweeping and composed.get("dry_run")
    row = (
        reserve_row(Path(hydra.sweep.dir), hydra.job.num, composed["run_id"].lstrip("/"))
        if in_table
        else None
    )
    try:
        job = Job.of(composed, chosen(hydra.runtime.choices))
        if repeats_another_job(job.config, hydra.overrides.task, swept):
            print(f"{job.config.run_id} is left out, since it would repeat another job.", file=sys.stderr)
            if row:
                row.unlink()
            return None
        if job.config.dry_run:
            print_dry_run(job.config, redact, row)
            return None
        with showing_progress(job.config.run_id, redact) as hooks:
            report = run_evaluation(job, hooks)
    except DocvqaError as error:
        said = redact(f"{composed['run_id']}: {error}" if sweeping else str(error))
        print_error(said)
        if sweeping and not composed.get("dry_run") and is_ours(_log_path(composed).parent):
            with logging_to(_log_path(composed), redact):
                log.error("%s", error)
        raise Reported(BAD_SETUP, said) from None
    _report(report, resume, redact)
    if report.summary.score is None and sweeping and "direction" in hydra.sweeper:
        said = "This sweeper needs a score, and these questions have no gold answers. Choose another split."
        print_error(said)
        raise Reported(BAD_SETUP, said)
    return report.summary.score


def _log_path(composed: Mapping[str, Any]) -> Path:
    """Returns where a job logs, even if its config has not passed its checks."""
    shard = Shard.parse(str(composed.get("shard"))) or Shard()
    return Path(composed["output_dir"], composed["run_id"], shard.log_name).expanduser()


def _report(report: RunReport, resume: str, redact: Redactor) -> None:
    cause = report.stop.cause if report.stop else None
    if cause != "setup" or report.summary.final:
        # After a hang-up there is no terminal.
        with suppress(OSError):
            print_closing(report, resume, redact)
    if report.stop and cause == "setup":
        print_error(redact(report.stop.message))
        raise Reported(BAD_SETUP, redact(f"{report.path}: {report.stop.message}"))
    why = f"{report.stop.message} " if report.stop else ""
    left = redact(f"{report.path} is unfinished. {why}To resume: {resume}")
    if cause == "signal":
        raise KeyboardInterrupt(left)
    if report.unfinished:
        raise Reported(UNFINISHED, left)


def _resume_command(command: Sequence[str], arguments: Sequence[str], run_id: str) -> str:
    """Returns the command that resumes a run. It leaves out `redo`, which would repeat the new episodes."""
    kept = [re.sub(r"\$\{oc\.env:DOCVQA_ARGUMENT_\w+\}", "YOUR_KEY", a) for a in arguments]
    kept = [argument for argument in kept if not argument.startswith("redo=")]
    kept = [re.sub(r"^lm@(?=(judge|extractor)=)", "", argument) for argument in kept]
    if not any(argument.startswith("run_id=") for argument in kept):
        kept.insert(0, f"run_id={run_id}")
    return shlex.join([*command, *kept])

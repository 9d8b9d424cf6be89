"""Serving a document's tools to an MCP client, with what it reads and sees recorded as a run."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from docvqa.api.ask import new_run_id, question_job
from docvqa.config.compose import compose_config, load_env_file
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.core.events import Event, Observation
from docvqa.pages.folders import is_glob, on_disk
from docvqa.reports.summary import write_derived
from docvqa.runner.episode import EpisodeRunner
from docvqa.runner.open_run import open_run
from docvqa.runner.runtime import Runtime
from docvqa.storage import Run
from docvqa.storage.writer import RunWriter

_SECONDS_BETWEEN_SAVES = 1
_PAGES_READ_TO_DRAW = 100


def serving_job(
    files: Sequence[Path], port: int | None, overrides: Sequence[str], config_dir: Path | None
) -> Job:
    for path in (on_disk(file.expanduser().absolute()) for file in files):
        if not path.exists() and not is_glob(path):
            raise SetupError(f"There is no file or folder {path}.")
    load_env_file()
    defaults = [f"run_id={new_run_id('mcp')}", "budget.looks=null"]
    composed, labels = compose_config([*defaults, *overrides], config_dir)
    composed["solver"] = {"_target_": "docvqa.solvers.McpClient", "port": port}
    title = f"What an MCP client read and saw in {files[0].absolute().name}"
    return question_job(composed, {**labels, "solver": "mcp"}, files, title)


async def serve(job: Job) -> Path | None:
    """Returns the run's folder, or None if the client called no tool and there is no run."""
    run = Run(job.config.run_path)
    if run.path.exists():
        raise SetupError(f"{run.path} exists. Each session is a run of its own, so use a new run_id.")
    answered = asyncio.Event()

    def on_event(event: Event) -> None:
        if isinstance(event, Observation):
            answered.set()

    async with Runtime(job.config) as runtime:
        with open_run(run, job, runtime.pool) as opened:
            services = opened.begin(runtime.services, runtime.selection)
            runner = EpisodeRunner(services, runtime.selection.samples[0], 1, on_event)
            saving = asyncio.create_task(_keep_saving(runner, opened.writer, answered))
            try:
                await runner.run()
                await runner.complete_record(_PAGES_READ_TO_DRAW)
            finally:
                saving.cancel()
                record = runner.record()
                if record.turns:
                    opened.writer.save(record, keep_earlier=False)
                    write_derived(run, run.results())
                else:
                    shutil.rmtree(run.path)
    if runner.problem:
        raise runner.problem
    return run.path if record.turns else None


async def _keep_saving(runner: EpisodeRunner, writer: RunWriter, answered: asyncio.Event) -> None:
    """Saves the record as it grows, for the viewer, and since a client may kill its server."""
    while await answered.wait():
        answered.clear()
        await runner.complete_record(_PAGES_READ_TO_DRAW)
        writer.keep_prompts(runner.services.prompts.used)
        writer.save(runner.record("The session has not been closed."), keep_earlier=False)
        await asyncio.sleep(_SECONDS_BETWEEN_SAVES)

"""A training environment: an evaluation's episodes, with the caller in the place of one model."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from docvqa.config.arguments import Data, FilePath, evaluation_job
from docvqa.config.begun import as_begun
from docvqa.config.schema import Job
from docvqa.core.errors import DocvqaError, EpisodeError, SetupError, SolverFailure
from docvqa.core.events import Call, Event
from docvqa.core.models import config_key
from docvqa.core.questions import Sample
from docvqa.core.solver import Feature
from docvqa.reports.summary import write_derived
from docvqa.runner.episode import EpisodeRunner
from docvqa.runner.open_run import open_run
from docvqa.runner.runtime import Runtime
from docvqa.storage import Record, Run
from docvqa.storage.locks import shared_files_lock
from docvqa.training.rollout import ABANDONED, CallerModel, Ending, Rollout
from docvqa.util.exhaustion import check_open_files


class Env:
    """It takes `evaluate`'s arguments, and saves its rollouts as a run if it is given a `run_id`.

    The caller answers for the model `role`, and reports call it `name`. Several processes may share a run.
    """

    def __init__(
        self,
        *,
        data: Data = "docvqa-2026",
        lm: str | None = None,
        vlm: str | None = None,
        solver: str = "rvlm",
        run_id: str | None = None,
        settings: Mapping[str, object] | None = None,
        config_dir: FilePath | None = None,
        role: str = "lm",
        name: str = "policy",
    ) -> None:
        # The caller's replies are its own each time, and never those of a cache.
        settings = {**(settings or {}), f"{config_key(role)}.cache": False}
        job = evaluation_job(data, lm, vlm, solver, run_id, 1, settings, config_dir)
        # So that its rollouts are never pooled with those of the model that the config names.
        composed = deepcopy(dict(job.composed))
        reduce(getitem, config_key(role).split("."), composed)["model"] = f"env/{name}"
        self._job = job = as_begun(Job.of(composed, {**job.labels, role: name}))
        self._role, self._saves = role, bool(run_id or settings.get("run_id"))
        self._stack: AsyncExitStack | None = None
        self._episodes: set[asyncio.Task[Ending]] = set()
        self._trials: defaultdict[str, set[int]] = defaultdict(set)
        config = job.config
        if role not in config.used_models:
            raise SetupError(f"This solver never asks {role}. Set role to {' or '.join(config.used_models)}.")
        for key in ("max_cost", "early_stop", "dry_run"):
            if getattr(config, key):
                raise SetupError(
                    f"{key} has no effect on an Env, whose caller decides what is run. Remove it."
                )

    @property
    def question_ids(self) -> list[str]:
        self._check_open()
        return list(self._samples)

    async def __aenter__(self) -> Self:
        config = self._job.config
        model = config.used_models[self._role]
        async with AsyncExitStack() as stack:
            # Without a run, the folder is only for edited images and the judge's verdicts.
            run = Run(config.run_path if self._saves else Path(stack.enter_context(TemporaryDirectory())))
            models = {self._role: CallerModel(model)}
            runtime = await stack.enter_async_context(Runtime(config, models=models))
            self._samples = {sample.item.id: sample for sample in runtime.selection.samples}
            opened = stack.enter_context(open_run(run, self._job, runtime.pool, shared=True))
            services = opened.begin(runtime.services, runtime.selection)
            self._services = replace(services, makes_previews=self._saves)
            self._writer = opened.writer
            self._judge = opened.judge(lambda result: self._samples[result.item.id].document)
            for outcome in run.episodes.outcomes():
                self._trials[outcome.question_id].add(outcome.trial)
            self._writer.count_trial(max(itertools.chain([1], *self._trials.values())))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error: object) -> None:
        stack, self._stack = self._stack, None
        assert stack is not None
        async with stack:
            for episode in self._episodes:
                episode.cancel()
            await asyncio.gather(*self._episodes, return_exceptions=True)
            if self._saves:
                # To read the trials that other processes have added.
                self._writer.count_trial(1)
                with shared_files_lock(self._writer.run.path):
                    write_derived(self._writer.run, self._writer.run.results())

    async def reset(self, question_id: str) -> Rollout:
        """Starts a further trial of the question, and returns at its first request."""
        self._check_open()
        if question_id not in self._samples:
            raise DocvqaError(f"There is no question {question_id!r}. `question_ids` lists them.")
        check_open_files(len(self._episodes) + 1, Feature.SANDBOX in self._job.config.uses)
        rollout = Rollout(question_id, partial(self._play, self._samples[question_id]))
        self._episodes.add(rollout.task)
        rollout.task.add_done_callback(self._episodes.discard)
        await rollout.advance()
        return rollout

    def _check_open(self) -> None:
        if self._stack is None:
            raise DocvqaError("The Env is not open. Use it inside `async with`.")

    async def _play(self, sample: Sample) -> Ending:
        with self._next_trial(sample.item.id) as trial:
            runner = EpisodeRunner(self._services, sample, trial, self._note_served)
            try:
                await runner.run()
            except BaseException:
                if self._saves and (record := runner.record(ABANDONED)).usage:
                    self._writer.save_aside(record)
                raise
            record = runner.record()
            if self._saves:
                if trial > self._writer.run.manifest.trials:
                    self._writer.count_trial(trial)
                self._writer.keep_prompts(self._services.prompts.used)
                record = self._writer.save(record)
        return await self._ending(sample, record)

    @contextmanager
    def _next_trial(self, question_id: str) -> Iterator[int]:
        """Holds the first trial that no process has taken. That of an abandoned rollout is free again."""
        taken = self._trials[question_id]
        trial = 1
        while trial in taken or not (mark := self._writer.reserve((question_id, trial))):
            trial += 1
        taken.add(trial)
        try:
            yield trial
        except BaseException:
            taken.remove(trial)
            raise
        finally:
            mark.unlink(missing_ok=True)

    async def _ending(self, sample: Sample, record: Record) -> Ending:
        if not record.final:
            return Ending(record, None, record.error)
        try:
            score = (await self._judge.grade(sample.item, record.outcome())).score
        except (EpisodeError, SolverFailure) as error:
            return Ending(record, None, f"The answer could not be judged: {error}")
        return Ending(record, score, "The question has no gold answer." if score is None else None)

    def _note_served(self, event: Event) -> None:
        if isinstance(event, Call):
            self._writer.note_served(event.role, event.model)

"""A run that this process has locked, with all that it takes to add episodes or verdicts to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from docvqa.benchmarks import Selection
from docvqa.config.schema import Job
from docvqa.core.documents import Document
from docvqa.core.models import Model, config_key
from docvqa.models import ModelPool
from docvqa.pages import PageStore
from docvqa.prompts import Prompts
from docvqa.runner.episode import Services
from docvqa.runner.judge import JudgeRunner
from docvqa.runner.manifest import manifest_of
from docvqa.runner.resume import check_place, start
from docvqa.runner.runtime import require_price
from docvqa.storage import Result, Run
from docvqa.storage.cost import Account
from docvqa.storage.locks import claim
from docvqa.storage.results import ReviewerRole
from docvqa.storage.writer import RunWriter, logging_to
from docvqa.util.secrets import Redactor


@dataclass
class OpenRun:
    job: Job
    writer: RunWriter
    redact: Redactor
    pages: PageStore
    reviewers: Mapping[ReviewerRole, Model]

    @cached_property
    def account(self) -> Account:
        config = self.job.config
        return self.writer.open_account(config.max_cost, shared=config.shard.total > 1)

    def begin(
        self, services: Services, selection: Selection, prompts: Mapping[str, str] | None = None
    ) -> Services:
        """Starts or resumes the run, and returns the services that its episodes are to use."""
        config = self.job.config
        if config.max_cost:
            for role, model in config.used_models.items():
                require_price(services.models[role], model, role)
        templates = Prompts(config.prompt_dir, prompts)
        manifest = manifest_of(self.job, selection, services.sandbox, self.redact)
        start(self.writer, self.job, manifest, selection.samples, templates)
        return replace(
            services,
            models=self.account.metered(services.models),
            prompts=templates,
            pages=self.pages,
            seed=config.run_id,
            makes_previews=True,
        )

    def judge(self, document_of: Callable[[Result], Document]) -> JudgeRunner:
        # Not the prompts that the run keeps: a judge's may change when the run is resumed.
        prompts = Prompts(self.job.config.prompt_dir)
        models = self.account.metered(self.reviewers)
        return JudgeRunner(self.writer, models, prompts, self.pages, document_of, self.redact.result)


@contextmanager
def open_run(run: Run, job: Job, pool: ModelPool, shared: bool = False) -> Iterator[OpenRun]:
    """Connects the job's judge and extractor, and holds the lock and the log of the job's shard.

    If the run is `shared`, any number of processes that say so can hold it.
    """
    config = job.config
    reviewers = {role: pool.connect(model, config_key(role)) for role, model in config.reviewers.items()}
    if config.max_cost:
        for role, model in config.reviewers.items():
            require_price(reviewers[role], model, role)
    redact = job.redactor(pool.secrets())
    check_place(run, config.run_id)
    with ExitStack() as stack:
        stack.enter_context(claim(run.path, None if shared else config.shard))
        stack.enter_context(logging_to(run.path / config.shard.log_name, redact))
        pages = stack.enter_context(PageStore(config.pages, config.cache_dir, run.images))
        yield OpenRun(job, RunWriter(run, redact), redact, pages, reviewers)

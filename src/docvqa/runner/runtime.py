"""The models, tools, sandbox, pages and text that episodes run on. It knows nothing of run folders."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from docvqa.benchmarks import Selection
from docvqa.config.schema import RunConfig
from docvqa.core.errors import SetupError
from docvqa.core.events import Event
from docvqa.core.models import Model, Role, config_key
from docvqa.core.questions import Sample
from docvqa.core.settings import Resources
from docvqa.models import ModelConfig, ModelPool
from docvqa.models.cache_folder import CacheFolder
from docvqa.models.reply_cache import ReplyCache
from docvqa.models.s3_links import ImageLinks
from docvqa.pages import PageStore
from docvqa.prompts import Prompts
from docvqa.runner.episode import EpisodeRunner
from docvqa.sandbox import ProcessSandbox
from docvqa.storage import Record
from docvqa.storage.results import ReviewerRole
from docvqa.text import TextStore

log = logging.getLogger(__name__)


class Runtime:
    """`async with` opens all that the solver uses. Under `aclosing`, the caller opens the parts it wants.

    `prompts` replaces templates, and `models` the config's models, by name; the replies of those are never
    cached. Page previews and edited images go into `images_dir`; without one there are no previews.
    """

    def __init__(
        self,
        config: RunConfig,
        *,
        prompts: Mapping[str, str] | None = None,
        models: Mapping[Role, Model] | None = None,
        images_dir: Path | None = None,
    ) -> None:
        self.config, self.images_dir = config, images_dir
        self.models = dict(models or {})
        self.pool = ModelPool()
        self.replies: ReplyCache | None = None
        self.sandbox = ProcessSandbox(config.sandbox)
        self.text = TextStore(config.ocr, config.cache_dir / config.data.cache_key, config.uses)
        self._texts = dict(prompts or {})
        self._resources = Resources({ImageLinks: self.pool.links})
        self._resources.push_async_exit(self.pool)

    async def __aenter__(self) -> Self:
        try:
            self.open_models()
            if "text" in self.config.uses:
                await self.open_text()
            await self.open_solver()
            if "sandbox" in self.config.uses:
                await self.open_sandbox()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._resources.aclose()

    def variant(
        self,
        config: RunConfig,
        selection: Selection,
        prompts: Mapping[str, str] | None = None,
        images_dir: Path | None = None,
    ) -> "Runtime":
        """A runtime for other questions and prompts, on the parts that this one has opened.

        `config` must hold the same solver and models. Use it under `aclosing`, which closes only its pages.
        """
        other = Runtime(config, prompts=prompts, models=self.models, images_dir=images_dir)
        other.pool, other.replies = self.pool, self.replies
        other.sandbox, other.text, other.selection = self.sandbox, self.text, selection
        return other

    async def run_episode(
        self,
        sample: Sample,
        trial: int = 1,
        *,
        prompts: Mapping[str, str] | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> Record:
        """`prompts` are for this episode alone. A `SetupError` is raised; any other end is in the record."""
        runner = EpisodeRunner(self, sample, trial, on_event)
        await runner.run(Prompts(self.config.prompt_dir, self._texts | dict(prompts)) if prompts else None)
        return runner.record()

    @cached_property
    def selection(self) -> Selection:
        return self.config.data.load(self.config.cache_dir, self.config.output_dir)

    @cached_property
    def samples(self) -> list[Sample]:
        """The questions to ask. An oracle has nothing to hand over for one without evidence."""
        samples = self.selection.samples
        if self.config.diagnostic != "oracle":
            return samples
        if with_evidence := [sample for sample in samples if sample.item.evidence]:
            return with_evidence
        raise SetupError(
            "diagnostic=oracle hands over the gold evidence, and these questions have none. "
            "Supply it with data.evidence_file=FILE."
        )

    @cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.config.prompt_dir, self._texts)

    @cached_property
    def pages(self) -> PageStore:
        enter = self._resources.enter_context
        images = self.images_dir or Path(enter(TemporaryDirectory(ignore_cleanup_errors=True)))
        return enter(PageStore(self.config.pages, self.config.cache_dir, images))

    def connect(self, role: Role, model: ModelConfig) -> Model:
        return self.pool.connect(model, config_key(role))

    def connect_reviewers(self) -> dict[ReviewerRole, Model]:
        reviewers = {}
        for role, model in self.config.reviewers.items():
            reviewers[role] = self.connect(role, model)
            if self.config.max_cost:
                require_price(reviewers[role], model, role)
        return reviewers

    def open_models(self) -> None:
        config = self.config
        cached = {role: m for role, m in config.used_models.items() if m.cache and role not in self.models}
        if cached:
            folder = CacheFolder(config.cache_dir / "replies", config.reply_cache_mb * 2**20)
            self.replies = ReplyCache(self._resources.enter_context(closing(folder)), cached)
        for role in sorted(config.models.keys() - config.used_models):
            log.warning("The model %s is not used: no tool or solver has role=%s.", role, role)
        for role, model in config.used_models.items():
            if role not in self.models:
                self.models[role] = self.connect(role, model)
            if config.max_cost or config.budget.cost:
                require_price(self.models[role], model, role)

    async def open_text(self) -> None:
        self.config.ocr.check()
        await self._resources.open(self.config.ocr)
        self._resources.push_async_callback(self.text.aclose)

    async def open_solver(self) -> None:
        await self._resources.open(self.config.acting_solver)

    async def open_sandbox(self) -> None:
        await self._resources.enter_async_context(self.sandbox)


def require_price(connected: Model, model: ModelConfig, role: Role) -> None:
    if not connected.priced:
        key = config_key(role)
        raise SetupError(
            f"A cost limit is set, but the price of {model.model} is not known. "
            f"Set {key}.input_price and {key}.output_price (USD per million tokens; 0 if free)."
        )

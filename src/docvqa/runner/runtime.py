"""A runtime opens the models, tools, sandbox, pages and text once, for any number of episodes."""

import asyncio
import logging
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Self

from docvqa.benchmarks import OneQuestion, Selection
from docvqa.benchmarks.in_memory import document_files
from docvqa.config.arguments import FilePath
from docvqa.config.schema import RunConfig, RuntimeConfig
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.errors import SetupError
from docvqa.core.events import Event
from docvqa.core.models import Model, Role, config_key
from docvqa.core.questions import Sample
from docvqa.core.settings import Resources
from docvqa.core.solver import Feature
from docvqa.models import ModelConfig, ModelPool
from docvqa.models.cache_folder import CacheFolder
from docvqa.models.reply_cache import ReplyCache
from docvqa.models.s3_links import ImageLinks
from docvqa.pages import PageStore
from docvqa.prompts import Prompts
from docvqa.retrieval import Bm25
from docvqa.runner.ask import Asked, answer_from
from docvqa.runner.episode import EpisodeRunner, Services
from docvqa.sandbox import ProcessSandbox
from docvqa.sandbox.program import ProgramSandbox
from docvqa.scoring import scorer
from docvqa.storage import Record
from docvqa.text import TextStore

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)


class Runtime:
    """Runs episodes inside `async with`, and writes no run.

    `prompts` replaces templates, and `models` the config's models, by name. The replies of those models are
    never cached.
    """

    services: Services

    def __init__(
        self,
        config: RuntimeConfig,
        *,
        prompts: Mapping[str, str] | None = None,
        models: Mapping[Role, Model] | None = None,
    ) -> None:
        self.config = config
        self.pool = ModelPool()
        self._own_prompts, self._own_models = dict(prompts or {}), dict(models or {})
        self._resources = resources_for(config, self.pool)

    async def __aenter__(self) -> Self:
        try:
            self.services = await self._open()
        except BaseException:
            await self._resources.aclose()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._resources.aclose()

    async def run_episode(
        self,
        sample: Sample,
        trial: int = 1,
        *,
        prompts: Mapping[str, str] | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> Record:
        """Runs one episode, with `prompts` for it alone. Any end but a `SetupError` is in the record."""
        services = self.services
        if prompts:
            texts = self._own_prompts | dict(prompts)
            services = replace(services, prompts=Prompts(self.config.prompt_dir, texts))
        runner = EpisodeRunner(services, sample, trial, on_event)
        await runner.run()
        return runner.record()

    async def ask(
        self, document: "FilePath | Image | Sequence[FilePath | Image]", question: str, *, trials: int = 1
    ) -> Asked:
        """Answers a question about a document, as `docvqa.ask` does. The config's dataset plays no part."""
        if trials < 1:
            raise SetupError(f"trials must be 1 or more, and is {trials}.")
        config = self.config
        files = await asyncio.to_thread(document_files, document, config.cache_dir)
        data = OneQuestion(question=question, files=tuple(files))
        runs = config.output_dir if isinstance(config, RunConfig) else None
        [sample] = (await asyncio.to_thread(data.load, config.cache_dir, runs)).samples
        records = await gather_or_cancel(self.run_episode(sample, n + 1) for n in range(trials))
        return await answer_from(records, sample, scorer(data.scorer), config)

    @cached_property
    def selection(self) -> Selection:
        """The questions of the config's dataset."""
        return self.config.load_data()

    async def _open(self) -> Services:
        config, resources = self.config, self._resources
        await resources.enter_async_context(self.pool)
        models = self._connected_models()
        prompts = Prompts(config.prompt_dir, self._own_prompts)
        text = TextStore(config.ocr, config.cache_dir, config.uses)
        if Feature.TEXT in config.uses:
            await text.open(resources)
        await resources.open(config.acting_solver)
        if config.used_retriever:
            await resources.open(config.used_retriever)
        elif type(config.retriever) is not Bm25:
            log.warning("The retriever is not used. It ranks pages for navigator and page_rag_baseline.")
        sandbox = ProcessSandbox(config.sandbox)
        if Feature.SANDBOX in config.uses:
            await resources.enter_async_context(sandbox)
        pages = open_pages(config, resources)
        return Services(config, models, prompts, sandbox, pages, text, self._reply_cache())

    def _connected_models(self) -> dict[Role, Model]:
        config, models = self.config, dict(self._own_models)
        for role in sorted(config.models.keys() - config.used_models):
            log.warning("The model %s is not used: no tool or solver has role=%s.", role, role)
        for role, model in config.used_models.items():
            if role not in models:
                models[role] = self.pool.connect(model, config_key(role))
            if config.budget.cost:
                require_price(models[role], model, role)
        return models

    def _reply_cache(self) -> ReplyCache | None:
        config = self.config
        cached = {
            role: model
            for role, model in config.used_models.items()
            if model.cache and role not in self._own_models
        }
        if not cached:
            return None
        folder = CacheFolder(config.cache_dir / "replies", config.reply_cache_mb * 2**20)
        return ReplyCache(self._resources.enter_context(closing(folder)), cached)


def resources_for(config: RuntimeConfig, pool: ModelPool) -> Resources:
    """Makes the stack on which a solver's parts open, with what they may share."""
    programs = ProgramSandbox(config.sandbox, config.private_paths)
    return Resources({ImageLinks: pool.links, ProgramSandbox: programs})


def open_pages(config: RuntimeConfig, resources: Resources) -> PageStore:
    """Opens a page store whose edited images go into a temporary folder."""
    # It is made only when an image is kept, so a run, which keeps them elsewhere, leaves nothing if killed.
    images = Path(gettempdir(), f"docvqa-{secrets.token_hex(8)}")
    resources.callback(shutil.rmtree, images, ignore_errors=True)
    return resources.enter_context(PageStore(config.pages, config.cache_dir, images))


def require_price(connected: Model, model: ModelConfig, role: Role) -> None:
    if not connected.priced:
        key = config_key(role)
        raise SetupError(
            f"A cost limit is set, but the price of {model.model} is not known. "
            f"Set {key}.input_price and {key}.output_price (USD per million tokens; 0 if free)."
        )

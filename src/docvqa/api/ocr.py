"""Filling the text cache ahead of a run. A page that cannot be read stops no other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from docvqa.config.schema import RunConfig
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Document
from docvqa.core.errors import PageError
from docvqa.core.settings import Resources
from docvqa.pages import PageStore
from docvqa.pages.own_cache import writable
from docvqa.runner.resume import shard_samples
from docvqa.runner.runtime import open_pages, open_text
from docvqa.text import TextStore

_MEGABYTES_A_PAGE = 25


@dataclass
class OcrProgress:
    """`pages` grows as documents are opened."""

    folder: Path
    documents: int = 0
    pages: int = 0
    ready: int = 0
    failures: list[str] = field(default_factory=list)


async def fill_text_cache(config: RunConfig, changed: Callable[[OcrProgress], None]) -> OcrProgress:
    # No page is wanted again once it has been read.
    megabytes = min(config.pages.memory_cache_mb, _MEGABYTES_A_PAGE * config.ocr.concurrency)
    pages = config.pages.model_copy(update={"memory_cache_mb": megabytes})
    async with Resources() as resources:
        text = TextStore(config.ocr, config.text_folder, config.uses)
        await open_text(text, config, resources)
        store = open_pages(config.model_copy(update={"pages": pages}), resources)
        return await _fill(config, store, text, changed)


async def _fill(
    config: RunConfig, pages: PageStore, text: TextStore, changed: Callable[[OcrProgress], None]
) -> OcrProgress:
    samples = shard_samples(config.load_data().samples, config.shard)
    documents = list({sample.document.id: sample.document for sample in samples}.values())
    progress = OcrProgress(writable(text.folder), len(documents))

    def done(error: PageError | None) -> None:
        if error:
            progress.failures.append(str(error))
        else:
            progress.ready += 1
        changed(progress)

    readable: list[Document] = []
    for document in documents:
        try:
            progress.pages += len((await pages.open(document)).views)
            readable.append(document)
            changed(progress)
        except PageError as error:
            done(error)
    waiting = iter(readable)

    async def worker() -> None:
        for document in waiting:
            try:
                await text.fill(await pages.open(document), done)
            except PageError as error:
                done(error)

    await gather_or_cancel(worker() for _ in range(config.ocr.concurrency + 1))
    return progress

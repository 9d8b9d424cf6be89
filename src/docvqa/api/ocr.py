"""Filling the text cache ahead of a run. A page that cannot be read stops no other."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from docvqa.config.schema import RunConfig
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Document
from docvqa.core.errors import PageError
from docvqa.core.settings import Resources
from docvqa.pages import OpenDocument, PageStore
from docvqa.pages.own_cache import writable
from docvqa.runner.resume import shard_samples
from docvqa.runner.runtime import open_pages
from docvqa.text import OpenText, TextStore
from docvqa.text.cache import page_name
from docvqa.util.files import write_atomic

_MEGABYTES_A_PAGE = 25


@dataclass
class OcrProgress:
    """How far the reading has come. `pages` grows as documents are opened."""

    folder: Path
    contents: Path
    """The file that says where in `folder` each document's text is."""
    documents: int = 0
    pages: int = 0
    ready: int = 0
    failures: list[str] = field(default_factory=list)


async def open_for_reading(config: RunConfig, resources: Resources) -> tuple[PageStore, TextStore]:
    text = TextStore(config.ocr, config.cache_dir, config.uses)
    await text.open(resources)
    # No page is wanted again once it has been read.
    megabytes = min(config.pages.memory_cache_mb, _MEGABYTES_A_PAGE * config.ocr.pages_at_once)
    pages = config.pages.model_copy(update={"memory_cache_mb": megabytes})
    return open_pages(config.model_copy(update={"pages": pages}), resources), text


async def fill_text_cache(config: RunConfig, changed: Callable[[OcrProgress], None]) -> OcrProgress:
    async with Resources() as resources:
        return await _fill(config, *await open_for_reading(config, resources), changed)


async def _fill(
    config: RunConfig, pages: PageStore, text: TextStore, changed: Callable[[OcrProgress], None]
) -> OcrProgress:
    samples = shard_samples(config.load_data().samples, config.shard)
    documents = list({sample.document.id: sample.document for sample in samples}.values())
    shard = f"-{config.shard.number}-of-{config.shard.total}" if config.shard.total > 1 else ""
    contents = writable(config.cache_dir / config.data.cache_key) / f"{text.cache.folder.name}{shard}.jsonl"
    progress = OcrProgress(text.cache.folder, contents, len(documents))

    def done(error: PageError | None) -> None:
        if error:
            progress.failures.append(str(error))
        else:
            progress.ready += 1
        changed(progress)

    readable: list[Document] = []
    lines: list[str] = []
    for document in documents:
        try:
            opened = await pages.open(document)
            progress.pages += len(opened.views)
            lines += _contents(opened, progress.folder)
            readable.append(document)
            changed(progress)
        except PageError as error:
            done(error)
    write_atomic(contents, "".join(lines))
    waiting = iter(readable)

    async def worker() -> None:
        for document in waiting:
            try:
                await OpenText(text, await pages.open(document), config.data.cache_key).fill(done)
            except PageError as error:
                done(error)

    await gather_or_cancel(worker() for _ in range(config.ocr.pages_at_once + 1))
    return progress


def _contents(document: OpenDocument, folder: Path) -> Iterator[str]:
    for file, start in zip(document.files, document.starts, strict=True):
        text = folder / page_name(file.digest, 0).parent
        line = {
            "doc_id": document.document.id,
            "first_page": start,
            "file": str(file.path),
            "text": str(text),
        }
        yield json.dumps(line, ensure_ascii=False) + "\n"

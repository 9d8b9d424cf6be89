"""Reading and indexing a collection ahead of use. A file or page that cannot be read stops no other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from docvqa.api.ocr import open_for_reading
from docvqa.benchmarks.collection import collection_at
from docvqa.config.schema import RunConfig
from docvqa.core.errors import SetupError
from docvqa.core.models import RETRIEVER, Reply, RetrievalRequest, Usage, total_of
from docvqa.core.settings import Resources
from docvqa.models import ModelPool
from docvqa.retrieval import Embeddings
from docvqa.runner.runtime import require_price
from docvqa.text import OpenText
from docvqa.text.collection import Indexing, IndexUpdate


@dataclass(frozen=True)
class Indexed:
    """A collection's size, what an update did, and a sentence on each file or page that it lacks."""

    files: int
    pages: int
    update: Indexing
    failures: Sequence[str]
    folder: Path
    embedding: Usage | None
    """What it took to embed the pages, if the retriever does that."""


async def index_collection(
    config: RunConfig, paths: Sequence[Path], changed: Callable[[Indexing], None]
) -> Indexed:
    collection = collection_at(paths, config.cache_dir, config.output_dir)
    async with Resources() as resources:
        pages, text = await open_for_reading(config, resources)
        document = await pages.open(replace(collection, is_lenient=True))
        update = IndexUpdate(text, document, changed)
        await update.run()
        usage = None
        if isinstance(config.retriever, Embeddings):
            usage = await _embed(config, config.retriever, OpenText(text, document), changed)
    lacking = len(document.unopened)
    failures = [str(error) for _, error in sorted((document.unopened | update.progress.failures).items())]
    size = len(document.files) - lacking, len(document.views) - lacking
    return Indexed(*size, update.progress, failures, update.folder, usage)


async def _embed(
    config: RunConfig, retriever: Embeddings, text: OpenText, changed: Callable[[Indexing], None]
) -> Usage:
    document, usages = text.document, list[Usage]()
    sizes = {own[0]: len(document.files[own[0]].pages) for own in document.copies.values()}
    sizes = {file: size for file, size in sizes.items() if not document.files[file].problem}
    sizes = sizes if document.is_collection else {0: len(document.views)}
    progress = Indexing(len(sizes), sum(sizes.values()))

    async def send(request: RetrievalRequest) -> Reply:
        if config.max_cost and (total_of(usages).cost or 0) >= config.max_cost:
            raise SetupError(f"Embedding has cost max_cost={config.max_cost:g}. The same command goes on.")
        reply = await model.complete(request)
        usages.append(reply.usage)
        return reply

    def on_file(file: int) -> None:
        progress.ready += sizes[file]
        changed(progress)

    async with ModelPool() as pool:
        model = pool.connect(retriever, RETRIEVER)
        if config.max_cost:
            require_price(model, retriever, RETRIEVER)
        await retriever.vectors_of(text, sizes, send, on_file)
    return total_of(usages)

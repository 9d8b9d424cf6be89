"""Reading and indexing a collection ahead of use. A file or page that cannot be read stops no other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from docvqa.api.ocr import open_for_reading
from docvqa.benchmarks.collection import collection_at
from docvqa.config.schema import RunConfig
from docvqa.core.settings import Resources
from docvqa.text.collection import Indexing, IndexUpdate


@dataclass(frozen=True)
class Indexed:
    """A collection's size, what an update did, and a sentence on each file or page that it lacks."""

    files: int
    pages: int
    update: Indexing
    failures: Sequence[str]
    folder: Path


async def index_collection(
    config: RunConfig, paths: Sequence[Path], changed: Callable[[Indexing], None]
) -> Indexed:
    collection = collection_at(paths, config.cache_dir, config.output_dir)
    async with Resources() as resources:
        pages, text = await open_for_reading(config, resources)
        document = await pages.open(replace(collection, is_lenient=True))
        update = IndexUpdate(text, document, changed)
        await update.run()
    lacking = len(document.unopened)
    failures = [str(error) for _, error in sorted((document.unopened | update.progress.failures).items())]
    size = len(document.files) - lacking, len(document.views) - lacking
    return Indexed(*size, update.progress, failures, update.folder)

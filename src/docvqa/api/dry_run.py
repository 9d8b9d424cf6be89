"""What a run would do: its questions, the documents that it could not show, and its first request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from docvqa.config.schema import RunConfig
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Document
from docvqa.core.errors import DocvqaError, PageError
from docvqa.core.questions import Sample
from docvqa.core.settings import Resources
from docvqa.pages import FileDocument, PageStore
from docvqa.pages.files import reading
from docvqa.prompts import Prompts
from docvqa.runner.first_request import FirstRequest, first_request
from docvqa.runner.resume import shard_samples
from docvqa.runner.runtime import open_pages

CHECKED_DOCUMENTS, CHECKED_PAGES = 200, 3


@dataclass(frozen=True)
class DryRun:
    """What a dry run found.

    `missing` gives the cause for each document that cannot be found, and `problems` are what the others hold
    that cannot be shown. `failure` is why `first` is None.
    """

    samples: Sequence[Sample]
    missing: dict[str, str]
    first: FirstRequest | None = None
    failure: str | None = None
    problems: Sequence[str] = ()


async def dry_run(config: RunConfig) -> DryRun:
    samples = shard_samples(config.load_data().samples, config.shard)
    documents = {sample.document.id: sample.document for sample in samples}
    missing = {name: cause for name, document in documents.items() if (cause := _absence(document))}
    sample = next((sample for sample in samples if sample.document.id not in missing), None)
    if sample is None:
        return DryRun(samples, missing, failure="there is no question with a document.")
    async with Resources() as resources:
        found = (document for name, document in documents.items() if name not in missing)
        problems = await _problems(open_pages(config, resources), found)
    try:
        first = await first_request(config, sample, Prompts(config.prompt_dir))
    except DocvqaError as error:
        return DryRun(samples, missing, None, str(error), problems)
    return DryRun(samples, missing, first, None, problems)


async def _problems(store: PageStore, documents: Iterable[Document]) -> list[str]:
    """Examines the first pages of each document, and draws nothing."""

    async def of(document: Document) -> str | None:
        try:
            opened = await store.open(document)
            for page in range(min(CHECKED_PAGES, len(opened.views))):
                if problem := await opened.problem(page):
                    return problem
        except PageError as error:
            return str(error)
        return None

    own = [document for document in documents if isinstance(document, FileDocument)]
    return list(filter(None, await gather_or_cancel(map(of, own[:CHECKED_DOCUMENTS]))))


def _absence(document: Document) -> str | None:
    """Why a file of the user's cannot be found. Asking for a dataset's files would copy them out of it."""
    try:
        for path in document.files() if isinstance(document, FileDocument) else ():
            with reading(path):
                path.stat()
    except PageError as error:
        return str(error)
    return None

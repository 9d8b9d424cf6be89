"""What a run would do. The first episode is real up to its first request, which goes nowhere."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from docvqa.config.schema import RunConfig
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Document, DocumentText, Hit, Navigation
from docvqa.core.errors import DocvqaError, EpisodeError, PageError
from docvqa.core.models import BoxConvention, ImageLimits, Reply, Request, Role
from docvqa.core.questions import Sample
from docvqa.pages import FileDocument, OpenDocument, PageStore
from docvqa.pages.files import reading
from docvqa.runner.resume import shard_samples
from docvqa.runner.runtime import Runtime
from docvqa.text import TextStore
from docvqa.text.engines import PageText
from docvqa.text.queue import Reading

CHECKED_DOCUMENTS, CHECKED_PAGES = 200, 3


@dataclass(frozen=True)
class FirstRequest:
    """With `stand_in_hits`, a search that needs OCR was answered with a placeholder."""

    question_id: str
    role: Role
    request: Request
    stand_in_hits: bool = False


@dataclass(frozen=True)
class DryRun:
    """`missing` gives the cause for each document that cannot be found. `failure` is why `first` is None.

    `problems` are what the other documents hold that cannot be shown.
    """

    samples: Sequence[Sample]
    missing: dict[str, str]
    first: FirstRequest | None = None
    failure: str | None = None
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class _CapturingModel:
    role: Role
    images: ImageLimits
    boxes: BoxConvention
    requests: list[tuple[Role, Request]]
    priced: bool = True

    async def complete(self, request: Request) -> Reply:
        self.requests.append((self.role, request))
        raise EpisodeError("A dry run calls no model.")


class _DryRuntime(Runtime):
    async def open_text(self) -> None:
        """The engine reads no page, so it need not be installed."""
        await self._resources.open(self.config.ocr)


async def dry_run(config: RunConfig) -> DryRun:
    sent: list[tuple[Role, Request]] = []
    models = {role: _CapturingModel(role, m.images, m.boxes, sent) for role, m in config.used_models.items()}
    runtime = _DryRuntime(config, models=models)
    runtime.text = text = ReadyTextStore(config.ocr, config.cache_dir / config.data.cache_key)
    samples = shard_samples(runtime.samples, config.shard)
    documents = {sample.document.id: sample.document for sample in samples}
    missing = {name: cause for name, document in documents.items() if (cause := _absence(document))}
    sample = next((sample for sample in samples if sample.document.id not in missing), None)
    if sample is None:
        return DryRun(samples, missing, failure="there is no question with a document.")
    async with aclosing(Runtime(config)) as reader:
        problems = await _problems(reader.pages, (documents[n] for n in documents if n not in missing))
    try:
        async with runtime:
            failure = (await runtime.run_episode(sample)).error
    except DocvqaError as error:
        failure = str(error)
    if not sent:
        return DryRun(
            samples, missing, None, failure or "the solver answers without asking a model.", problems
        )
    return DryRun(samples, missing, FirstRequest(sample.item.id, *sent[0], text.made_up_hits), None, problems)


async def _problems(store: PageStore, documents: Iterable[Document]) -> list[str]:
    """Nothing is drawn, and only the start of each is examined. Opening one names the files that it skips."""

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
    """Other documents are inside their dataset, and asking for their files would copy them out."""
    try:
        for path in document.files() if isinstance(document, FileDocument) else ():
            with reading(path):
                path.stat()
    except PageError as error:
        return str(error)
    return None


class _NeedsOcr(PageError):
    pass


class ReadyTextStore(TextStore):
    """Gives what is cached or in the PDF itself, and placeholders, never cached, where OCR is needed."""

    made_up_hits = False

    def of(self, document: OpenDocument) -> DocumentText:
        return _ReadyText(self, super().of(document), document)

    @asynccontextmanager
    async def reading_ahead(self, document: OpenDocument) -> AsyncIterator[None]:
        yield

    async def _read(self, reading: Reading, page: int) -> PageText:
        raise _NeedsOcr


@dataclass(frozen=True)
class _ReadyText:
    store: ReadyTextStore
    real: DocumentText
    document: OpenDocument

    @property
    def page_count(self) -> int:
        return self.real.page_count

    @property
    def navigation(self) -> Navigation:
        return self.real.navigation

    async def page_texts(self, pages: Sequence[int] | None = None) -> list[str]:
        try:
            return await self.real.page_texts(pages)
        except _NeedsOcr:
            return [
                f"[the OCR text of page {n}]" for n in (range(self.page_count) if pages is None else pages)
            ]

    async def search(self, query: str, k: int) -> list[Hit]:
        try:
            return await self.real.search(query, k)
        except _NeedsOcr:
            self.store.made_up_hits = True
            return [Hit(0, 0, "[a search hit in the OCR text]", self.document.views[0].box)]

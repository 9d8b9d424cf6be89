"""One episode, from opening its document to its record."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from random import Random

from docvqa.config.schema import RuntimeConfig
from docvqa.core.budget import Ledger
from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Hit, SourceFile, page_in_file
from docvqa.core.episode import Episode
from docvqa.core.errors import (
    ContextOverflow,
    EpisodeError,
    NeverFitted,
    OutOfBudget,
    PageError,
    SetupError,
    SolverFailure,
)
from docvqa.core.events import Call, Event, Look, Prompt, Read, Step
from docvqa.core.models import RETRIEVER, Model, Role, total_of
from docvqa.core.questions import Evidence, Sample
from docvqa.core.solver import Answer, Feature
from docvqa.core.views import source_view
from docvqa.models.reply_cache import EpisodeReplies, ReplyCache
from docvqa.pages import OpenDocument, PageStore
from docvqa.prompts import Prompts
from docvqa.reports.evidence import excerpt, holds
from docvqa.retrieval import Search
from docvqa.runner.reads import text_read
from docvqa.sandbox import ProcessSandbox
from docvqa.solvers.diagnostics import episode_under
from docvqa.storage import Record, Status
from docvqa.storage.cost import uncounted
from docvqa.storage.format import PDF_RENDERING, CacheUse, Preview, content_digest
from docvqa.storage.trouble import Trouble
from docvqa.text import OpenText, TextStore
from docvqa.util.exhaustion import exhaustion

log = logging.getLogger(__name__)

_TELLING_PAGES = 3


@dataclass(frozen=True)
class Services:
    """All that episodes run on. A runtime opens it, and `dataclasses.replace` makes a variant."""

    config: RuntimeConfig
    models: Mapping[Role, Model]
    prompts: Prompts
    sandbox: ProcessSandbox
    pages: PageStore
    text: TextStore
    replies: ReplyCache | None
    # With the question and the trial, it decides a solver's random draws.
    seed: str = ""
    makes_previews: bool = False


class EpisodeRunner:
    """Runs one episode. It can give its record at any point, so an interrupted one's spending is kept too.

    `cache_salt` keeps the episode from the replies that were cached without it.
    """

    def __init__(
        self,
        services: Services,
        sample: Sample,
        trial: int,
        on_event: Callable[[Event], None] = lambda event: None,
        cache_salt: str | None = None,
        on_open: Callable[[Sequence[SourceFile]], None] = lambda files: None,
    ) -> None:
        self._on_open = on_open
        self.services, self.sample, self.trial, self.on_event = services, sample, trial, on_event
        self.answer: Answer | None = None
        self.problem: SolverFailure | EpisodeError | None = None
        self._ledger = Ledger(services.config.budget)
        self._replies = EpisodeReplies(services.replies, trial, cache_salt) if services.replies else None
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._events: list[Event] = []
        self._previews: dict[int, Preview] = {}
        self._previewing: dict[int, asyncio.Task[None]] = {}
        self._document: OpenDocument | None = None
        self._text: OpenText | None = None
        self._cited: tuple[Evidence, ...] = ()
        self._quoted: list[Evidence] = []
        self._reads: dict[int, list[Read]] = {}

    @property
    def ended(self) -> bool:
        return self.answer is not None or self.problem is not None

    async def run(self) -> None:
        """Sets `answer` or `problem`. A wrong setup or a full disk does not end it, and is raised."""
        try:
            try:
                self.answer = await self._solve()
            except Exception as error:
                self.problem = self._problem(error)
            await self.complete_record()
        finally:
            for task in self._previewing.values():
                task.cancel()

    async def complete_record(self, pages_read: int = 0) -> None:
        """Finds the text read so far, and waits for the previews, also those of so many `pages_read`."""
        answer = self.answer.text if self.answer else None
        if self._text and Feature.TEXT in self.services.config.uses:
            with suppress(PageError):
                self._quoted, self._reads = await text_read(self._text, list(self._events), answer)
        reads = [event for event in self._all_events() if isinstance(event, Read)]
        # A page costs time to draw, so of many that were read, those that explain the answer are chosen.
        telling = [read for read in reads if holds(read.text, answer)] or ([] if self._previewing else reads)
        for some, most in ((telling, _TELLING_PAGES), (reads, pages_read)):
            for page in list(dict.fromkeys(read.page for read in some))[:most]:
                self._start_preview(page)
        for place in (*self.sample.item.evidence, *self._cited):
            self._start_preview(place.page)
        await gather_or_cancel(map(asyncio.shield, self._previewing.values()))

    async def _solve(self) -> Answer:
        services, config, sample = self.services, self.services.config, self.sample
        self._document = document = await services.pages.open(sample.document)
        self._on_open(document.sources)

        async def retrieve(own: OpenText, query: str, k: int, among: Collection[int] | None) -> list[Hit]:
            search = Search(own, query, k, among, episode.question, sample.item.doc_id, episode.retrieve)
            return await config.retriever.rank(search)

        retriever = retrieve if config.used_retriever else None
        self._text = text = OpenText(services.text, document, sample.cache_key, retriever=retriever)
        key = f"{services.seed}/{sample.item.id}/{self.trial}"
        if services.replies:
            key = services.replies.seed(key, sample.item.id, self.trial)
        episode = Episode(
            key=key,
            question=sample.question(),
            models=services.models,
            prompts=services.prompts,
            sandbox=services.sandbox,
            pages=document,
            text=text,
            document_state=document.state,
            views=document.views,
            ledger=self._ledger,
            random=Random(key),
            on_event=self._record_event,
            replies=self._replies,
        )
        if sample.only_window and sample.item.window:
            if not (window := document.views[slice(*sample.item.window)]):
                raise EpisodeError("This question's window of pages lies past the end of its document.")
            episode = replace(episode, views=window, text=text.within(window))
        episode = episode_under(config.diagnostic, episode, sample.item.evidence)
        async with text.reading_ahead() if Feature.TEXT in config.uses else nullcontext():
            answer = await config.acting_solver.solve(episode)
        views = map(source_view, answer.evidence)
        self._cited = tuple(Evidence(page=v.page, box=None if v.is_whole_page else v.box) for v in views if v)
        if not isinstance(answer.text, str):
            raise TypeError(f"the solver's answer is a {type(answer.text).__name__}, not text")
        return replace(answer, exhausted=answer.exhausted or self._ledger.forced_by)

    def _problem(self, error: Exception) -> SolverFailure | EpisodeError:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if exhausted := exhaustion(error):
            raise SetupError(exhausted) from error
        never_answered = not any(isinstance(one, Call) and one.role != RETRIEVER for one in self._events)
        if (
            isinstance(error, ContextOverflow)
            and never_answered
            and not self.services.config.overflow_is_wrong
        ):
            return NeverFitted(
                f"The first request did not fit. {error} Resume with a larger context on the server, "
                "or with overflow_is_wrong=true to score it 0."
            )
        if isinstance(error, SolverFailure | EpisodeError):
            return error
        if isinstance(error, SetupError):
            raise error
        log.exception("%s, trial %d, hit a bug:", self.sample.item.id, self.trial)
        return EpisodeError(f"{type(error).__name__}: {error}")

    def record(self, interruption: str | None = None) -> Record:
        """`interruption` is the error of an episode that has not ended."""
        own = [event for event in self._events if not event.agent]
        answer, problem, spent = self.answer, self.problem, self._ledger.spent
        exhausted = problem.budget if isinstance(problem, OutOfBudget) else answer and answer.exhausted
        item, document = self.sample.item, self._document
        sources = document.sources if document else ()
        digest = document.snapshot.digest if document else None
        status: Status = "failed" if isinstance(problem, SolverFailure) else "error"
        if answer:
            status = "forced" if exhausted else "answered"
        text = answer.text if answer else None
        tables = [Evidence(page=e.page, box=e.box) for e in self._events if isinstance(e, Read)]
        read = tuple(dict.fromkeys([*self._quoted, *tables]))
        return Record(
            question_id=item.id,
            trial=self.trial,
            status=status,
            answer=text,
            full_answer=(answer.full or answer.text) if answer else None,
            cited=self._cited,
            error=str(problem) if problem else interruption,
            exhausted=exhausted,
            turns=sum(isinstance(event, Step) for event in own),
            turn_cap=next((event.turn_cap for event in own if isinstance(event, Prompt)), None),
            looks=spent.looks,
            page_count=len(document.views) if document else None,
            usage=spent.usage,
            started=self._started,
            seconds=round(time.monotonic() - self._clock, 3),
            working_seconds=round(spent.seconds, 3),
            content=digest
            and content_digest(item.text, item.category, digest, self.sample.document.max_pages),
            document=digest,
            pdf_rendering=PDF_RENDERING,
            trouble=Trouble.of(self._events, answer, len(self._text.failures) if self._text else 0),
            checks=answer.checks if answer else (),
            lost_attempts=answer.lost_attempts if answer else (),
            cache=self._cache_use(),
            cited_files=tuple(filter(None, (page_in_file(sources, place.page) for place in self._cited))),
            files=tuple(str(path.absolute()) for path in document.snapshot.paths) if document else (),
            sources=sources,
            file_digests=self._file_digests([*self._previews, *(place.page for place in read)]),
            read=read,
            previews=self._previews,
            events=[
                replace(e, text=excerpt(e.text, text)) if isinstance(e, Read) else e
                for e in self._all_events()
            ],
        )

    def _all_events(self) -> Iterator[Event]:
        for position, event in enumerate(self._events):
            yield from (event, *self._reads.get(position, ()))

    def _file_digests(self, pages: Iterable[int]) -> dict[int, str]:
        if not (document := self._document) or not document.sources:
            return {}
        return {file: document.snapshot.digests[file] for file in map(document.position_of, pages)}

    def _cache_use(self) -> CacheUse | None:
        if self._replies is None:
            return None
        return CacheUse(
            paid=total_of(event.spent for event in self._events if isinstance(event, Call)),
            seconds_saved=round(self._replies.seconds_saved, 3),
            origins=tuple(sorted(self._replies.origins)),
        )

    def _record_event(self, event: Event) -> None:
        self._events.append(event)
        if isinstance(event, Look) and event.page is not None:
            # Now, while the page is still decoded.
            self._start_preview(event.page)
        self.on_event(event)
        if isinstance(event, Call) and event.usage.calls:
            self._check_counted(event)

    def _check_counted(self, call: Call) -> None:
        """A limit would never be reached by calls that are not counted, so the run must not go on."""
        budget = self.services.config.budget
        # A filter that refuses a prompt reports nothing, and bills nothing.
        if call.finish_reason == "content_filter":
            return
        if budget.cost and call.usage.cost is None:
            raise uncounted("budget.cost", call.role)
        if budget.tokens and not call.usage.tokens:
            raise uncounted("budget.tokens", call.role)

    def _start_preview(self, page: int) -> None:
        document = self._document if self.services.makes_previews else None
        if document and page not in self._previewing and 0 <= page < len(document.views):
            self._previewing[page] = asyncio.create_task(self._preview(document, page))

    async def _preview(self, document: OpenDocument, page: int) -> None:
        with suppress(PageError):
            self._previews[page] = Preview(
                file=await document.preview(page), page_size=document.views[page].size
            )

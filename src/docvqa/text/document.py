"""The text of an open document: its pages, its searches, its outline and its figures."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Figure, FileChoice, FileHit, Hit, Landmark, Outline, Table
from docvqa.core.errors import PageError, ToolError
from docvqa.core.views import Picture, View, place_among, source_view
from docvqa.pages import Block, OpenDocument
from docvqa.text.engines import PageText
from docvqa.text.find.chunks import lines_in, without_placeholders
from docvqa.text.find.file_choice import chosen_files, one_file
from docvqa.text.find.grep import matches
from docvqa.text.find.in_tables import with_header, with_table
from docvqa.text.find.quoted import quoted
from docvqa.text.find.survey import outline_of, survey
from docvqa.text.find.tables import Page, TableFinder
from docvqa.text.loader import TextLoader, Texts
from docvqa.text.queue import UnreadablePage, Urgency
from docvqa.text.store import TextStore
from docvqa.util.groups import group_by

Found = TypeVar("Found", Hit, Figure, Table)

Retriever = Callable[["OpenText", str, int, Collection[int] | None], Awaitable[list[Hit]]]
"""Takes the arguments of `OpenText.by_words`, and returns what that does."""

_ALL_HITS = 100_000


@dataclass(frozen=True)
class OpenText:
    """Implements `DocumentText` for one episode."""

    store: TextStore
    document: OpenDocument
    cache_key: Path | None = None
    """The folder of the document's dataset, in which an earlier release may have left its text."""
    restriction: Sequence[Picture] | None = None
    failures: dict[int, PageError] = field(default_factory=dict)
    """The document's pages that this episode had to go without. The next episode tries them again."""

    retriever: "Retriever | None" = None
    """Ranks pages in place of BM25."""
    handed_out: set[int] = field(default_factory=set)
    """The document's pages of which this episode has been given some text."""

    def __post_init__(self) -> None:
        self.failures.update(self.document.unopened)

    def within(self, views: Sequence[Picture]) -> "OpenText":
        return replace(self, restriction=None if views == self.document.views else views)

    def aside(self, file: int | None = None) -> "OpenText":
        """Returns the text of the whole document or of one file, for work of which no solver is told."""
        if file is None:
            return OpenText(self.store, self.document, self.cache_key)
        return OpenText(self.store, self.document.part(file))

    @property
    def unread(self) -> list[int]:
        places = (place_among(self._views, page) for page in self.failures)
        return sorted(place[0] for place in places if place)

    def file_of(self, page: int) -> tuple[str, int] | None:
        document = self.document
        if not (document.sources and (view := source_view(self._views[page]))):
            return None
        file = document.position_of(view.page)
        return document.sources[file].name, view.page - document.starts[file] + 1

    def page_of(self, file: str, number: int) -> int:
        document, start, count = self.document, 0, len(self.document.views)
        if document.sources:
            position = one_file(file, document)
            start, count = document.starts[position], document.sources[position].pages
        else:
            self._among(file)
        if not 1 <= number <= count:
            raise ToolError(f"There is no page {number} in {file}: its pages run from 1 to {count}.")
        if not (place := place_among(self._views, start + number - 1)):
            raise ToolError(f"Page {number} of {file} is not among the pages that you are given.")
        return place[0]

    def copies_of(self, page: int) -> list[str]:
        document = self.document
        if not (document.sources and (view := source_view(self._views[page]))):
            return []
        file = document.position_of(view.page)
        return [document.sources[n].name for n in document.copies[document.files[file].digest] if n != file]

    @property
    def file_count(self) -> int:
        return len(self.document.sources) or 1

    async def page_texts(self, pages: Sequence[int] | None = None) -> list[str]:
        views = [source_view(self._views[n]) for n in (range(len(self._views)) if pages is None else pages)]
        if pages is None and self.restriction is None:
            texts: Texts = await self._loader.read_whole()
            self.handed_out.update(range(len(views)))
        else:
            texts = await self._read([view.page for view in views if view])
        markdown = [text.markdown if view and (text := texts[view.page]) else "" for view in views]
        return [page if without_placeholders(page) else "" for page in markdown]

    async def text_in(self, view: View) -> tuple[str, str | None]:
        text = (await self._read([view.page]))[view.page] or PageText("")
        return lines_in(view.box, text.blocks) if text.blocks else text.markdown, text.origin

    async def search(self, query: str, k: int) -> list[Hit]:
        hits = await self._search(query, k if self.restriction is None else _ALL_HITS, False)
        return self._placed(await self._in_context(self._given(hits, k), with_header))

    async def search_pages(self, query: str, k: int, files: FileChoice = None) -> list[Hit]:
        among = self._among(files)
        hits = await (self.retriever or OpenText.by_words)(self, query, k, among)
        hits = await self._in_context(self._given(hits, k), with_header)
        seconds = [self._placed([hit.also] if hit.also else []) for hit in hits]
        return self._placed(
            [replace(hit, also=next(iter(own), None)) for hit, own in zip(hits, seconds, strict=True)]
        )

    async def by_words(self, query: str, k: int, among: Collection[int] | None) -> list[Hit]:
        """Ranks by BM25 the pages that the views show of those files. They keep the document's numbers."""
        if self.document.is_collection:
            shown = None if self.restriction is None else self.pages_in(among)
            hits = await asyncio.to_thread((await self._loader.collection()).pages, query, k, among, shown)
            return [hit for hit in hits if hit.page not in self.failures]
        if among is None and not self.document.sources:
            return await self._search(query, k, True)
        pages = self.pages_in(among)
        return [hit for hit in await self._search(query, _ALL_HITS, True) if hit.page in pages][: max(0, k)]

    def pages_in(self, among: Collection[int] | None, with_copies: bool = False) -> set[int]:
        """Returns the document's pages that the views show of those files, and of copies only the first's."""
        document, firsts = self.document, dict[str | int, int]()
        for n in range(len(document.files)) if among is None else sorted(among):
            firsts.setdefault(document.files[n].digest if document.sources and not with_copies else n, n)
        pages = {
            document.starts[n] + page for n in firsts.values() for page in range(len(document.files[n].pages))
        }
        if self.restriction is not None:
            pages &= {view.page for view in map(source_view, self.restriction) if view}
        return pages - document.unopened.keys()

    async def hits_on(self, scores: Mapping[int, float], query: str) -> list[Hit]:
        """Makes a hit of each of the document's pages, with the passage that fits the query best."""
        from docvqa.text.find.passages import hit_on

        async def hit(page: int) -> Hit:
            box = self.document.views[page].box
            try:
                text = (await self._read([page]))[page] or PageText("")
            except UnreadablePage as error:
                self.failures[page], text = error, PageText("")
            return await asyncio.to_thread(hit_on, page, scores[page], query, text.blocks_on(box), box)

        return await gather_or_cancel(map(hit, scores))

    async def grep(self, pattern: str, files: FileChoice = None, most: int | None = None) -> list[Hit]:
        among = self._among(files)
        if self.document.is_collection:
            found = (await self._loader.collection()).grep(pattern, among)
        else:
            blocks, pages = self._loader.blocks(await self._loader.read_whole()), self.pages_in(among)
            found = await asyncio.to_thread(matches, pattern, blocks)
            found = (hit for hit in found if hit.page in pages)
        shown = (hit for hit in found if place_among(self._views, hit.page, hit.box))
        hits = self._given(await asyncio.to_thread(lambda: list(islice(shown, most))), most)
        return self._placed(await self._in_context(hits, with_table))

    async def files(self, query: str, k: int) -> list[FileHit]:
        document = self.document
        if not document.sources:
            name = document.document.id if document.files[1:] else document.names[0].name
            return [FileHit(name, 0, len(self._views))]
        ranked = await asyncio.to_thread((await self._loader.collection()).files, query, self._among(None))
        found = []
        for file in list(ranked)[: max(0, k)]:
            (name, count), first = document.sources[file], document.starts[file]
            if self.restriction is not None:
                views = enumerate(map(source_view, self.restriction))
                own = [n for n, view in views if view and first <= view.page < first + count]
                first, count = own[0], len(own)
            found.append(FileHit(name, first, count))
        return found

    async def outline(self, file: str | None = None) -> Outline:
        document, start = self.document, 0
        make = partial(survey, document, self.store.outlines_folder)
        if file is not None and document.sources:
            position = one_file(file, document)
            await self._loader.migrate()
            part, start = self.aside(position), document.starts[position]
            document, make = part.document, partial(OpenText._outline_of_text, part)
        else:
            self._among(file)
        whole: Outline = await document.state.get(Outline, make)
        if self.restriction is None and not start:
            return whole

        def placed(marks: Iterable[Landmark]) -> list[Landmark]:
            places = ((mark, place_among(self._views, start + mark.page)) for mark in marks)
            return [replace(mark, page=place[0]) for mark, place in places if place]

        scans = [place[0] for page in whole.scans if (place := place_among(self._views, start + page))]
        outline = Outline(placed(whole.files), placed(whole.headings), placed(whole.captions), scans)
        if self.restriction is not None:
            return outline
        printed = {start + page: label for page, label in whole.printed.items()}
        return replace(outline, printed=printed, stops_at=whole.stops_at)

    async def tables(self, page: int) -> list[Table]:
        if not (view := source_view(self._views[page])):
            return []
        return self._placed(await self._tables_on(view.page, self._finder(await self._read([view.page]))))

    async def figures(self, pages: Sequence[int]) -> list[Figure]:
        from docvqa.text.find.figures import read_figures

        numbers = dict.fromkeys(view.page for page in pages if (view := source_view(self._views[page])))
        found = await gather_or_cancel(
            self.document.state.get((Figure, page), partial(read_figures, self.document, page))
            for page in numbers
        )
        figures: list[Figure] = [figure for on_page in found for figure in on_page]
        return self._placed(figures)

    async def quoted_in(self, told: Sequence[str]) -> list[tuple[int, Block, list[int]]]:
        """Finds the blocks that those texts quote. It waits for no page, since a quoted one has been read."""
        if self.document.is_collection:
            numbers: Sequence[int] = sorted(self.handed_out)
            texts = await asyncio.to_thread(self.store.cached, self.document, numbers)
        else:
            numbers, texts = range(len(self.document.views)), (await self._loader.reading()).texts
        pages = self._loader.blocks(texts, numbers)
        found = await asyncio.to_thread(lambda: list(quoted(pages, told)))
        return [(numbers[n], block, positions) for n, block, positions in found]

    async def fill(self, on_page: Callable[[PageError | None], None]) -> None:
        """Caches every page that can be read, and the outline if the solver has one.

        It tells `on_page` how each page went.
        """
        if not self.document.is_collection:
            await self.store.fill(self.document, self.cache_key, on_page)
            if self.store.searches_pages:
                with suppress(PageError):
                    await self.outline()
            return
        await self._loader.migrate()
        for file in range(len(self.document.files)):
            await self.store.fill(self.document.part(file), None, on_page)

    @asynccontextmanager
    async def reading_ahead(self) -> AsyncIterator[None]:
        """Reads pages in the background while the block lasts. A failure is for whoever asks for one."""

        async def read() -> None:
            with suppress(PageError):
                if self.document.is_collection and self.store.searches_pages:
                    await self._loader.indexed()
                    return
                reading = await self._loader.reading()
                with self.store.queue.order(reading, reading.missing, Urgency.BACKGROUND) as order:
                    await order.finished

        task = asyncio.create_task(read())
        try:
            yield
        finally:
            task.cancel()

    @property
    def _views(self) -> Sequence[Picture]:
        return self.document.views if self.restriction is None else self.restriction

    @property
    def _loader(self) -> TextLoader:
        return TextLoader(self.store, self.document, self.cache_key, self.failures)

    async def _read(self, pages: Sequence[int]) -> Texts:
        self.handed_out.update(pages)
        return await self._loader.read(pages)

    def _placed(self, found: list[Found]) -> list[Found]:
        """Keeps what the views show, and gives it their numbers and their pixels."""
        places = ((one, place_among(self._views, one.page, one.box)) for one in found)
        return [replace(one, page=place[0], box=place[1]) for one, place in places if place]

    def _given(self, hits: list[Hit], most: int | None) -> list[Hit]:
        """Keeps the first hits that the views show, and notes their pages."""
        shown = [hit for hit in hits if place_among(self._views, hit.page, hit.box)]
        shown = shown if most is None else shown[: max(0, most)]
        self.handed_out.update(hit.page for hit in shown)
        return shown

    def _among(self, files: FileChoice) -> set[int] | None:
        """Returns the positions of the chosen files of which the views show something, or None for all."""
        chosen = chosen_files(files, self.document)
        if self.restriction is None:
            return chosen
        shown = {self.document.position_of(view.page) for view in map(source_view, self.restriction) if view}
        return shown if chosen is None else shown & chosen

    async def _outline_of_text(self) -> Outline:
        """Makes the outline of one of several files from its text, which the index has had cached."""
        if problem := self.document.files[0].problem:
            raise ToolError(problem)
        try:
            texts = await self._loader.read_whole()
        except UnreadablePage as error:
            raise ToolError(str(error)) from error
        scans = [
            page for page, text in enumerate(texts) if text and (text.origin == "ocr" or not text.markdown)
        ]
        return await outline_of(self.document, [text.blocks if text else () for text in texts], scans)

    async def _search(self, query: str, k: int, by_page: bool) -> list[Hit]:
        index = await self._loader.index(by_page)
        return await asyncio.to_thread(index.search, query, k)

    async def _in_context(
        self, hits: Sequence[Hit], with_rows: Callable[[Hit, Sequence[Table]], Hit]
    ) -> list[Hit]:
        """Tells each hit where its text came from, and has `with_rows` add what its table says of it."""
        by_page = group_by(range(len(hits)), lambda number: hits[number].page)
        pages = sorted(by_page.keys() - self.failures.keys())
        texts = await self._read(pages) if pages else {}
        finder, placed = self._finder(texts), list(hits)
        for page in pages:
            has_rows = any("|" in hits[number].text for number in by_page[page])
            tables, text = await self._tables_on(page, finder) if has_rows else [], texts[page]
            for number in by_page[page]:
                placed[number] = replace(
                    with_rows(hits[number], tables), origin=text.origin if text else None
                )
        return placed

    async def _tables_on(self, page: int, finder: TableFinder) -> list[Table]:
        return await finder.tables_on(page, page - self.document.file_of(page)[1])

    def _finder(self, known: Texts) -> TableFinder:
        async def page_at(number: int) -> Page:
            box = self.document.views[number].box
            text = known.get(number) if isinstance(known, Mapping) else known[number]
            # An earlier page that cannot be read costs only the names of the columns.
            with suppress(PageError):
                text = text or (await self._read([number]))[number]
            return Page(text.blocks_on(box) if text else (), box)

        return TableFinder(page_at)

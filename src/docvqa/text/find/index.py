"""The index of a collection on disk, in tantivy. It holds each file's content once, whatever its names.

Tantivy's own BM25 counts deleted pages until their segment is merged, so an updated index would not rank as
a fresh one does. Each term is therefore stored with its impact, which is BM25's factor for its frequency as
a small whole number, and a query multiplies that by a weight from the pages that are there now.
"""

import json
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import tantivy
from filelock import FileLock
from tantivy import Occur, Query

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text.find import terms
from docvqa.text.find.dates import year_of
from docvqa.text.find.grep import packed
from docvqa.text.find.page_search import names_of_pages
from docvqa.text.find.search import rarity, saturated, text_of
from docvqa.text.find.terms import Term
from docvqa.util.files import make_folder

VERSION = f"3 {terms.VERSION} {version('tantivy')}"
IMPACTS = 10
_TERMS_OF_A_PAGE = 450
_LEAST_FRONT_TERMS, _MOST_FRONT_PAGES = 30, 3
_LINES_OF_A_TITLE, _LONGEST_TITLE = 5, 80
_WRITER_BYTES = 64_000_000


def _schema() -> tantivy.Schema:
    """A record is a page, or a whole file. `id` is a file's own, and `of` is that of a page's file."""
    builder = tantivy.SchemaBuilder()
    for name in ("id", "of", "page", "year", "unread"):
        builder.add_integer_field(name, indexed=name in ("id", "of"), fast=True)
    for name in ("terms", "title", "names", "whole", "front", "languages"):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
    return builder.add_bytes_field("stored", stored=True).build()


_SCHEMA = _schema()


def records_of(id: int, pages: Sequence[Sequence[Block]], heights: Sequence[int], unread: int) -> list[Any]:
    """Makes the records of a file. `unread` counts the pages that had to be left blank."""
    texts = [text_of(blocks) for blocks in pages]
    languages = terms.languages_of(texts)
    records, front, pages_with = [], set[str](), Counter[str]()
    for page, names in enumerate(names_of_pages(pages, heights)):
        counts = Counter(terms.terms_in(texts[page], languages[page]))
        pages_with.update(counts.keys())
        if page < _MOST_FRONT_PAGES and len(front) < _LEAST_FRONT_TERMS:
            front.update(counts)
        length = counts.total() / _TERMS_OF_A_PAGE
        impacts = {count: saturated(count, length) for count in set(counts.values())}
        blocks = [(block.text, *(round(edge, 2) for edge in block.box)) for block in pages[page]]
        stored = json.dumps([languages[page], blocks]).encode()
        record = _record(
            stored, of=id, page=page, terms=_with_impacts(counts, impacts), names=" ".join(names)
        )
        title = (line for line in texts[page].split("\n")[:_LINES_OF_A_TITLE] if len(line) <= _LONGEST_TITLE)
        record.add_text("title", " ".join(terms.terms_in("\n".join(title), languages[page])))
        records.append(record)
    # A word on one page of hundreds says little of what the file is about.
    impacts = {n: 0.2 + 0.8 * n / (n + 1 + len(pages) / 15) for n in set(pages_with.values())}
    whole = _record(
        packed(pages),
        id=id,
        year=year_of(next(filter(None, texts[:_MOST_FRONT_PAGES]), "")) or 0,
        unread=unread,
        whole=_with_impacts(pages_with, impacts),
        front=" ".join(front),
        languages=" ".join(set(languages)),
    )
    return [*records, whole]


def _with_impacts(counts: Mapping[str, int], impacts: Mapping[int, float]) -> str:
    suffixes = {count: f"#{max(1, round(IMPACTS * impact))}" for count, impact in impacts.items()}
    return " ".join([term + suffixes[count] for term, count in counts.items()])


def _record(stored: bytes, **fields: int | str) -> tantivy.Document:
    record = tantivy.Document()
    record.add_bytes("stored", stored)
    for name, value in fields.items():
        if isinstance(value, str):
            record.add_text(name, value)
        else:
            record.add_integer(name, value)
    return record


class IndexedFile(NamedTuple):
    """A file's record. `year` is that of its first page, or 0."""

    address: tantivy.DocAddress
    year: int
    unread: int


class IndexedPage(NamedTuple):
    """A page that matched: its file's id, its index in that file, its score and its record."""

    file: int
    page: int
    score: float
    address: tantivy.DocAddress


class IndexReader:
    """The index as it was at one moment, whatever is written later."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        found = self._matches(Query.exists_query("id"))
        columns = (self._column(name, found) for name in ("id", "year", "unread"))
        rows = zip(found, *columns, strict=True)
        self.files = {id: IndexedFile(address, year, unread) for (_, address), id, year, unread in rows}
        counts = {name: self._count(_term("languages", name)) for name in terms.LANGUAGES}
        self.languages = sorted(filter(counts.get, counts), key=lambda name: -counts[name]) or [terms.ENGLISH]
        """Those of its files, the commonest first."""

    def file_rarity(self, term: Term) -> float:
        return rarity(self._count(_any_impact("whole", term)), len(self.files))

    def file_scores(self, weights: Mapping[Term, float]) -> dict[int, float]:
        """Scores each file by how many of its pages have the terms, and again if its first page does."""
        found = self._matches(_any([*_scored("whole", weights), *_bonuses("front", weights)]))
        return {id: score for id, (score, _) in zip(self._column("id", found), found, strict=True)}

    def page_weights(self, query: Sequence[Term], files: Collection[int] | None) -> dict[Term, float]:
        """Weighs each term by its rarity among the pages of those files, or of all."""
        pages = _pages_of(files)
        total = self._count(pages) if files else self._searcher.num_docs - len(self.files)
        queries = {term: _any_impact("terms", term) for term in query}
        counts = {term: self._count(_within(pages, one) if files else one) for term, one in queries.items()}
        return {term: rarity(count, total) for term, count in counts.items() if count}

    def best_pages(
        self, weights: Mapping[Term, float], files: Collection[int] | None, count: int
    ) -> list[IndexedPage]:
        """Returns the `count` best pages, and all that tie with the last. A title's words count again."""
        query = _any([*_scored("terms", weights), *_bonuses("title", weights)])
        query = _within(_pages_of(files), query) if files else query
        limit = 2 * count
        while len(found := self._matches(query, limit)) == limit and found[-1][0] == found[count - 1][0]:
            limit *= 8
        return self._pages([hit for hit in found if hit[0] >= found[:count][-1][0]])

    def named_pages(self, names: Iterable[str], files: Collection[int]) -> list[IndexedPage]:
        return self._pages(self._matches(_within(_pages_of(files), _any(_term("names", n) for n in names))))

    def page(self, address: tantivy.DocAddress) -> tuple[str, list[Block]]:
        """Returns a page's language and its blocks."""
        language, blocks = json.loads(self.stored(address))
        return language, [Block(text, Box(*box)) for text, *box in blocks]

    def stored(self, address: tantivy.DocAddress) -> bytes:
        return bytes(self._searcher.doc(address)["stored"][0])

    def _pages(self, found: list[tuple[float, tantivy.DocAddress]]) -> list[IndexedPage]:
        rows = zip(self._column("of", found), self._column("page", found), found, strict=True)
        return [IndexedPage(file, page, *hit) for file, page, hit in rows]

    def _count(self, query: Query) -> int:
        return int(self._searcher.search(query, 1, count=True).count)  # type: ignore[attr-defined]

    def _matches(self, query: Query, limit: int | None = None) -> list[tuple[float, tantivy.DocAddress]]:
        limit = min(limit or self._count(query), self._searcher.num_docs)
        return self._searcher.search(query, limit, count=False).hits if limit else []

    def _column(self, name: str, found: list[tuple[float, tantivy.DocAddress]]) -> list[Any]:
        return self._searcher.fast_field_values(name, [address for _, address in found]) if found else []


def _term(field: str, value: str | int) -> Query:
    return Query.term_query(_SCHEMA, field, value, index_option="basic")


def _any(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _any_impact(field: str, term: Term) -> Query:
    return _any(_term(field, f"{form}#{impact}") for form in term for impact in range(1, IMPACTS + 1))


def _scored(field: str, weights: Mapping[Term, float]) -> Iterator[Query]:
    for term, weight in weights.items():
        for form in term:
            for impact in range(1, IMPACTS + 1):
                yield Query.const_score_query(_term(field, f"{form}#{impact}"), _whole(weight * impact))


def _bonuses(field: str, weights: Mapping[Term, float]) -> Iterator[Query]:
    for term, weight in weights.items():
        yield Query.const_score_query(_any(_term(field, form) for form in term), _whole(weight * IMPACTS / 2))


def _whole(score: float) -> int:
    """Makes a score a whole number, since a sum of those does not depend on the order of the segments."""
    return max(1, round(100 * score))


def _pages_of(files: Collection[int] | None) -> Query:
    return Query.term_set_query(_SCHEMA, "of", list(files)) if files else Query.exists_query("of")


def _within(scope: Query, query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, Query.const_score_query(scope, 0)), (Occur.Must, query)])


class IndexFolder:
    """Reads and changes the index. A change is whole or absent after a crash, and processes take turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self) -> IndexReader:
        with self._opened() as index:
            return IndexReader(index.searcher())

    def add(self, files: Mapping[int, Sequence[Any]]) -> None:
        """Adds each file's records, in place of any that it has."""
        with self._opened() as index, _writing(index) as writer:
            for id, records in files.items():
                _delete(writer, id)
                for record in records:
                    writer.add_document(record)

    def keep(self, ids: Collection[int]) -> tuple[IndexReader, int] | None:
        """Removes all other files and counts them. Returns None if another process removed one of these."""
        with self._opened() as index:
            reader = IndexReader(index.searcher())
            if not reader.files.keys() >= set(ids):
                return None
            if not (others := reader.files.keys() - ids):
                return reader, 0
            with _writing(index) as writer:
                for id in others:
                    _delete(writer, id)
            index.reload()
            return IndexReader(index.searcher()), len(others)

    @contextmanager
    def _opened(self) -> Iterator[tantivy.Index]:
        try:
            make_folder(self.folder)
            with FileLock(self.folder.with_suffix(".lock")):
                try:
                    index = tantivy.Index(_SCHEMA, str(self.folder))
                except BaseException as error:
                    # It is damaged. A panic in Rust has no class that can be imported.
                    if not (isinstance(error, ValueError) or type(error).__name__ == "PanicException"):
                        raise
                    shutil.rmtree(self.folder, ignore_errors=True)
                    make_folder(self.folder)
                    index = tantivy.Index(_SCHEMA, str(self.folder))
                index.config_reader("manual")
                yield index
        except (ValueError, OSError) as error:
            raise PageError(
                f"Cannot use the index in {self.folder}: {error}. Check the free space there. "
                "If you delete that folder, it is built again from the cached text."
            ) from error


@contextmanager
def _writing(index: tantivy.Index) -> Iterator[tantivy.IndexWriter]:
    writer = index.writer(_WRITER_BYTES, 1)
    yield writer
    writer.commit()
    writer.wait_merging_threads()


def _delete(writer: tantivy.IndexWriter, id: int) -> None:
    for field in ("id", "of"):
        writer.delete_documents_by_query(_term(field, id))

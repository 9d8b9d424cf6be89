"""Search in a collection: first for the files, by their names, text and dates, and then for their pages."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from functools import cache

from docvqa.core.documents import Hit, SourceFile
from docvqa.core.views import View
from docvqa.text.find.dates import dates_in
from docvqa.text.find.file_names import FileNames, closeness, proper_nouns
from docvqa.text.find.grep import packed_matches
from docvqa.text.find.index import IndexedPage, IndexReader
from docvqa.text.find.page_search import names_in
from docvqa.text.find.passages import hit_on, ranked_chunks
from docvqa.text.find.search import rarity
from docvqa.text.find.terms import Term, query_terms

_LONGEST_QUERY = 2000
# Beside these, a file gets up to 1 for its whole text and up to 1 for its best page.
_NAME, _DATE, _NEWER = 5, 0.6, 0.02
_PROPER = 2
_PAGES_THAT_VOTE = 100
_FILES_SEARCHED, _MOST_FILES_WEIGHED = 10, 50
_PAGES_READ = 12
_IN_THE_NAME = 0.2


class CollectionSearch:
    """Searches the files that an index holds. A file is its position, and `ids` has each one's in the index.

    Copies have one id, and a file that could not be opened has none.
    """

    def __init__(
        self,
        index: IndexReader,
        files: Sequence[SourceFile],
        ids: Mapping[int, int],
        starts: Sequence[int],
        views: Sequence[View],
    ) -> None:
        self._index, self._files, self._ids, self._starts, self._views = index, files, ids, starts, views
        self._names = FileNames([file.name for file in files], index.languages)
        self._years = {
            file: max(self._names.dates[file].years or [index.files[id].year]) for file, id in ids.items()
        }
        distinct = sorted(set(self._years.values()))
        self._age = {year: rank / len(distinct) for rank, year in enumerate(distinct)}

    def files(self, query: str, among: Collection[int] | None) -> dict[int, float]:
        """Scores the files that match, the best first. Of copies, it gives the one whose name fits best."""
        index, terms, asked = self._index, self._terms(query), dates_in(query[:_LONGEST_QUERY])
        chosen = self._chosen(among)
        scope = None if among is None else {self._ids[file] for file in chosen}
        file_rarity = cache(index.file_rarity)
        proper = set(self._terms(" ".join(proper_nouns(asked.rest))))
        weights = {term: file_rarity(term) * (_PROPER if term in proper else 1) for term in terms}
        by_text = _relative(index.file_scores(weights), scope)
        by_page: dict[int, float] = {}
        for page in index.best_pages(index.page_weights(terms, None), scope, _PAGES_THAT_VOTE):
            by_page.setdefault(page.file, page.score)
        by_page = _relative(by_page, scope)
        rarest = rarity(1, len(index.files))
        by_name = self._names.scores(asked.rest, lambda term: min(1, file_rarity(term) / rarest))

        best: dict[int, tuple[float, int]] = {}
        for file in chosen:
            id = self._ids[file]
            date = closeness(asked, self._names.dates[file], index.files[id].year)
            score = _NAME * by_name.get(file, 0) + by_text.get(id, 0) + by_page.get(id, 0) + date / 10
            score *= 1 + _DATE * date + _NEWER * self._age[self._years[file]]
            if score > best.get(id, (0, 0))[0]:
                best[id] = score, file
        return {file: score for score, file in sorted(best.values(), key=lambda one: (-one[0], one[1]))}

    def pages(
        self, query: str, k: int, among: Collection[int] | None, shown: Container[int] | None
    ) -> list[Hit]:
        """Ranks the pages of the best files, each by its whole text, its best chunk and its file's score."""
        if not (chosen := self._chosen(among)) or k < 1:
            return []
        # A query may only name a page or a figure, which no file's words or name match.
        found = self.files(query, among) if chosen[1:] else {}
        ranked = found or dict.fromkeys(chosen[:_FILES_SEARCHED], 1.0)
        top = list(_relative(ranked, None).items())[: max(k, _FILES_SEARCHED)]
        files = {self._ids[file]: (file, score) for file, score in top}
        weights = self._index.page_weights(self._terms(query), list(files)[:_MOST_FILES_WEIGHED])
        # A word that has found the file by its name says little about the page.
        name = self._files[top[0][0]].name.casefold() if found else ""
        weights = {
            term: weight * (_IN_THE_NAME if term[0][2:] and term[0] in name else 1)
            for term, weight in weights.items()
        }

        def number(page: IndexedPage) -> int:
            return self._starts[files[page.file][0]] + page.page

        wanted = max(k, _PAGES_READ) * 5 if shown is None else len(self._views)
        matched = self._index.best_pages(weights, files, wanted)
        by_text = _relative({number(page): page.score for page in matched}, None)
        named = self._index.named_pages(names_in(query), files)
        if found and len(matched) < k and (silent := files.keys() - {page.file for page in matched}):
            # These were chosen for their names or dates alone.
            matched += [page for page in self._index.named_pages(["page:1"], silent) if not page.page]
        bonus = {number(page) for page in named}
        candidates = {
            number(page): page for page in (*matched, *named) if shown is None or number(page) in shown
        }

        def score(page: int, text: float) -> float:
            return files[candidates[page].file][1] * (text + (page in bonus) + 0.01)

        first = sorted(candidates, key=lambda page: (-score(page, by_text.get(page, 0)), page))
        read = {page: self._index.page(candidates[page].address) for page in first[: max(k, _PAGES_READ)]}
        chunks = {page: ranked_chunks(blocks, language, weights) for page, (language, blocks) in read.items()}
        by_chunk = _relative({page: own[0][0] if own else 0 for page, own in chunks.items()}, None)
        scores = {page: score(page, (by_text.get(page, 0) + by_chunk[page]) / 2) for page in read}
        return [
            hit_on(
                page, scores[page], query[:_LONGEST_QUERY], read[page][1], self._views[page].box, chunks[page]
            )
            for page in sorted(scores, key=lambda page: (-scores[page], page))[:k]
        ]

    def grep(self, pattern: str, among: Collection[int] | None) -> Iterator[Hit]:
        """Yields the matches in the order of the pages, and those of copies only once."""
        firsts: dict[int, int] = {}
        for file in self._chosen(among):
            firsts.setdefault(self._ids[file], self._starts[file])
        files = ((start, self._index.stored(self._index.files[id].address)) for id, start in firsts.items())
        return packed_matches(pattern, files)

    def _chosen(self, among: Collection[int] | None) -> list[int]:
        return [file for file in (self._ids if among is None else sorted(among)) if file in self._ids]

    def _terms(self, query: str) -> list[Term]:
        return query_terms(query[:_LONGEST_QUERY], self._index.languages)


def _relative(scores: Mapping[int, float], among: Container[int] | None) -> dict[int, float]:
    """Divides scores by the best of them."""
    kept = {key: score for key, score in scores.items() if among is None or key in among}
    best = max(kept.values(), default=0) or 1
    return {key: score / best for key, score in kept.items()}

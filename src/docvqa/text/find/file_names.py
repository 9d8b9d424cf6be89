"""Choosing and ranking files by their names, which hold words that run together, and dates."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, takewhile
from pathlib import PurePosixPath

from docvqa.text.find.dates import Dates, dates_in
from docvqa.text.find.search import rarity
from docvqa.text.find.terms import Term, query_terms, terms_in

_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['’]s\b")
_SHORTEST_PREFIX, _MOST_COMPLETIONS = 3, 20
# A word that many files' text has is still taken for a name to this extent, if it has a capital or not.
_CAPITALISED, _LOWER_CASE = 0.7, 0.35
_PREFIX = 0.8


class FileNames:
    """The names of a collection's files, with their folders. A file is its position among them."""

    def __init__(self, names: Sequence[str], languages: Sequence[str]) -> None:
        self._languages = languages
        self.dates = [dates_in(str(PurePosixPath(name).with_suffix(""))) for name in names]
        self._files: defaultdict[str, set[int]] = defaultdict(set)
        for position, dates in enumerate(self.dates):
            words = _WORD.findall(_CAMEL.sub(" ", dates.rest))
            text = " ".join([*words, *map("".join, pairwise(words))])
            for term in (term for language in languages for term in terms_in(text, language)):
                self._files[term].add(position)
        self._terms = sorted(self._files)

    def scores(self, query: str, distinctness: Callable[[Term], float]) -> dict[int, float]:
        """Gives a file up to 1 for each word of the query in its name: the less, the more names have it.

        `distinctness` is 1 for a term that no file's text has, and near 0 for one that all have.
        """
        best: dict[Term, dict[int, float]] = {}
        for word, is_capitalised in _words(query):
            for term in query_terms(word, self._languages):
                exact = set[int]().union(*(self._files.get(form, ()) for form in term))
                longer = self._completions(term[0]) - exact if word[0].isupper() else set()
                if not (exact or longer):
                    continue
                distinct = distinctness(term)
                weight = rarity(len(exact | longer), len(self.dates)) / rarity(1, len(self.dates))
                whole = max(distinct, _CAPITALISED if is_capitalised else _LOWER_CASE)
                begun = _PREFIX * (whole if word.isupper() else distinct)
                best.setdefault(
                    term, dict.fromkeys(exact, weight * whole) | dict.fromkeys(longer, weight * begun)
                )
        scores: defaultdict[int, float] = defaultdict(float)
        for files in best.values():
            for position, score in files.items():
                scores[position] += score
        return scores

    def _completions(self, start: str) -> set[int]:
        """Finds the names with a word that begins so, as `NORTHWINDTRADERS` does with Northwind."""
        if len(start) < _SHORTEST_PREFIX or not start.isalpha():
            return set()
        first = bisect_left(self._terms, start)
        terms = takewhile(lambda term: term.startswith(start), islice(self._terms, first, None))
        return set[int]().union(*(self._files[term] for term in islice(terms, _MOST_COMPLETIONS)))


def _words(query: str) -> Iterator[tuple[str, bool]]:
    """Yields each word, and each two and three written as one, with whether it is written like a name."""
    words = _WORD.findall(_POSSESSIVE.sub("", query))
    for start, word in enumerate(words):
        yield word, word != word.lower() and (start > 0 or word.isupper())
        for end in range(start + 2, min(start + 3, len(words)) + 1):
            yield "".join(words[start:end]).lower(), False


def proper_nouns(query: str) -> list[str]:
    return [word for word, is_capitalised in _words(query) if is_capitalised]


def closeness(asked: Dates, own: Dates, year_on_page: int) -> float:
    """How well a file's date fits those of a query, from 0 to 1. Its name's date goes before its page's."""
    years = own.years or [year_on_page]
    if not asked.years:
        return 0.5 * bool(asked.parts & own.parts)
    # A report gives earlier years beside its own, and may look one year ahead.
    latest = max(asked.years)
    if latest in years:
        fit = 0.8
    elif latest + 1 in years or not set(years).isdisjoint(asked.years):
        fit = 0.4
    else:
        fit = 0.25 * (latest - 1 in years)
    if asked.parts or own.parts:
        return fit * (1 + 0.25 * min(2, len(asked.parts & own.parts)))
    return fit * 1.2

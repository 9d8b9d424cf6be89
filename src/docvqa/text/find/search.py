"""BM25 search over one document. A saved index is named by the hash of its text, so it is never stale."""

import hashlib
import json
import math
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import bm25s
import numpy as np

from docvqa.core.documents import Hit
from docvqa.pages import Block
from docvqa.pages.own_cache import located
from docvqa.text.find.chunks import chunks_of, without_placeholders
from docvqa.text.find.terms import VERSION, languages_of, query_terms, terms_in
from docvqa.util.files import atomic_folder


class Index:
    """Ranks a document's chunks."""

    def __init__(self, pages: Sequence[Sequence[Block]], folder: Path) -> None:
        self._chunks = [(page, chunk) for page, blocks in enumerate(pages) for chunk in chunks_of(blocks)]
        texts = [chunk.text for _, chunk in self._chunks]
        self.characters = sum(map(len, texts))
        self.languages = languages_of([text_of(blocks) for blocks in pages])
        self._bm25 = Bm25(texts, [self.languages[page] for page, _ in self._chunks], folder)

    def search(self, query: str, k: int) -> list[Hit]:
        hits = []
        for position, score in islice(self._bm25.ranked(query), min(max(0, k), sys.maxsize)):
            page, chunk = self._chunks[position]
            hits.append(Hit(page, score, chunk.text, chunk.box))
        return hits


def saturated(count: int, length: float) -> float:
    """BM25's factor, from 0 to 1, for a term's count in a text that is `length` times the usual length."""
    return count / (count + 1.2 * (0.25 + 0.75 * length))


def rarity(count: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def text_of(blocks: Sequence[Block]) -> str:
    return without_placeholders("\n".join(block.text for block in blocks))


class Bm25:
    """Ranks texts, each of which has a language. `folder` keeps the latest index that was built."""

    def __init__(self, texts: list[str], languages: list[str], folder: Path) -> None:
        self._languages = [language for language, _ in Counter(languages).most_common()]
        digest = hashlib.sha256(json.dumps([bm25s.__version__, texts, languages]).encode()).hexdigest()
        path = located(folder / f"v{VERSION}-{digest[:32]}")
        try:
            self._bm25 = bm25s.BM25.load(path, show_progress=False)
        except (OSError, ValueError, EOFError):
            self._bm25 = _built(list(map(terms_in, texts, languages)), path)

    def ranked(self, query: str) -> Iterator[tuple[int, float]]:
        """Yields the position and score of each text that matches, the best first."""
        terms = list(dict.fromkeys(chain.from_iterable(query_terms(query, self._languages))))
        if self._bm25 and (known := self._bm25.get_tokens_ids(terms)):
            scores = self._bm25.get_scores_from_ids(known)
            for position in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]:
                yield int(position), float(scores[position])


def _built(corpus: list[list[str]], path: Path) -> Any:
    if not any(corpus):
        return None
    bm25 = bm25s.BM25()
    bm25.index(corpus, show_progress=False)
    # Saving may fail in a race with another process, and nothing is lost.
    with suppress(OSError):
        for older in path.parent.glob("v[0-9]*-*"):
            shutil.rmtree(older, ignore_errors=True)
        with atomic_folder(path) as partial:
            bm25.save(partial, show_progress=False)
    return bm25

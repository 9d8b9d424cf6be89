"""BM25 search over one document. Every word is indexed, and stop words are dropped from queries only.

A saved index is named by the hash of what it indexes, so it is never stale.
"""

import hashlib
import json
import re
import shutil
import sys
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

from docvqa.answers.values import without_thousands
from docvqa.core.documents import Hit
from docvqa.pages import Block
from docvqa.pages.own_cache import located
from docvqa.text.find.chunks import UNREADABLE, chunks_of
from docvqa.util.files import atomic_folder

_VERSION = 3
# Thai, kana, Han and Hangul, where spaces do not mark the words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_MARKS = "".join(mark for mark in map(chr, range(0x10000)) if unicodedata.category(mark) in ("Mn", "Mc"))
_WORD = rf"(?:[^\W_{_UNSPACED}]|(?<=[\w{_MARKS}])[{_MARKS}]|(?<=\d)\.(?=\d))+"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|{_WORD}(?:(?:-\n?|[_/&]|(?<!\d)\^){_WORD})*")
_JOINER = re.compile(r"[-\n_/&^]+")
_LETTERS_THEN_NUMBER = re.compile(r"([^\W\d_]{2,})(\d[\d.]*)")
_RAISED = re.compile("[⁰¹²³⁴-⁹]+")
# Accents, soft hyphens, the Arabic stretching stroke, and characters that only steer joining or direction.
_IGNORED = re.compile(
    r"[\u0300-\u036f\u00ad\u0640\u200b-\u200f\u202a-\u202e\u2066-\u2069]"
    r"|(?<=\w)['’](?:s|t|d|m|ll|re|ve)\b"
)
# The letters are those whose mark Unicode does not take apart from them.
_BARE = str.maketrans("øØłŁđĐħĦıٱ", "oOlLdDhHiا", _MARKS + "ء")
_DASHES = re.compile("[\u2010-\u2013\u2212]")
_STOP_WORDS = frozenset(word for word in STOPWORDS_EN_PLUS if len(word) > 1 or word in "ai")
_stemmers = threading.local()


class Index:
    def __init__(self, pages: Sequence[Sequence[Block]], folder: Path) -> None:
        self._chunks = [(page, chunk) for page, blocks in enumerate(pages) for chunk in chunks_of(blocks)]
        texts = [chunk.text for _, chunk in self._chunks]
        self.characters = sum(map(len, texts))
        self._bm25 = bm25_of(texts, folder)

    def search(self, query: str, k: int) -> list[Hit]:
        hits = []
        for position, score in islice(ranked(self._bm25, query), min(max(0, k), sys.maxsize)):
            page, chunk = self._chunks[position]
            hits.append(Hit(page, score, chunk.text, chunk.box))
        return hits


def ranked(bm25: Any, query: str) -> Iterator[tuple[int, float]]:
    """Yields the position and score of each indexed text that matches, the best first."""
    if bm25 and (known := bm25.get_tokens_ids(query_terms(query))):
        scores = bm25.get_scores_from_ids(known)
        for position in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]:
            yield int(position), float(scores[position])


def bm25_of(texts: list[str], folder: Path) -> Any:
    """Loads or builds the index of these texts, or None if they hold no word. `folder` keeps the latest."""
    digest = hashlib.sha256(json.dumps([bm25s.__version__, texts]).encode()).hexdigest()
    path = located(folder / f"v{_VERSION}-{digest[:32]}")
    try:
        return bm25s.BM25.load(path, show_progress=False)
    except (OSError, ValueError, EOFError):
        return _built(texts, path)


def _built(texts: list[str], path: Path) -> Any:
    corpus = [_stemmed(_words(text)) for text in texts]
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


def query_terms(query: str) -> list[str]:
    """Returns a query's terms without stop words. Capitals keep one, as in `IT budget` or `Exhibit A`."""
    words = list(_words(query))

    def counts(index: int, word: str) -> bool:
        deliberate = word.isupper() and (len(word) > 1 or index > 0 or len(words) == 1)
        return deliberate or word.casefold() not in _STOP_WORDS

    return list(dict.fromkeys(_stemmed([word for index, word in enumerate(words) if counts(index, word)])))


def _words(text: str) -> Iterator[str]:
    """Yields each word, and again without any marks, so either spelling finds it and its own ranks first."""
    for word in _written_words(text):
        yield word
        if not word.isascii():
            bare = unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).translate(_BARE))
            if bare and bare != word:
                yield bare


def _written_words(text: str) -> Iterator[str]:
    text = _RAISED.sub(r"^\g<0>", text.replace(UNREADABLE, " "))
    decomposed = without_thousands(unicodedata.normalize("NFKD", text))
    plain = unicodedata.normalize("NFC", _IGNORED.sub("", decomposed))
    for token in _TOKEN.finditer(_DASHES.sub("-", plain)):
        if run := token[1]:
            yield from run
            yield from map("".join, pairwise(run))
            if (bare := run.translate(_BARE)) != run:
                yield from (pair for pair in map("".join, pairwise(bare)) if pair not in run)
        else:
            parts = _JOINER.split(token[0])
            yield from parts
            # `FY2015` and `iOS9` are also written with a space, and OCR drops narrow ones.
            for part in parts:
                if fused := _LETTERS_THEN_NUMBER.fullmatch(part):
                    yield from fused.groups()
            # So `B-7` ranks above a `B` near a `7`, and a word broken over two lines is whole again.
            if len(parts) > 1:
                yield "-".join(parts) if all(map(str.isdigit, parts)) else "".join(parts)


def _stemmed(words: Iterable[str]) -> list[str]:
    # A stemmer is not thread-safe.
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    return list(_stemmers.english.stemWords([word.casefold() for word in words]))

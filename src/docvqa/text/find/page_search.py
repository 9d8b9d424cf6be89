"""Search for pages. Their ranks by best chunk and by whole text are fused, and a page or figure that the
query names comes first.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from docvqa.core.documents import Hit, SourceFile
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.pages.captions import REFERENCE, name_of
from docvqa.text.find.outline import captions_in, printed_numbers
from docvqa.text.find.passages import hit_on
from docvqa.text.find.search import Bm25, Index, text_of

_FUSION = 10
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_PAGE_WORDS: dict[str, int | str] = {"cover": 1, "last": "last", **{w: n for n, w in enumerate(_ORDINALS, 1)}}
_PAGE = r"(?:pages?|slides?|pp?\.)"
_NUMBERED = re.compile(
    rf"\b{_PAGE}\s*(?:no\.?\s*|number\s*|#)?(\d{{1,5}})(?:\s*(-|–|to|and|,)\s*(\d{{1,5}}))?\b", re.I
)
_COUNTED = re.compile(
    rf"\b({'|'.join(_ORDINALS)}|last|\d{{1,5}}(?:st|nd|rd|th)) {_PAGE}|\b(cover) page|\bthe (cover)\b", re.I
)
_MOST_IN_A_RANGE = 20


class PageIndex:
    """Ranks the pages of one document. `files` give each page a name that counts among its words."""

    def __init__(
        self,
        chunks: Index,
        pages: Sequence[Sequence[Block]],
        boxes: Sequence[Box],
        files: Sequence[SourceFile],
        folder: Path,
    ) -> None:
        self._chunks, self._pages, self._boxes = chunks, pages, boxes
        names = [file.name for file in files for _ in range(file.pages)] or [""] * len(pages)
        texts = [f"{name}\n{text_of(blocks)}" for name, blocks in zip(names, pages, strict=True)]
        self.characters = chunks.characters + sum(map(len, texts))
        self._bm25 = Bm25(texts, chunks.languages, folder)
        self._names = names_of_pages(pages, [box.height for box in boxes])

    def search(self, query: str, k: int) -> list[Hit]:
        best: dict[int, list[tuple[float, Block]]] = {}
        for hit in self._chunks.search(query, self.characters):
            best.setdefault(hit.page, []).append((hit.score, Block(hit.text, hit.box)))
        scores: defaultdict[int, float] = defaultdict(float)
        for ranking in (best, dict(self._bm25.ranked(query))):
            for rank, page in enumerate(ranking, start=1):
                scores[page] += _FUSION / (_FUSION + rank) / 2
        asked = names_in(query)
        for page, names in enumerate(self._names):
            if not asked.isdisjoint(names):
                scores[page] += 1
        return [
            hit_on(page, scores[page], query, self._pages[page], self._boxes[page], best.get(page, ()))
            for page in sorted(scores, key=lambda page: (-scores[page], page))[: max(0, k)]
        ]


def names_of_pages(pages: Sequence[Sequence[Block]], heights: Sequence[float]) -> list[set[str]]:
    """Returns what a query may call each page: by its place, its printed number or a caption on it."""
    printed = printed_numbers(pages, heights)
    names = []
    for page, blocks in enumerate(pages):
        numbers = [page + 1, *(map(int, printed[page].split("-")) if page in printed else ())]
        own = {f"page:{number}" for number in numbers} | {":".join(name) for name, _ in captions_in(blocks)}
        names.append(own | {"page:last"} if page == len(pages) - 1 else own)
    return names


def names_in(query: str) -> set[str]:
    """Returns the pages, figures and tables that a query names, as `names_of_pages` spells them."""
    numbers: list[int | str] = []
    for first, joiner, last in _NUMBERED.findall(query):
        ends = int(first), int(last or first)
        span = range(ends[0], ends[1] + 1)
        numbers += span if joiner.lower() not in ("and", ",") and 0 < len(span) <= _MOST_IN_A_RANGE else ends
    for word in ("".join(groups).lower() for groups in _COUNTED.findall(query)):
        numbers.append(_PAGE_WORDS.get(word) or int(word[:-2]))
    return {f"page:{n}" for n in numbers} | {":".join(name_of(one)) for one in REFERENCE.finditer(query)}

"""Search for pages. Their ranks by best chunk and by whole text are fused, and a page or figure that the
query names comes first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from docvqa.core.documents import Hit, SourceFile
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.pages.captions import REFERENCE, name_of
from docvqa.text.find.chunks import passage_around, without_placeholders
from docvqa.text.find.outline import captions_in, printed_numbers
from docvqa.text.find.search import Index, bm25_of, ranked

_FUSION = 10
_LONGEST_PASSAGE = 1500
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_PAGE = r"(?:pages?|slides?|pp?\.)"
_NUMBERED = re.compile(
    rf"\b{_PAGE}\s*(?:no\.?\s*|number\s*|#)?(\d{{1,5}})(?:\s*(-|–|to|and|,)\s*(\d{{1,5}}))?\b", re.I
)
_COUNTED = re.compile(
    rf"\b({'|'.join(_ORDINALS)}|last|\d{{1,5}}(?:st|nd|rd|th)) {_PAGE}|\b(cover) page|\bthe (cover)\b", re.I
)
_MOST_IN_A_RANGE = 20


class PageIndex:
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
        texts = [without_placeholders("\n".join(block.text for block in blocks)) for blocks in pages]
        self.characters = chunks.characters + sum(map(len, texts))
        self._bm25 = bm25_of([f"{name}\n{text}" for name, text in zip(names, texts, strict=True)], folder)
        self._printed: Mapping[int, str] = printed_numbers(pages, [box.height for box in boxes])
        self._captions: defaultdict[tuple[str, str], list[tuple[int, Block]]] = defaultdict(list)
        for page, blocks in enumerate(pages):
            for name, caption in captions_in(blocks):
                self._captions[name].append((page, caption))

    def search(self, query: str, k: int) -> list[Hit]:
        best: dict[int, Block] = {}
        for hit in self._chunks.search(query, self.characters):
            best.setdefault(hit.page, Block(hit.text, hit.box))
        scores: defaultdict[int, float] = defaultdict(float)
        for ranking in (best, dict(ranked(self._bm25, query))):
            for rank, page in enumerate(ranking, start=1):
                scores[page] += _FUSION / (_FUSION + rank) / 2
        captions = dict(
            one for name in map(name_of, REFERENCE.finditer(query)) for one in self._captions.get(name, ())
        )
        for page in {*captions, *self._named_pages(query)}:
            scores[page] += 1
        pages = sorted(scores, key=lambda page: (-scores[page], page))[: max(0, k)]
        return [
            Hit(page, scores[page], *self._passage(page, captions.get(page) or best.get(page)))
            for page in pages
        ]

    def _named_pages(self, query: str) -> Iterator[int]:
        """Yields the pages that a query names. A number means both its place and the page so printed."""
        numbers: list[int] = []
        for first, joiner, last in _NUMBERED.findall(query):
            ends = int(first), int(last or first)
            span = range(ends[0], ends[1] + 1)
            numbers += (
                span if joiner.lower() not in ("and", ",") and 0 < len(span) <= _MOST_IN_A_RANGE else ends
            )
        for word in ("".join(groups).lower() for groups in _COUNTED.findall(query)):
            known = {"cover": 1, "last": len(self._pages)} | {name: n for n, name in enumerate(_ORDINALS, 1)}
            numbers.append(known.get(word) or int(word[:-2]))
        yield from (number - 1 for number in numbers if 1 <= number <= len(self._pages))
        yield from (
            page
            for page, printed in self._printed.items()
            if set(map(int, printed.split("-"))) & set(numbers)
        )

    def _passage(self, page: int, chunk: Block | None) -> Block:
        if chunk is None:
            start = "\n".join(block.text for block in self._pages[page])[: _LONGEST_PASSAGE // 3]
            return Block(without_placeholders(start), self._boxes[page])
        return passage_around(chunk.box, self._pages[page], _LONGEST_PASSAGE) or chunk

"""Which blocks of a document's text turn up in what a model was told."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from docvqa.core.geometry import Box
from docvqa.pages import Block

_WORD = re.compile(r"\w+")
_ENOUGH_TRIPLES = 10
_MOST_REPEATS = 2


def quoted(pages: Sequence[Sequence[Block]], told: Iterable[str]) -> Iterator[tuple[int, Box]]:
    """Yields the blocks that are quoted whole or by a dozen words, unless page after page repeats them."""
    # Printed inside a list, a line break is spelt out.
    triples = {triple for text in told for triple in _triples(text.replace("\\n", " "))}
    repeats = Counter(block.text for blocks in pages for block in blocks)
    for page, blocks in enumerate(pages if triples else ()):
        for block in blocks:
            if repeats[block.text] <= _MOST_REPEATS and (own := _triples(block.text)):
                runs = (len(list(run)) for found, run in groupby(own, triples.__contains__) if found)
                if max(runs, default=0) >= min(len(own), _ENOUGH_TRIPLES):
                    yield page, block.box


def _triples(text: str) -> list[tuple[str, str, str]]:
    words = _WORD.findall(text.lower())
    return list(zip(words, words[1:], words[2:], strict=False))

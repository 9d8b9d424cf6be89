"""Which blocks of a document's text turn up in what a model was told."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from docvqa.pages import Block

_Triple = tuple[str, str, str]
_WORD = re.compile(r"\w+")
_ENOUGH_TRIPLES = 10
_MOST_REPEATS = 2


def quoted(pages: Sequence[Sequence[Block]], told: Iterable[str]) -> Iterator[tuple[int, Block, list[int]]]:
    """Yields the blocks that are quoted whole or by a dozen words, unless page after page repeats them.

    Each comes with its page, and the positions of the texts that quote it.
    """
    # Printed inside a list, a line break is spelt out.
    each = [set(_triples(text.replace("\\n", " "))) for text in told]
    triples = set[_Triple]().union(*each)
    repeats = Counter(block.text for blocks in pages for block in blocks)
    for page, blocks in enumerate(pages if triples else ()):
        for block in blocks:
            if (
                repeats[block.text] <= _MOST_REPEATS
                and (own := _triples(block.text))
                and _is_in(own, triples)
            ):
                yield page, block, [position for position, one in enumerate(each) if _is_in(own, one)]


def _is_in(own: Sequence[_Triple], told: set[_Triple]) -> bool:
    runs = (len(list(run)) for found, run in groupby(own, told.__contains__) if found)
    return max(runs, default=0) >= min(len(own), _ENOUGH_TRIPLES)


def _triples(text: str) -> list[_Triple]:
    words = _WORD.findall(text.lower())
    return list(zip(words, words[1:], words[2:], strict=False))

"""Headings, captions and printed page numbers, as a page's blocks reveal them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from docvqa.core.documents import Landmark
from docvqa.pages import Block
from docvqa.pages.captions import CAPTION, name_of

_NUMBERED_HEADING = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.? (?:\| )?[A-Z][^.|]{2,70}")
_PAGE_NUMBER = re.compile(r"(?<![\d.,/])\b\d{1,4}\b(?![.,]?\d|%)")
_LISTED = re.compile(r"\.{5}| \| ")
_LARGER = 1.25
_LONGEST_HEADING = 120
_MOST_REPEATS = 3
_MOST_ON_A_PAGE = 6
_START = 40
_MARGIN = 0.12


def captions_in(blocks: Sequence[Block]) -> list[tuple[tuple[str, str], Block]]:
    """Finds a page's captions, each with its name. One with dots or bars is in a list of figures."""
    found = ((CAPTION.match(block.text), block) for block in blocks if not _LISTED.search(block.text))
    return [
        (name_of(match), Block(" ".join(block.text.split()), block.box)) for match, block in found if match
    ]


def captions_of(pages: Sequence[Sequence[Block]]) -> list[Landmark]:
    """Finds a document's captions. One that repeats, as a running header's or a long table's, counts once."""
    found = [Landmark(page, one.text) for page, own in enumerate(pages) for _, one in captions_in(own)]
    first = {mark.text[:_START]: mark for mark in reversed(found)}
    return [mark for mark in found if first[mark.text[:_START]] is mark]


def line_height(block: Block) -> float:
    return min(block.box.height / (block.text.count("\n") + 1), block.box.width)


def headings_in(pages: Sequence[Sequence[Block]]) -> list[Landmark]:
    """Finds short blocks that are numbered or larger than most text, and are not on page after page."""
    heights: Counter[int] = Counter()
    for block in (block for blocks in pages for block in blocks):
        heights[round(line_height(block))] += len(block.text)
    body, found = max(heights, key=heights.__getitem__, default=0), []
    for page, blocks in enumerate(pages):
        # Many on one page are the entries of a list.
        is_list = sum(bool(_NUMBERED_HEADING.fullmatch(block.text)) for block in blocks) > _MOST_ON_A_PAGE
        for block in blocks:
            text, height = " ".join(block.text.split()), line_height(block)
            # A subsection's heading may stand so close to its paragraph that they are one block.
            if (first := _NUMBERED_HEADING.fullmatch(block.text.partition("\n")[0])) and "." in first[1]:
                text = first[0]
            if len(text) > _LONGEST_HEADING or sum(map(str.isalpha, text)) < max(3, len(text) / 2):
                continue
            if (numbered := _NUMBERED_HEADING.fullmatch(text)) and height >= 0.95 * body and not is_list:
                found.append(Landmark(page, text.replace(" | ", " "), 1 + numbered[1].count(".")))
            elif height >= _LARGER * body and " | " not in text and not CAPTION.match(text):
                found.append(Landmark(page, text, int(height < _LARGER**2 * body)))
    repeats = Counter(heading.text for heading in found)
    return [heading for heading in found if repeats[heading.text] <= _MOST_REPEATS]


def printed_numbers(pages: Sequence[Sequence[Block]], heights: Sequence[float]) -> Mapping[int, str]:
    """Finds the number that is printed on each page. A spread of two pages has both, as in 16-17."""
    single, double = (_counting(pages, heights, step) for step in (1, 2))
    if len(double) > len(single):
        return {page: f"{number // 2 * 2}-{number // 2 * 2 + 1}" for page, number in double.items()}
    return {page: str(number) for page, number in single.items()}


def _counting(pages: Sequence[Sequence[Block]], heights: Sequence[float], step: int) -> dict[int, int]:
    """Finds the numbers in top and bottom margins that count along with those of two pages nearby."""
    offsets: list[dict[int, int]] = []
    for page, (blocks, height) in enumerate(zip(pages, heights, strict=True)):
        marginal = (
            block.text for block in blocks if not _MARGIN < block.box.centre[1] / height < 1 - _MARGIN
        )
        texts = sorted((text for text in marginal if len(text) < _LONGEST_HEADING), key=len, reverse=True)
        offsets.append(
            {int(n) - step * page: len(text) for text in texts for n in _PAGE_NUMBER.findall(text)}
        )
    printed = {}
    for page, own in enumerate(offsets):
        near = Counter(
            offset for other in offsets[max(0, page - 3) : page + 4] for offset in other.keys() & own
        )
        # Of several, the one with the least text around it.
        if counting := [offset for offset, pages_with_it in near.items() if pages_with_it > 2]:
            printed[page] = step * page + min(sorted(counting), key=own.__getitem__)
    return printed

"""Headings, captions and printed page numbers, as a page's blocks reveal them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from docvqa.core.documents import Landmark
from docvqa.pages import Block
from docvqa.pages.captions import CAPTION, name_of
from docvqa.text.find.chunks import is_row
from docvqa.text.find.tables import rows_in

_NUMBERED_HEADING = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.? [A-Z][^.|]{2,70}")
_SECTION = re.compile(
    r"(?i:item|note|part|chapter|section|article|appendix) (?:\d+[A-Z]?|[IVX]+|[A-Z])\b"
    r"[.:—– -]+[A-Z][^.\n]{2,110}"
)
_PAGE_NUMBER = re.compile(r"(?<![\d.,/])\b\d{1,4}\b(?![.,]?\d|%)")
_LISTED = re.compile(r"\.{5}| \| ")
_PAGE_NUMBER_AT_START = re.compile(r"^\d+ ")
_UNFINISHED = re.compile(r"(?:\b(?:of|and|for|the|in|to)|[&,-])$", re.IGNORECASE)
_CONTINUATION = re.compile(r"(?i:and|of|for|&) |[a-z]")
_LONG_TABLE = 10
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
    """Finds a document's captions, and the titles of its long tables.

    One that repeats, as a running header's or a continued table's, counts once.
    """
    found: dict[str, Landmark] = {}
    for page, blocks in enumerate(pages):
        for _, caption in captions_in(blocks):
            found.setdefault(caption.text[:_START], Landmark(page, caption.text))
        for title in (rows.caption for rows in rows_in(blocks) if len(rows.cells) >= _LONG_TABLE):
            if title and _is_a_title(title):
                found.setdefault(title, Landmark(page, title))
    return list(found.values())


def _is_a_title(text: str) -> bool:
    return not (CAPTION.match(text) or text.endswith((".", ":")) or text[0].islower() or text[0] == "(")


def line_height(block: Block) -> float:
    return min(block.box.height / (block.text.count("\n") + 1), block.box.width)


def headings_in(pages: Sequence[Sequence[Block]]) -> list[Landmark]:
    """Finds short blocks that are numbered or larger than most text, and are not on page after page."""
    heights: Counter[int] = Counter()
    for block in (block for blocks in pages for block in blocks if not is_row(block)):
        heights[round(line_height(block))] += len(block.text)
    body, found = max(heights, key=heights.__getitem__, default=0), []
    for page, blocks in enumerate(pages):
        # Many on one page are the entries of a list.
        is_list = (
            sum(
                bool(_NUMBERED_HEADING.fullmatch(block.text) or _SECTION.fullmatch(block.text))
                for block in blocks
            )
            > _MOST_ON_A_PAGE
        )
        for block, height in _with_whole_headings(blocks, _LARGER * body):
            text = " ".join(block.text.split())
            # A subsection's heading may stand so close to its paragraph that they are one block.
            if (first := _NUMBERED_HEADING.fullmatch(block.text.partition("\n")[0])) and "." in first[1]:
                text = first[0]
            elif section := _SECTION.fullmatch(block.text.partition("\n")[0]):
                text = section[0]
            if len(text) > _LONGEST_HEADING or sum(map(str.isalpha, text)) < max(3, len(text) / 2):
                continue
            if (numbered := _NUMBERED_HEADING.fullmatch(text)) and height >= 0.95 * body and not is_list:
                found.append(Landmark(page, text, 1 + numbered[1].count(".")))
            elif _SECTION.fullmatch(text) and height >= 0.95 * body and not is_list:
                found.append(Landmark(page, text, 1))
            elif height >= _LARGER * body and not (CAPTION.match(text) or _is_a_quotation(text)):
                found.append(Landmark(page, text, int(height < _LARGER**2 * body)))
    # A footer differs from page to page only in its number.
    repeats = Counter(_PAGE_NUMBER_AT_START.sub("", heading.text) for heading in found)
    return [one for one in found if repeats[_PAGE_NUMBER_AT_START.sub("", one.text)] <= _MOST_REPEATS]


def _with_whole_headings(blocks: Sequence[Block], large: float) -> list[tuple[Block, float]]:
    """Joins the large lines that are set as one heading. Gives each block, but for rows, its line height."""
    whole: list[tuple[Block, float]] = []
    for block in (block for block in blocks if not is_row(block)):
        height = line_height(block)
        own = (
            n for n in reversed(range(len(whole))[-_MOST_ON_A_PAGE:]) if _goes_on(*whole[n], block, height)
        )
        if height >= large and (n := next(own, None)) is not None and whole[n][1] >= large:
            above, its_height = whole[n]
            whole[n] = (
                Block(f"{above.text}\n{block.text}", above.box.union(block.box)),
                max(height, its_height),
            )
        else:
            whole.append((block, height))
    return whole


def _goes_on(above: Block, its_height: float, block: Block, height: float) -> bool:
    """Whether a large block is the next line of a heading. Lines in capitals may differ in size."""
    a, b, (low, high) = above.box, block.box, sorted((its_height, height))
    is_under = a.x1 < b.x2 and b.x1 < a.x2 and -low < b.y1 - a.y2 < high and a.y1 < b.y1
    is_unfinished = bool(_UNFINISHED.search(above.text) or _CONTINUATION.match(block.text))
    is_alike = high < 1.1 * low or (above.text + block.text).isupper()
    return is_under and (is_unfinished or is_alike) and not _NUMBERED_HEADING.fullmatch(block.text)


def _is_a_quotation(text: str) -> bool:
    """Whether large text is a pull quote, which is in quotation marks or is a whole sentence."""
    is_quoted = text[0] in '“„«"‘「' or text[-1] in '”»"」'
    return text.count(" ") >= 4 and (is_quoted or (text.endswith(".") and text.count(" ") >= 7))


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

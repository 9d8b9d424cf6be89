"""Headings, captions and printed page numbers, as a page's blocks reveal them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

from docvqa.core.documents import Landmark
from docvqa.pages import Block
from docvqa.pages.captions import CAPTION, name_of
from docvqa.pages.list_items import begins_an_item
from docvqa.text.find.chunks import adjoins, is_row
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
_LONGEST_PLAIN_HEADING = 80
# Beyond so many headings in all, those of the text's own size would bury the others.
_MOST_WITH_PLAIN = 100
_PLAIN_LEVEL = 3
_TICK_BOX = re.compile(r"[☐☑☒]|\[[x ]\]")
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
        tables = [rows for rows in rows_in(blocks) if rows.title]
        whole = {blocks[rows.title[0]].box: rows.caption for rows in tables}
        for _, caption in captions_in(blocks):
            found.setdefault(caption.text[:_START], Landmark(page, whole.get(caption.box) or caption.text))
        for rows in tables:
            if len(rows.cells) >= _LONG_TABLE and rows.caption and _is_a_title(blocks[rows.title[0]].text):
                found.setdefault(rows.caption, Landmark(page, rows.caption))
    return list(found.values())


def _is_a_title(text: str) -> bool:
    is_sentence = text.endswith(":") or (text.endswith(".") and text.count(" ") > 5)
    return not (CAPTION.match(text) or is_sentence or text[0].islower() or text[0] == "(")


def is_short_and_open(text: str) -> bool:
    """Whether a text is as short as a heading, and ends without a stop."""
    return 0 < len(text) <= _LONGEST_HEADING and text[-1] not in ".,;:。；：" and " | " not in text


def heading_over(number: int, blocks: Sequence[Block]) -> str | None:
    """Returns the last heading before a block of a page, unless the block is one itself."""
    found = next((n for n in range(number, -1, -1) if _stands_over_text(n, blocks)), number)
    return blocks[found].text if found < number else None


def _stands_over_text(number: int, blocks: Sequence[Block]) -> bool:
    """Whether a block is a line that stands alone over text, as a heading of the text's own size does."""
    if number + 1 >= len(blocks):
        return False
    (text, box), below = blocks[number], blocks[number + 1]
    if len(text) > _LONGEST_PLAIN_HEADING or "\n" in text or not is_short_and_open(text):
        return False
    if not text[0].isalnum() or text[0].islower() or sum(map(str.isalpha, text)) < max(3, len(text) / 2):
        return False
    is_label = is_short_and_open(below.text) and not begins_an_item(below.text, ":")
    line = box.height
    is_placed = -4 * line < box.x1 - below.box.x1 < line or abs(box.centre[0] - below.box.centre[0]) < line
    return (
        not (is_label or below.text[:1].islower())
        and is_placed
        and 0 <= below.box.y1 - box.y2 < 2 * line
        and (is_row(below) or line >= 0.8 * line_height(below))
        and not (
            CAPTION.match(text)
            or _TICK_BOX.search(text)
            or (number and adjoins(blocks[number - 1], blocks[number]))
        )
    )


def line_height(block: Block) -> float:
    return min(block.box.height / (block.text.count("\n") + 1), block.box.width)


def headings_in(pages: Sequence[Sequence[Block]]) -> list[Landmark]:
    """Finds short blocks that are numbered, large or alone over text, and are not on page after page."""
    body, found = _body_height(pages), []
    lesser = set[Landmark]()
    # A running header stands over text on only some of its pages.
    lines = Counter(_PAGE_NUMBER_AT_START.sub("", block.text) for blocks in pages for block in blocks)
    for page, blocks in enumerate(pages):
        # Many on one page are the entries of a list.
        is_list = (
            sum(
                bool(_NUMBERED_HEADING.fullmatch(block.text) or _SECTION.fullmatch(block.text))
                for block in blocks
            )
            > _MOST_ON_A_PAGE
        )
        plain = {block for number, block in enumerate(blocks) if _stands_over_text(number, blocks)}
        plain = {
            block for block in plain if lines[_PAGE_NUMBER_AT_START.sub("", block.text)] <= _MOST_REPEATS
        }
        for block, height in _with_whole_headings(blocks, _LARGER * body):
            text = " ".join(block.text.split())
            # A subsection's heading may stand so close to its paragraph that they are one block.
            if (first := _NUMBERED_HEADING.fullmatch(block.text.partition("\n")[0])) and "." in first[1]:
                text = first[0]
            elif section := _SECTION.fullmatch(block.text.partition("\n")[0]):
                text = text if block.text.isupper() and _SECTION.fullmatch(text) else section[0]
            if len(text) > _LONGEST_HEADING or sum(map(str.isalpha, text)) < max(3, len(text) / 2):
                continue
            if _TICK_BOX.search(text):
                continue
            if (numbered := _NUMBERED_HEADING.fullmatch(text)) and height >= 0.95 * body and not is_list:
                found.append(Landmark(page, text, 1 + numbered[1].count(".")))
            elif _SECTION.fullmatch(text) and height >= 0.95 * body and not is_list:
                found.append(Landmark(page, text, 1))
            elif height >= _LARGER * body and not (CAPTION.match(text) or _is_a_quotation(text)):
                found.append(Landmark(page, text, int(height < _LARGER**2 * body)))
            elif block in plain and height >= 0.8 * body:
                found.append(Landmark(page, text, _PLAIN_LEVEL))
                lesser.add(found[-1])
    if len(found) > _MOST_WITH_PLAIN:
        found = [heading for heading in found if heading not in lesser]
    # A footer differs from page to page only in its number.
    repeats = Counter(_PAGE_NUMBER_AT_START.sub("", heading.text) for heading in found)
    return [one for one in found if repeats[_PAGE_NUMBER_AT_START.sub("", one.text)] <= _MOST_REPEATS]


def _body_height(pages: Sequence[Sequence[Block]]) -> float:
    """Returns the median line height of the characters outside tables."""
    blocks = (block for own in pages for block in own if not is_row(block))
    heights = sorted((line_height(block), len(block.text)) for block in blocks)
    counts = list(accumulate(count for _, count in heights))
    return heights[bisect_left(counts, counts[-1] / 2)][0] if heights else 0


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

"""Regular expressions over a document's blocks."""

from collections.abc import Sequence

from docvqa.core.documents import Hit
from docvqa.core.errors import ToolError
from docvqa.pages import Block

_CONTEXT_BYTES = 600


def matches(pattern: str, pages: Sequence[Sequence[Block]]) -> list[Hit]:
    """Finds the blocks that match. RE2 takes linear time, whatever pattern a model has written."""
    import pyarrow as pa
    from pyarrow import compute

    blocks = [(page, block) for page, own in enumerate(pages) for block in own]
    texts = [" ".join(block.text.split()).encode(errors="replace") for _, block in blocks]
    try:
        column = pa.array([*texts, b""], pa.large_string())
        starts = compute.find_substring_regex(column, pattern, ignore_case=True).to_pylist()
    except pa.ArrowInvalid as error:
        raise ToolError(
            f"{error}. For look-arounds or back-references, use `re` on the pages' texts."
        ) from None
    found = zip(blocks, texts, starts, strict=False)
    return [
        Hit(page, 0, _around(text, start), block.box) for (page, block), text, start in found if start >= 0
    ]


def _around(text: bytes, start: int) -> str:
    first, last = max(0, start - _CONTEXT_BYTES), start + _CONTEXT_BYTES
    before, after = "…" if first else "", "…" if last < len(text) else ""
    return before + text[first:last].decode(errors="ignore") + after

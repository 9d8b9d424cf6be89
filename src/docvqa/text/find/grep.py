"""Regular expressions over a document's text. RE2 takes linear time, whatever a model has written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from docvqa.core.documents import Hit
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text.find.chunks import joined, runs_on

_CONTEXT_BYTES = 600
# A pattern is compiled for each table, so small files are searched together.
_BYTES_AT_ONCE = 4_000_000
_BEYOND_RE2 = re.compile(r"\(\?<?[=!]|\(\?P=|\\[1-9]")


def matches(pattern: str, pages: Sequence[Sequence[Block]]) -> Iterator[Hit]:
    return _matches(pattern, [(0, _table(pages))])


def packed(pages: Sequence[Sequence[Block]]) -> bytes:
    """Packs a file's blocks in the form that is quickest to search."""
    import pyarrow as pa

    table, sink = _table(pages), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())


def packed_matches(pattern: str, files: Iterable[tuple[int, bytes]]) -> Iterator[Hit]:
    """Searches packed files, each of which comes with its first page."""
    import pyarrow as pa

    tables, size = [], 0
    for start, data in files:
        table = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        tables.append((start, table))
        size += table.get_total_buffer_size()
        if size > _BYTES_AT_ONCE:
            yield from _matches(pattern, tables)
            tables, size = [], 0
    yield from _matches(pattern, tables or [(0, _table([]))])


def _paragraphs(blocks: Sequence[Block]) -> list[Block]:
    """Joins the parts of a paragraph, as far as a hit would show all of it."""
    whole = list(blocks[:1])
    for above, block in pairwise(blocks):
        # Only a cut within a sentence can part what a pattern spans.
        is_cut = not above.text.endswith(".") and runs_on(above, block)
        if is_cut and len(f"{whole[-1].text} {block.text}".encode(errors="replace")) <= 2 * _CONTEXT_BYTES:
            whole[-1] = joined([whole[-1], block])
        else:
            whole.append(block)
    return whole


def _table(pages: Sequence[Sequence[Block]]) -> Any:
    import pyarrow as pa

    pages = list(map(_paragraphs, pages))
    blocks = [block for own in pages for block in own]
    texts = [" ".join(block.text.split()).encode(errors="replace") for block in blocks]
    return pa.table(
        {
            "page": pa.array([page for page, own in enumerate(pages) for _ in own], pa.int32()),
            "text": pa.array(texts, pa.large_string()),
            "box": pa.array([block.box.rounded() for block in blocks], pa.list_(pa.int64(), 4)),
        }
    )


def _matches(pattern: str, tables: Sequence[tuple[int, Any]]) -> Iterator[Hit]:
    import pyarrow as pa
    from pyarrow import compute

    # Without any text, a bad pattern would pass.
    chunks = [
        *(chunk for _, table in tables for chunk in table["text"].chunks),
        pa.array([""], pa.large_string()),
    ]
    try:
        found = compute.match_substring_regex(pa.concat_arrays(chunks), pattern, ignore_case=True)
    except (pa.ArrowInvalid, UnicodeError) as error:
        fix = (
            "There are no look-arounds or back-references: match more widely, and choose among the hits."
            if _BEYOND_RE2.search(pattern)
            else r"To match a sign such as ( [ $ + or *, put a backslash before it, as in \(1,200\)."
        )
        raise ToolError(f"{error}. {fix}") from None
    row = 0
    for first_page, table in tables:
        own, row = found.slice(row, len(table)), row + len(table)
        if own.true_count:
            rows = table.filter(own)
            starts = compute.find_substring_regex(rows["text"], pattern, ignore_case=True).to_pylist()
            for one, start in zip(rows.to_pylist(), starts, strict=True):
                yield Hit(first_page + one["page"], 0, _around(one["text"].encode(), start), Box(*one["box"]))


def _around(text: bytes, start: int) -> str:
    start = start if len(text) > 2 * _CONTEXT_BYTES else _CONTEXT_BYTES
    first, last = max(0, start - _CONTEXT_BYTES), start + _CONTEXT_BYTES
    before, after = "…" if first else "", "…" if last < len(text) else ""
    return before + text[first:last].decode(errors="ignore") + after

"""Makes a document's outline from its bookmarks and text layers, so that it waits for no OCR."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Landmark, Outline
from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import Layer
from docvqa.pages.own_cache import located
from docvqa.text.find.outline import captions_of, headings_in, printed_numbers
from docvqa.util.files import short_hash, write_atomic

_SURVEYED_PAGES = 300
# The headings of a pile of invoices tell nothing that their names do not.
_SURVEYED_FILES = 20
# A larger collection's files are each surveyed when they are asked for.
_SURVEYED_PAGES_OF_A_COLLECTION = 100
_PAGES_AT_ONCE = 8
_LEAST_BOOKMARKS = 3
_WORDS_OF_A_STAMP = 20
# Raise it when the same pages come to give another outline.
_REVISION = 1
_UNREAD = Layer()


async def survey(document: OpenDocument, folder: Path) -> Outline:
    """Returns the document's outline, which is kept in `folder` once every page of it could be surveyed."""
    is_long = document.is_collection and len(document.views) > _SURVEYED_PAGES_OF_A_COLLECTION
    if is_long or len(document.sources) > _SURVEYED_FILES:
        return await outline_of(document, (), ())
    views = document.views[:_SURVEYED_PAGES]
    keys = [document.page_key(view.page) for view in views]
    source = [_REVISION, document.sources, len(document.views), keys]
    path, stored = located(folder / f"{short_hash(source)}.json"), TypeAdapter(Outline)
    with suppress(OSError, ValidationError):
        return stored.validate_json(path.read_bytes())

    pages: list[Sequence[Block]] = []
    scans, is_whole = [], True
    for start in range(0, len(views), _PAGES_AT_ONCE):
        batch = views[start : start + _PAGES_AT_ONCE]
        layers = await gather_or_cancel(_layer(document, view.page) for view in batch)
        for view, layer in zip(batch, layers, strict=True):
            is_whole &= layer is not _UNREAD
            pages.append(layer.blocks if layer and not layer.unmapped else ())
            if layer is None or _is_scan(layer, view.box):
                scans.append(view.page)
    outline = await outline_of(document, pages, scans)
    if is_whole:
        with suppress(OSError, PydanticSerializationError):
            write_atomic(path, stored.dump_json(outline))
    return outline


async def outline_of(
    document: OpenDocument, pages: Sequence[Sequence[Block]], scans: Sequence[int]
) -> Outline:
    """Makes the outline from the blocks of the first pages."""
    views = document.views[: len(pages)]
    bookmarks, labels = await document.contents(len(views))
    printed = {**labels, **printed_numbers(pages, [view.size[1] for view in views])}
    files = zip(document.sources, document.starts, strict=False)
    return Outline(
        files=[Landmark(start, file.name) for file, start in files],
        headings=bookmarks if len(bookmarks) >= _LEAST_BOOKMARKS else headings_in(pages),
        captions=captions_of(pages),
        scans=scans,
        printed=dict(sorted(printed.items())),
        stops_at=len(views) if 0 < len(views) < len(document.views) else None,
    )


async def _layer(document: OpenDocument, page: int) -> Layer | None:
    try:
        return await document.layer(page)
    except PageError:
        # It fails again when it is looked at, and need not stop work on the others.
        return _UNREAD


def _is_scan(layer: Layer, page: Box) -> bool:
    covered = sum(image.box.area for image in layer.images) > page.area / 2
    return covered and len(layer.shown) + len(layer.unmapped) < _WORDS_OF_A_STAMP

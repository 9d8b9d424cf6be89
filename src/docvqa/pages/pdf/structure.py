"""What a PDF says of its own structure. These run in a PDF worker."""

import io
import re
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from pypdfium2 import PdfiumError

from docvqa.core.documents import Landmark

_MOST_BOOKMARKS = 5000
_CHANCE = re.compile(
    rb"(?<=/CreationDate\(D:)\d{14}|(?<=/ID\[<)[0-9A-F]{32}|(?<=[0-9A-F]><)[0-9A-F]{32}(?=>\])"
)


def contents(pdf: Any) -> tuple[list[Landmark], list[str]]:
    """Returns the bookmarks, and each page's label, which is empty if the file gives none."""
    bookmarks = []
    for mark in islice(pdf.get_toc(), _MOST_BOOKMARKS):
        target, title = mark.get_dest(), " ".join(mark.get_title().split())
        if title and target and (page := target.get_index()) is not None:
            bookmarks.append(Landmark(page, title, mark.level))
    return bookmarks, [pdf.get_page_label(page) for page in range(len(pdf))]


def attachments(pdf: Any) -> list[tuple[str, bytes]]:
    found = []
    for attachment in map(pdf.get_attachment, range(pdf.count_attachments())):
        # PDFium has no data for an empty one, and LibreOffice attaches the pages' own source.
        with suppress(PdfiumError):
            if not (name := attachment.get_name()).startswith("Original.od"):
                found.append((name, bytes(attachment.get_data())))
    return found


def copy_of(pdf: Any, pages: list[int]) -> bytes | None:
    """Returns a new PDF of those pages, or None if they are the whole file."""
    if pages == list(range(len(pdf))):
        return None
    with closing(type(pdf).new()) as part, io.BytesIO() as file:
        part.import_pages(pdf, pages)
        part.save(file)
        # PDFium writes the time and a random id, and a request must be the same each time to be cached.
        return _CHANCE.sub(lambda found: b"1" * len(found[0]), file.getvalue())

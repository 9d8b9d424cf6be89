"""A document before it is opened, its pages once it is, and its text."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage, ImageLimits
from docvqa.core.views import Edited, Picture, View

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Snapshot:
    """A document's files at one moment. An episode's pixels, text and record all come from one."""

    paths: tuple[Path, ...]
    digests: tuple[str, ...]
    """The SHA-256 of each file."""
    salt: tuple[str, ...] = ()
    """Whatever else decides the document's pages."""

    @property
    def digest(self) -> str:
        """A hash that changes when the content does, and not when it is moved or copied."""
        return hashlib.sha256(" ".join([*self.digests, *self.salt]).encode()).hexdigest()


class Document(Protocol):
    """Says where a question's pages are, and reads nothing until it is asked.

    Its methods block, are thread-safe and raise `PageError`.
    """

    @property
    def id(self) -> str: ...

    @property
    def max_pages(self) -> int | None:
        """The number of pages past which the rest are left out."""

    def files(self) -> Sequence[Path]:
        """Lists its files, in reading order."""

    def snapshot(self) -> Snapshot:
        """Lists and hashes the files that it has now."""

    def weight(self) -> float:
        """Guesses its length at next to no cost, so that long documents can start first."""


class Pages(Protocol):
    """An open document. The work runs off the event loop; what cannot be read raises `PageError`."""

    @property
    def views(self) -> Sequence[View]:
        """One whole view of each page."""

    async def pixels(self, picture: Picture) -> "Image":
        """Returns exactly what Pillow gives when the view's operations are applied to the page."""

    async def encode(self, picture: Picture, limits: ImageLimits) -> EncodedImage:
        """Encodes the picture as a model is to see it. An empty picture raises `ToolError`."""

    async def keep(self, image: "Image", origin: View | None) -> Edited:
        """Stores pixels of any mode, so that they can be shown and recorded."""

    async def as_pdfs(self, pages: Sequence[int]) -> list[bytes]:
        """Returns a PDF of those pages for each file that has some: the file itself if they are all of it."""


@dataclass(frozen=True)
class Hit:
    page: int
    score: float
    text: str
    box: Box
    heading: str | None = None
    """The last heading before it on its page."""
    caption: str | None = None
    columns: Sequence[str] = ()
    """The caption and the column names of the table that it is of, unless its text has them."""
    origin: str | None = None
    """Where its page's text came from."""
    also: "Hit | None" = None
    """Another passage of its page that matches nearly as well."""


class SourceFile(NamedTuple):
    """One of the files that a document is made of."""

    name: str
    pages: int


def page_in_file(files: Sequence[SourceFile], page: int) -> tuple[str, int] | None:
    """Returns the name of a page's file and its number there, from 1, or None if no files are named."""
    for file in files:
        if page < file.pages:
            return file.name, page + 1
        page -= file.pages
    return None


@dataclass(frozen=True)
class Landmark:
    """A bookmark, a heading or a caption. The outermost `level` is 0."""

    page: int
    text: str
    level: int = 0


@dataclass(frozen=True)
class Outline:
    """What a document says of its own structure."""

    files: Sequence[Landmark]
    """Where each file begins, if the document is several files of the user's."""
    headings: Sequence[Landmark]
    captions: Sequence[Landmark]
    scans: Sequence[int]
    printed: Mapping[int, str] = field(default_factory=dict)
    """The number that is printed on a page."""
    stops_at: int | None = None
    """The first page that was not surveyed, in a long document. Bookmarks go on past it."""


@dataclass(frozen=True)
class Figure:
    page: int
    kind: Literal["picture", "chart", "table"]
    box: Box
    caption: str | None


@dataclass(frozen=True)
class Table:
    """A table's part on one page. `columns` are whole names, which are empty if it has no header."""

    page: int
    box: Box
    columns: list[str]
    rows: list[list[str]]
    caption: str | None


class FileHit(NamedTuple):
    """A file that a query finds: its name, its first page in the document and its number of pages."""

    name: str
    first_page: int
    pages: int


FileChoice = str | Sequence[str] | None
"""Some of a document's files, each by its name, its folder or a glob. None is all of them."""


class DocumentText(Protocol):
    """A document's text, which is read on first use. Its page numbers and boxes are those of its views.

    Asking for a page that cannot be read raises `PageError`. Asking for the whole document goes without it.
    """

    def within(self, views: Sequence[Picture]) -> "DocumentText":
        """Returns the text of these views of the document, numbered and placed as they are."""

    @property
    def unread(self) -> Sequence[int]:
        """The pages that have been left out so far, because they cannot be read."""

    def file_of(self, page: int) -> tuple[str, int] | None:
        """Returns the name of a page's file and its number there, from 1, if there are several files."""

    def page_of(self, file: str, number: int) -> int:
        """Returns the page that has a number, from 1, in a file. Raises `ToolError` if there is none."""

    def copies_of(self, page: int) -> list[str]:
        """Returns the names of the other files that are the same as a page's own."""

    @property
    def file_count(self) -> int:
        """The number of the user's files that it is made of, or 1."""

    async def page_texts(self, pages: Sequence[int] | None = None) -> list[str]:
        """Returns the text of those pages, or of all, and waits for no others."""

    async def text_in(self, view: View) -> tuple[str, str | None]:
        """Returns the text that a view shows, and where its page's text came from."""

    async def search(self, query: str, k: int) -> list[Hit]:
        """Ranks short passages by BM25."""

    async def search_pages(self, query: str, k: int, files: FileChoice = None) -> list[Hit]:
        """Ranks pages as the retriever does, and gives each with its best paragraph or table."""

    async def grep(self, pattern: str, files: FileChoice = None, most: int | None = None) -> list[Hit]:
        """Finds the paragraphs, rows and labels that match, and stops at `most`."""

    async def files(self, query: str, k: int) -> list[FileHit]:
        """Ranks the files by their names, their text and their dates. Copies come once."""

    async def outline(self, file: str | None = None) -> Outline:
        """Surveys the document's structure, and waits for no OCR. For one `file`, it waits for its text."""

    async def tables(self, page: int) -> list[Table]:
        """Returns a page's tables. One that began earlier has the columns and caption of its first page."""

    async def figures(self, pages: Sequence[int]) -> list[Figure]:
        """Finds the pictures, charts and tables on those pages, and waits for no OCR."""

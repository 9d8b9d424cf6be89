"""The text of files' pages on disk: `<file's digest>/page_<n>.md`, and `page_<n>.json` with the boxes.

The JSON file says which page and engine the Markdown came from. Markdown that it does not vouch for
is the user's: it is used as it is, and never overwritten.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from docvqa.core.errors import PageError
from docvqa.pages import Block
from docvqa.pages.own_cache import writable
from docvqa.text.engines import Origin, PageText
from docvqa.util.files import make_folder, remove_abandoned, write_atomic

_VERSION = 1


class Sidecar(BaseModel, defer_build=True):
    """What is known of a page's Markdown. Its `source` is the page's key and the engine's identity."""

    version: int = _VERSION
    source: str
    markdown_sha256: str
    blocks: tuple[Block, ...]
    origin: Origin | None = None
    warning: str | None = None


class StoredPage(NamedTuple):
    """The two files that hold a page's text."""

    markdown: bytes
    sidecar: Sidecar | None

    @classmethod
    def read(cls, path: Path) -> "StoredPage | None":
        try:
            # A sidecar is written first and removed last, so one of two readings of it meets the Markdown's.
            page = cls(sidecar=_sidecar_of(path), markdown=path.read_bytes())
            return cls(page.markdown, _sidecar_of(path) or page.sidecar) if page.is_corrected else page
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise PageError(
                f"Cannot read {error.filename or path}: {error.strerror}. Correct or delete it."
            ) from error

    @property
    def is_corrected(self) -> bool:
        return not self.sidecar or self.sidecar.markdown_sha256 != hashlib.sha256(self.markdown).hexdigest()

    def write(self, path: Path) -> None:
        # In this order, a crash never leaves an engine's Markdown looking like the user's.
        path.unlink(missing_ok=True)
        if self.sidecar:
            write_atomic(path.with_suffix(".json"), self.sidecar.model_dump_json())
        write_atomic(path, self.markdown, durable=self.is_corrected)


def _sidecar_of(path: Path) -> Sidecar | None:
    try:
        return Sidecar.model_validate_json(path.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def page_name(digest: str, page: int) -> Path:
    """Returns the place, in the cache's folder, of the Markdown of a file's page."""
    return Path(digest[:32], f"page_{page}.md")


class TextCache:
    """The pages that one engine has read.

    Where the `given` folder cannot be written it is still read, and `folder` takes what is new.
    """

    def __init__(self, given: Path) -> None:
        self.given = given
        self._tidied: Path | None = None

    @cached_property
    def folder(self) -> Path:
        return writable(self.given)

    @property
    def _folders(self) -> list[Path]:
        is_read_only = self.folder != self.given and os.access(self.given, os.X_OK)
        return [self.folder, self.given] if is_read_only else [self.folder]

    def stamp(self, digest: str) -> str:
        """Returns a hash that changes when a page of the file is saved, corrected or removed."""
        pages = []
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder / page_name(digest, 0).parent) as entries:
                stats = [(entry.name, entry.stat()) for entry in entries if entry.name.endswith(".md")]
                pages += sorted((name, status.st_size, status.st_mtime_ns) for name, status in stats)
        return hashlib.sha256(repr(pages).encode()).hexdigest()

    def load(self, name: Path, source: str) -> PageText | None:
        """Returns the user's text for a page, or else the text that was read from this source."""
        texts = [text for folder in self._folders if (text := _text_at(folder / name, source))]
        corrected = [text for text in texts if text.origin == "user"]
        return next(iter(corrected or texts), None)

    def save(self, name: Path, source: str, text: PageText) -> PageText:
        """Returns what the cache then holds: if another process saved the page first, its text stands."""
        markdown = text.markdown.encode(errors="replace")
        sidecar = Sidecar(
            source=source,
            markdown_sha256=hashlib.sha256(markdown).hexdigest(),
            blocks=text.blocks,
            origin=text.origin,
            warning=text.warning,
        )
        with self.writing(name) as path:
            if saved := self.load(name, source):
                return saved
            StoredPage(markdown, sidecar).write(path)
            return text

    @contextmanager
    def writing(self, name: Path) -> Iterator[Path]:
        """Yields a page's path, and keeps other writers from its file's folder."""
        path = self.folder / name
        try:
            make_folder(path.parent)
            with FileLock(path.with_name(".lock")):
                if path.parent != self._tidied:
                    remove_abandoned(path.parent)
                    self._tidied = path.parent
                yield path
        except OSError as error:
            raise PageError(f"Cannot write the text cache in {self.folder}: {error.strerror}.") from error


def _text_at(path: Path, source: str) -> PageText | None:
    if (stored := StoredPage.read(path)) is None:
        return None
    try:
        markdown = stored.markdown.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PageError(f"Cannot read {path} as UTF-8 text: {error}. Correct or delete it.") from error
    if stored.is_corrected:
        return PageText(markdown, origin="user")
    if (sidecar := stored.sidecar) and (sidecar.version, sidecar.source) == (_VERSION, source):
        return PageText(markdown, sidecar.blocks, sidecar.origin, sidecar.warning)
    return None

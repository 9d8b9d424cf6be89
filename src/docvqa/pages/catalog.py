"""The digest and the page sizes of each file of a collection, kept so that opening it opens none of them."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from docvqa.core.documents import Snapshot
from docvqa.core.geometry import Size
from docvqa.pages.files import FileDocument, Stamp, known_stamp, remember_digest
from docvqa.pages.own_cache import writable
from docvqa.util.files import write_atomic

_FOLDER = "catalogs-v1"
# Some file systems keep times to two seconds, so a newer file could change again and keep its stamp.
_SETTLED_NS = 2_000_000_000


class PdfLayout(NamedTuple):
    """A PDF's pages, as runs of one size: the size, whether a unit of its own gave that, and their number.

    `cause` says why nothing of it can be shown, if that is so.
    """

    digest: str
    runs: list[tuple[Size, bool, int]]
    cause: str | None = None
    has_attachments: bool = False


Frame = tuple[Size, int, str, str, int, bool, bool]
"""The fields of an `ImagePage` after its path and digest."""
Layout = PdfLayout | list[Frame]


class _Stored(BaseModel, defer_build=True):
    files: dict[str, tuple[Stamp, str]] = {}
    pdfs: dict[str, PdfLayout] = {}
    images: dict[str, list[Frame]] = {}


class Catalog:
    """What is known of one document's files. `layouts` go by a file's digest. A damaged catalog is empty."""

    def __init__(self, document: FileDocument, cache_dir: Path) -> None:
        self._given, self._name = cache_dir / _FOLDER, f"{document.place}.json"
        self._stored = _Stored.model_construct()
        if len(document.files()) > 1:
            paths = (folder / self._name for folder in (writable(self._given), self._given))
            with suppress(OSError, ValidationError, StopIteration):
                self._stored = _Stored.model_validate_json(next(filter(Path.exists, paths)).read_bytes())
        self.layouts: dict[str, Layout] = {**self._stored.pdfs, **self._stored.images}
        for file, (stamp, digest) in self._stored.files.items():
            remember_digest(os.fsdecode(bytes.fromhex(file)), stamp, digest)

    def save(self, snapshot: Snapshot) -> None:
        """Keeps what is known of the snapshot's files, and forgets the others."""
        new, settled = _Stored(), time.time_ns() - _SETTLED_NS
        for path, digest in zip(snapshot.paths, snapshot.digests, strict=True):
            if (stamp := known_stamp(path, digest)) and stamp[-1] < settled:
                # A name need not be valid text.
                new.files[os.fsencode(path.absolute()).hex()] = stamp, digest
            if isinstance(layout := self.layouts.get(digest), PdfLayout):
                new.pdfs[digest] = layout
            elif layout:
                new.images[digest] = layout
        if vars(new) != vars(self._stored):
            with suppress(OSError):
                write_atomic(writable(self._given) / self._name, new.model_dump_json())
            self._stored = new

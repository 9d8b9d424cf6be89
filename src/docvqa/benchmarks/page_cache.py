"""The page cache: pages that lie inside a table are extracted to plain files once, when first needed.

A document's folder appears by one rename, complete or not at all, and its name changes with the table's
file. A group of rows can only be read from its start, so one pass serves all of its wanted documents.
"""

import base64
import hashlib
import json
import os
import secrets
import shutil
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel

from docvqa.benchmarks.table_files import ArrowRow, RowGroup, file_version, reading
from docvqa.core.documents import Document, Snapshot
from docvqa.core.errors import PageError
from docvqa.util.files import PARTIAL_SUFFIX, atomic_folder, make_folder, short_hash, write_atomic

# Reading a group can hold several times its size in memory, so a process reads one at a time.
_ONE_PASS = threading.Lock()
_POLL_SECONDS = 0.02
_ROOT = "tables-v1"
_CONTENTS = "contents.json"


class PageCacheEvictor:
    """Keeps the page cache within its limit, and spares the documents that any running process has leased.

    `root` holds `<table>/<document>/`. A folder's time of change is when it was last used.
    """

    def __init__(self, root: Path, limit_bytes: int, wanted: Iterable[str]) -> None:
        self._root, self._limit = root, limit_bytes
        self._leases = root / ".leases"
        self._own = set(wanted)
        self._guard = threading.Lock()
        self._is_held = False
        self._total = 0
        self._others: deque[tuple[int, Path]] = deque()

    def hold(self) -> None:
        """Leases the wanted documents, at the first use of one. Merely listing questions removes nothing."""
        with self._guard:
            if self._is_held:
                return
            try:
                self._take_lease()
                found = sorted(self._documents())
            except OSError as error:
                raise PageError(
                    f"Cannot write pages to {self._root}: {error.strerror}. Check cache_dir."
                ) from error
            self._total = sum(size for _, size, _ in found)
            self._others.extend((size, path) for _, size, path in found if self._name(path) not in self._own)
            self._is_held = True
        self.grew(0)

    def grew(self, size: int) -> None:
        """Notes new bytes, and removes the least recently used documents that are then too many."""
        with self._guard:
            self._total += size
            if self._total <= self._limit or not self._others:
                return
            # Failing to tidy up must not fail a question.
            with suppress(OSError), self._turn():
                leased = set(self._leased())
                while self._total > self._limit and self._others:
                    held, folder = self._others.popleft()
                    if self._name(folder) not in leased:
                        _remove(folder)
                        self._total -= held

    def _take_lease(self) -> None:
        lease = self._leases / f"{secrets.token_hex(8)}.json"
        make_folder(self._leases)
        with self._turn():
            lock = FileLock(lease.with_suffix(".lock"), thread_local=False)
            lock.acquire()
            weakref.finalize(self, _give_up, lease, lock)
            write_atomic(lease, json.dumps(sorted(self._own)))

    def _turn(self) -> BaseFileLock:
        return FileLock(self._leases / "turn")

    def _name(self, folder: Path) -> str:
        return folder.relative_to(self._root).as_posix()

    def _documents(self) -> Iterator[tuple[int, int, Path]]:
        for folder in self._root.glob("[!.]*/[!.]*"):
            with suppress(FileNotFoundError, NotADirectoryError):
                yield folder.stat().st_mtime_ns, size_of(folder), folder

    def _leased(self) -> Iterator[str]:
        for lease in self._leases.glob("*.json"):
            lock = FileLock(lease.with_suffix(".lock"))
            try:
                lock.acquire(blocking=False)
            except Timeout:
                with suppress(FileNotFoundError):
                    yield from json.loads(lease.read_bytes())
            else:
                _give_up(lease, lock)


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _give_up(lease: Path, lock: BaseFileLock) -> None:
    lease.unlink(missing_ok=True)
    lock.release()
    lease.with_suffix(".lock").unlink(missing_ok=True)


def _remove(folder: Path) -> None:
    """Removes a document. It is renamed first, so that no one meets half of it."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")))


class _Contents(BaseModel, defer_build=True):
    """The SHA-256 of each page, or why the row has no usable pages."""

    digests: list[str]
    fault: str | None = None


@dataclass(eq=False)
class ExtractedPages:
    """The pages in the image `columns` of a group of rows. Those of the `wanted` rows are copied together."""

    group: RowGroup
    columns: tuple[str, ...]
    cache_dir: Path
    wanted: set[int] = field(default_factory=set)
    evictor: PageCacheEvictor | None = None

    @cached_property
    def root(self) -> Path:
        """The folder that new pages are written under."""
        from docvqa.pages.own_cache import writable

        return writable(self.cache_dir / _ROOT)

    def name(self, position: int) -> str:
        return f"{self.group.version}-{short_hash(self.columns)}/{self.group.number}-{position}"

    def folder(self, position: int) -> Path:
        given = self.cache_dir / _ROOT / self.name(position)
        return given if os.access(given / _CONTENTS, os.R_OK) else self.root / self.name(position)

    def contents(self, position: int) -> _Contents:
        if self.evictor:
            self.evictor.hold()
        # Waiting in short turns lets a document go on as soon as another thread's pass has reached it.
        while not self._is_done(position):
            if _ONE_PASS.acquire(timeout=_POLL_SECONDS):
                try:
                    self._copy({at for at in self.wanted | {position} if not self._is_done(at)})
                finally:
                    _ONE_PASS.release()
        return _Contents.model_validate_json((self.folder(position) / _CONTENTS).read_bytes())

    def _is_done(self, position: int) -> bool:
        return (self.folder(position) / _CONTENTS).exists()

    def _copy(self, positions: set[int]) -> None:
        if not positions:
            return
        with reading(self.group.path, PageError):
            if file_version(self.group.path) != self.group.version:
                raise PageError(f"{self.group.path} changed after its questions were read. Run again.")
            with closing(self.group.stream(self.columns)) as rows:
                for position, row in zip(range(max(positions) + 1), rows, strict=False):
                    if position in positions:
                        _write(self.folder(position), [row[name][0] for name in self.columns])
        if missing := [self.folder(at) for at in positions if not self._is_done(at)]:
            raise PageError(f"The cache folder {missing[0]} is incomplete. Delete it and run again.")
        if self.evictor:
            self.evictor.grew(sum(size_of(self.folder(at)) for at in positions))


@dataclass(frozen=True, eq=False)
class TableDocument:
    id: str
    row: ArrowRow
    group_pages: ExtractedPages
    max_pages: int | None = None

    def files(self) -> Sequence[Path]:
        folder = self.group_pages.folder(self.row.position)
        pages = [folder / _page_name(index) for index in range(len(self._digests()))]
        with suppress(OSError):
            os.utime(folder)
        return pages

    def snapshot(self) -> Snapshot:
        return Snapshot(tuple(self.files()), tuple(self._digests()))

    def weight(self) -> float:
        return min(self.row.images, self.max_pages or self.row.images)

    def _digests(self) -> list[str]:
        contents = self.group_pages.contents(self.row.position)
        if contents.fault:
            raise PageError(f"Cannot read the document {self.id} in {self.row.group.path}: {contents.fault}.")
        return contents.digests[: self.max_pages]


def pin(documents: Iterable[Document], limit_mb: int) -> None:
    """Marks those that lie in tables as wanted, and keeps their copies while they are referred to."""
    rows = [(one.group_pages, one.row.position) for one in documents if isinstance(one, TableDocument)]
    if not rows:
        return
    evictor = PageCacheEvictor(
        rows[0][0].root, limit_mb * 10**6, (group_pages.name(at) for group_pages, at in rows)
    )
    for group_pages, position in rows:
        group_pages.wanted.add(position)
        group_pages.evictor = evictor


def _page_name(index: int) -> str:
    return f"page-{index + 1}"


def _write(folder: Path, cells: Sequence[Any]) -> None:
    try:
        with atomic_folder(folder) as partial:
            (partial / _CONTENTS).write_text(_write_pages(partial, cells).model_dump_json())
    except OSError as error:
        raise PageError(f"Cannot write pages to {folder}: {error.strerror}. Check cache_dir.") from error


def _write_pages(folder: Path, cells: Sequence[Any]) -> _Contents:
    digests: list[str] = []
    for index, image in enumerate(image for cell in cells for image in _images(cell)):
        if not image:
            return _Contents(digests=[], fault=f"the table holds no image bytes for page {index + 1}")
        (folder / _page_name(index)).write_bytes(image)
        digests.append(hashlib.sha256(image).hexdigest())
    return _Contents(digests=digests, fault=None if digests else "it has no pages")


def _images(cell: Any) -> Iterator[bytes | None]:
    """Yields a cell's images, and None for a gap in a list, which must not renumber its pages."""
    if cell.is_valid:
        yield from map(_bytes, cell if hasattr(cell.type, "value_type") else [cell])


def _bytes(image: Any) -> bytes | None:
    """Reads an image from the hub's struct of `bytes` and `path`, from plain bytes or from base64 text."""
    value = image.as_py()
    if isinstance(value, dict):
        value = value.get("bytes")
    if isinstance(value, str):
        try:
            return base64.b64decode(value.rpartition("base64,")[2])
        except ValueError:
            return None
    return value if isinstance(value, bytes) else None

"""Entries the files that a folder holds or a glob matches, and finding a name however it is accented."""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from docvqa.core.errors import PageError

_MOST_FOLDERS = 50_000
# A run is recognised wherever it lies, since earlier ones may have had another output_dir.
_FILES_OF_A_RUN = ("manifest.json", "config.yaml", "questions.jsonl")


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def on_disk(path: Path) -> Path:
    """Returns the path as the disk spells it, where an accent may be one character or two."""
    if str(path).isascii() or os.path.lexists(path) or path == path.parent:
        return path
    parent = on_disk(path.parent)
    with suppress(OSError):
        alike = [entry for entry in parent.iterdir() if composed(entry.name) == composed(path.name)]
        if len(alike) == 1:
            return alike[0]
    return parent / path.name


def is_glob(path: Path) -> bool:
    """Whether the path is a pattern. One that exists is none, whatever its name holds."""
    return not os.path.lexists(path) and bool(re.search(r"[*?]|\[.+\]", str(path.relative_to(_base(path)))))


def stamp_of(path: Path) -> tuple[int, int, int]:
    """Returns numbers that change when a file is written or replaced, or a folder's entries change."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Entries(NamedTuple):
    """The entries of a folder or a glob, and the stamp of each folder that was read to find them."""

    paths: list[Path]
    stamps: dict[Path, tuple[int, int, int]]

    def is_current(self) -> bool:
        try:
            return all(stamp_of(folder) == stamp for folder, stamp in self.stamps.items())
        except OSError:
            return False


def listed(path: Path, without: Sequence[Path], subfolders: bool) -> Entries | None:
    """Lists a folder or a glob, in no order. Returns None for a file.

    Hidden files and runs are left out. A folder in `without` is listed as itself, and not entered. Unless
    `subfolders`, so are the subfolders of a folder, and `**` follows no link.
    """
    if path.is_dir():
        base, pattern = path, ["**" if subfolders else "*"]
    elif is_glob(path):
        base = _base(path)
        pattern = [_folded(part) for part in path.relative_to(base).parts]
    else:
        return None
    if pattern[-1] == "**":
        pattern.append("*")
    walk = _Walk(without, subfolders)
    return Entries(list(dict.fromkeys(walk.matches(base, pattern))), walk.stamps)


class _Walk:
    def __init__(self, without: Sequence[Path], subfolders: bool) -> None:
        self._without = {path.resolve() for path in without}
        self._subfolders = subfolders
        self.stamps: dict[Path, tuple[int, int, int]] = {}

    def matches(self, folder: Path, pattern: Sequence[str], deep: bool = False) -> Iterator[Path]:
        first, *rest = pattern
        if first == "**":
            for inner in self._folders_from(folder):
                yield from self.matches(inner, rest, deep=self._subfolders)
            return
        for entry in self._entries(folder):
            if not fnmatchcase(_folded(entry.name), first):
                continue
            is_entered = entry.is_dir() and self._may_enter(Path(entry))
            if rest and is_entered:
                yield from self.matches(Path(entry), rest)
            elif not rest and not (deep and is_entered):
                yield Path(entry)

    def _folders_from(self, top: Path) -> Iterator[Path]:
        """Yields each folder once. Links come last, so that a folder keeps its own name where it has one."""
        waiting, real_top = deque([top]), top.resolve()
        # A link to a folder above would lead round in a circle, and through all that lies beside `top`.
        seen = {*real_top.parents, *(parent.resolve() for parent in top.absolute().parents)} - {real_top}
        room = len(seen) + _MOST_FOLDERS
        while waiting:
            folder = waiting.popleft()
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            if len(seen) > room:
                raise PageError(f"Cannot read {top}: it has over {_MOST_FOLDERS:,} folders. Name fewer.")
            yield folder
            for entry in self._entries(folder):
                if not (entry.is_dir() and self._may_enter(Path(entry))):
                    continue
                if not entry.is_symlink():
                    waiting.appendleft(Path(entry))
                elif self._subfolders:
                    waiting.append(Path(entry))

    def _may_enter(self, folder: Path) -> bool:
        is_run = all(os.path.lexists(folder / name) for name in _FILES_OF_A_RUN)
        return not is_run and folder.resolve() not in self._without

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            self.stamps.setdefault(folder, stamp_of(folder))
            with os.scandir(folder) as entries:
                visible = [entry for entry in entries if not entry.name.startswith(".")]
        except OSError as error:
            raise PageError(f"Cannot read {folder}: {error.strerror}.") from error
        return sorted(visible, key=lambda entry: entry.name)


def _folded(name: str) -> str:
    """Folds case and accents' forms, so that `*.pdf` does not pass over `SCAN.PDF`."""
    return composed(name).lower()


def _base(path: Path) -> Path:
    return next((parent for parent in path.parents if os.path.isdir(parent)), path.parent)  # noqa: PTH112

"""Listing the files that a folder holds or a glob matches, and finding a name however it is accented."""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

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


class Entries:
    """The `paths` in a folder or a glob, in no order.

    Hidden files and runs are left out. A folder in `without` is listed as itself, and not entered. Unless
    `subfolders`, so are the subfolders of a folder, and `**` follows no link.
    """

    def __init__(self, path: Path, without: Sequence[Path], subfolders: bool, most: int) -> None:
        self._without = {folder.resolve() for folder in without}
        self._subfolders = subfolders
        self._stamps: dict[Path, tuple[int, int, int]] = {}
        if path.is_dir():
            base, pattern = path, ["**" if subfolders else "*"]
        else:
            base = _base(path)
            pattern = [_folded(part) for part in path.relative_to(base).parts]
        if pattern[-1] == "**":
            pattern.append("*")
        self.paths = list(dict.fromkeys(islice(self._matches(base, pattern), most + 1)))
        if len(self.paths) > most:
            raise PageError(f"Cannot read {path}: it has over {most:,} entries. Name fewer.")

    def is_current(self) -> bool:
        """Whether every folder that was read is still as it was."""
        try:
            return all(stamp_of(folder) == stamp for folder, stamp in self._stamps.items())
        except OSError:
            return False

    def _matches(self, folder: Path, pattern: Sequence[str], deep: bool = False) -> Iterator[Path]:
        first, *rest = pattern
        if first == "**":
            for inner in self._folders_from(folder):
                yield from self._matches(inner, rest, deep=self._subfolders)
            return
        for entry in self._entries(folder):
            if not fnmatchcase(_folded(entry.name), first):
                continue
            is_entered = entry.is_dir() and self._may_enter(Path(entry))
            if rest and is_entered:
                yield from self._matches(Path(entry), rest)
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
            self._stamps.setdefault(folder, stamp_of(folder))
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

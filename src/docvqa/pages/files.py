"""A document made of the user's files. What a file holds is decided by its content, never its name."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from docvqa.core.errors import PageError
from docvqa.core.geometry import Size
from docvqa.pages.folders import listed, on_disk
from docvqa.util.strings import join_truncated

IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF")
_PAGE_SUFFIX = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|bmp|gif|jp2|p[bgpn]m|avif|hei[cf])", re.IGNORECASE)
OFFICE_SUFFIX = re.compile(r"\.(docx?|pptx?|xlsx?|od[tps])", re.IGNORECASE)
_PAGE_MAGIC = re.compile(
    rb"%PDF-|\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0|GIF8[79]a|....jP  |....ftypavi",
    re.DOTALL,
)


@dataclass(frozen=True, init=False)
class FileDocument:
    """Each path is a PDF, an image, a multi-page TIFF, an Office file, or a folder or glob of those.

    A folder or glob never gives the files or folders `without`, nor any Office file unless `office`.
    """

    id: str
    paths: tuple[Path, ...]
    max_pages: int | None
    office: bool
    without: tuple[Path, ...]
    subfolders: bool

    def __init__(
        self,
        id: str,
        paths: Sequence[Path],
        max_pages: int | None = None,
        office: bool = True,
        without: Sequence[Path] = (),
        subfolders: bool = True,
    ) -> None:
        vars(self).update(id=id, paths=tuple(paths), max_pages=max_pages)
        vars(self).update(office=office, without=tuple(without), subfolders=subfolders)

    def files(self) -> Sequence[Path]:
        found: list[Path] = []
        for path in map(on_disk, self.paths):
            with reading(path):
                entries = self._listed(path)
                files = [path] if entries is None else list(filter(self._takes, entries))
            if not files:
                cause = "the folder holds no PDF or image" if path.is_dir() else "it matches no PDF or image"
                raise PageError(f"Cannot read {path}: {cause}.")
            found += files
        return found

    def skipped(self) -> str | None:
        """Returns a sentence that names what its folders and globs hold besides pages."""
        entries = [entry for path in self.paths for entry in self._listed(on_disk(path)) or ()]
        if not (names := [path.name + "/" * path.is_dir() for path in entries if not self._takes(path)]):
            return None
        fix = "" if self.office else " A new run takes Office files, unless data.office=false."
        fix += "" if self.subfolders else " A new run takes subfolders, unless data.subfolders=false."
        return f"These are no pages of {self.id}, and are skipped: {join_truncated(names, 200)}.{fix}"

    def _listed(self, path: Path) -> list[Path] | None:
        entries = listed(path, self.without, self.subfolders)
        return entries and sorted(entries, key=lambda entry: [*map(_natural, entry.parts)])

    def _takes(self, path: Path) -> bool:
        if OFFICE_SUFFIX.fullmatch(path.suffix):
            # The file of questions holds the answers, and `~$` marks the lock of a file that is open.
            is_questions = path.resolve() in map(Path.resolve, self.without)
            return self.office and not (is_questions or path.name.startswith("~$") or path.is_dir())
        return _is_page(path)

    def digest(self) -> str:
        # Every file holds a page at least, so files past `max_pages` cannot matter.
        parts = [file_digest(path) for path in self.files()[: self.max_pages]]
        return hashlib.sha256(" ".join([*parts, str(self.max_pages)]).encode()).hexdigest()

    def weight(self) -> float:
        """Megabytes. A file that cannot be read weighs nothing, and fails when it is opened."""
        try:
            return sum(path.stat().st_size for path in self.files()[: self.max_pages]) / 1e6
        except (OSError, PageError):
            return 0


@dataclass(frozen=True, init=False)
class UnavailableDocument(FileDocument):
    """A document whose files could not be fetched. Any use of it fails, and gives the `cause`."""

    cause: str

    def __init__(self, id: str, cause: str) -> None:
        super().__init__(id, ())
        vars(self).update(cause=cause)

    def files(self) -> Sequence[Path]:
        raise PageError(self.cause)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise PageError(f"Cannot read {path}: no such file or folder.") from error
    except OSError as error:
        raise PageError(f"Cannot read {path}: {error.strerror or error}.") from error


def file_digest(path: Path) -> str:
    with reading(path):
        return _digest(path.absolute(), _stamp_of(path))


def require_unchanged(path: Path, digest: str) -> None:
    """`digest` is the start of the digest that the file had when it was opened."""
    if not file_digest(path).startswith(digest):
        raise PageError(
            f"Cannot read {path}: the file changed while it was in use. Put it back, or run again."
        )


def page_key(digest: str, index: int, resized: Size | None) -> str:
    """A page that is not shown at its stored size says so, since boxes cached for that size do not fit it."""
    return f"{digest}-{index}" + ("-{}x{}".format(*resized) if resized else "")


def _stamp_of(path: Path) -> tuple[int, int, int]:
    """Changes when the file is written or replaced."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=32_768)
def _digest(path: Path, _stamp: tuple[int, int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_page(path: Path) -> bool:
    if path.is_dir():
        return False
    # A damaged `page_2.png` must fail, not vanish and renumber the pages after it.
    if _PAGE_SUFFIX.fullmatch(path.suffix):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_PAGE_MAGIC.match(file.read(16)))


@lru_cache(maxsize=4096)
def _natural(name: str) -> tuple[list[int | str], str]:
    path = Path(name)
    known = _PAGE_SUFFIX.fullmatch(path.suffix) or OFFICE_SUFFIX.fullmatch(path.suffix)
    stem = path.stem if known else path.name
    parts = re.split(r"(\d+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

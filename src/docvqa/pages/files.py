"""A document made of the user's files. What a file holds is decided by its content, never its name."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from docvqa.core.documents import Snapshot
from docvqa.core.errors import PageError
from docvqa.core.geometry import Size
from docvqa.pages.folders import Entries, is_glob, on_disk, stamp_of
from docvqa.util.caches import LruCache
from docvqa.util.files import short_hash
from docvqa.util.strings import join_truncated

IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF")
_PAGE_SUFFIX = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|bmp|gif|jp2|p[bgpn]m|avif|hei[cf])", re.IGNORECASE)
OFFICE_SUFFIX = re.compile(r"\.(docx?|pptx?|xlsx?|od[tps])", re.IGNORECASE)
_TEXT_SUFFIX = re.compile(r"\.(txt|md|markdown|html?|csv|tsv|rtf|eml)", re.IGNORECASE)
_PAGE_MAGIC = re.compile(
    rb"%PDF-|\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0|GIF8[79]a|....jP  |....ftypavi",
    re.DOTALL,
)
MOST_FILES = 100_000
_FEW_FILES = 20
Stamp = tuple[int, int, int]
_digests: LruCache[str] = LruCache(2 * MOST_FILES)


class _Contents(NamedTuple):
    """What a folder or a glob holds: its pages' files in reading order, and the rest."""

    entries: Entries
    files: list[Path]
    skipped: list[Path]


@dataclass(frozen=True)
class FileDocument:
    """A document whose paths are PDFs, images, Office files, text files, or folders or globs of those.

    A folder or glob never gives the files or folders `without`, nor any Office file unless `office`,
    nor any text, markup or e-mail unless `text_files`.
    """

    id: str
    paths: Sequence[Path]
    max_pages: int | None = None
    office: bool = True
    without: Sequence[Path] = ()
    subfolders: bool = True
    text_files: bool = True
    unavailable: str | None = None
    """Why its files could not be fetched, which any use of it then raises."""
    is_lenient: bool = False
    """Whether it goes on past any file of a folder that cannot be opened, however few they are."""
    _known: dict[Path, _Contents] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update(paths=tuple(self.paths), without=tuple(self.without))

    def files(self) -> Sequence[Path]:
        if self.unavailable:
            raise PageError(self.unavailable)
        found: list[Path] = []
        for path in map(on_disk, self.paths):
            contents = self._contents(path)
            if contents and not contents.files:
                cause = "the folder holds no PDF or image" if path.is_dir() else "it matches no PDF or image"
                raise PageError(f"Cannot read {path}: {cause}.")
            found += contents.files if contents else [path]
        if len(found) > MOST_FILES:
            raise PageError(
                f"{self.id} has {len(found):,} files, and the limit is {MOST_FILES:,}. Name fewer."
            )
        return found

    @cached_property
    def place(self) -> str:
        """Names its paths, wherever a command is run. It stays the same when a folder's files change."""
        return short_hash([str(on_disk(path).resolve()) for path in self.paths])

    def may_lack(self, paths: Sequence[Path]) -> set[Path]:
        """Returns those of its files that it can do without: the ones that a collection's folders hold."""
        listed = set(paths) - set(map(on_disk, self.paths))
        if self.is_lenient or len(paths) > _FEW_FILES:
            return listed
        # An image among a few may be a page of one document, and an Office file may only lack its converter.
        return {path for path in listed if is_paged(path) and not OFFICE_SUFFIX.fullmatch(path.suffix)}

    def snapshot(self) -> Snapshot:
        # Every file holds a page at least, so files past `max_pages` cannot matter.
        paths = tuple(self.files()[: self.max_pages])

        def digest(path: Path) -> str:
            try:
                return file_digest(path)
            except PageError:
                if path not in self.may_lack(paths):
                    raise
                # Opening it fails in the same way, and names it.
                return hashlib.sha256(path.name.encode(errors="replace")).hexdigest()

        return Snapshot(paths, tuple(map(digest, paths)), (str(self.max_pages),))

    def skipped(self) -> str | None:
        """Returns a sentence that names what its folders and globs hold besides pages."""
        folders = filter(None, (self._contents(on_disk(path)) for path in self.paths))
        names = [f"{path.name}/" if path.is_dir() else path.name for one in folders for path in one.skipped]
        if not names:
            return None
        fix = "" if self.office else " A new run takes Office files, unless data.office=false."
        fix += "" if self.text_files else " A new run takes text files, unless data.text_files=false."
        fix += "" if self.subfolders else " A new run takes subfolders, unless data.subfolders=false."
        return f"These files were not read as pages, and are skipped: {join_truncated(names, 200)}.{fix}"

    def _contents(self, path: Path) -> _Contents | None:
        """Lists a folder or a glob, unless it is as it was the last time. Returns None for a file."""
        if (known := self._known.get(path)) and known.entries.is_current():
            return known
        with reading(path):
            if not (path.is_dir() or is_glob(path)):
                return None
            entries = Entries(path, self.without, self.subfolders, 10 * MOST_FILES)
            ordered = sorted(entries.paths, key=lambda entry: [*map(_natural, entry.parts)])
            taken = _without_sidecars(list(filter(self._takes, ordered)))
            files = [entry for entry in ordered if entry in taken]
            skipped = [entry for entry in ordered if entry not in taken]
        self._known[path] = _Contents(entries, files, skipped)
        return self._known[path]

    def _takes(self, path: Path) -> bool:
        if not is_converted(path):
            return _is_page(path)
        is_wanted = self.office if OFFICE_SUFFIX.fullmatch(path.suffix) else self.text_files
        # The file of questions holds the answers, and `~$` marks the lock of a file that is open.
        is_questions = path.resolve() in map(Path.resolve, self.without)
        return is_wanted and not (is_questions or path.name.startswith("~$") or path.is_dir())

    def weight(self) -> float:
        """Returns its megabytes. A file that cannot be read weighs nothing, and fails when it is opened."""
        try:
            return sum(path.stat().st_size for path in self.files()[: self.max_pages]) / 1e6
        except (OSError, PageError):
            return 0


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise PageError(f"Cannot read {path}: no such file or folder.") from error
    except OSError as error:
        raise PageError(f"Cannot read {path}: {error.strerror or error}.") from error


def file_digest(path: Path) -> str:
    """Returns the file's SHA-256, and reads it only if it has changed since the last time."""

    def hashed() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    with reading(path):
        return _digests.get((str(path.absolute()), stamp_of(path)), hashed)


def remember_digest(absolute_path: str, stamp: Stamp, digest: str) -> None:
    _digests.get((absolute_path, stamp), lambda: digest)


def known_stamp(path: Path, digest: str) -> Stamp | None:
    """Returns the file's stamp, if its content still has that digest."""
    with suppress(PageError, OSError):
        stamp = stamp_of(path)
        if file_digest(path) == digest:
            return stamp
    return None


def is_converted(path: Path) -> bool:
    """Whether it is named as a kind of file that is read through a conversion to PDF."""
    return bool(OFFICE_SUFFIX.fullmatch(path.suffix) or _TEXT_SUFFIX.fullmatch(path.suffix))


def is_paged(path: Path) -> bool:
    """Whether it is named as a document by itself, as a PDF is and an image need not be."""
    return path.suffix.lower() == ".pdf" or is_converted(path)


def require_unchanged(path: Path, digest: str) -> None:
    """Raises `PageError` unless the file's digest still begins with `digest`."""
    if not file_digest(path).startswith(digest):
        raise PageError(
            f"Cannot read {path}: the file changed while it was in use. Put it back, or run again."
        )


def page_key(digest: str, index: int, resized: Size | None) -> str:
    """Names a page by its content, and by its size if that is not the stored one, as boxes depend on it."""
    return f"{digest}-{index}" + ("-{}x{}".format(*resized) if resized else "")


def is_readable(path: Path) -> bool:
    return is_converted(path) or bool(_PAGE_SUFFIX.fullmatch(path.suffix))


def _without_sidecars(paths: list[Path]) -> set[Path]:
    """Leaves out text files that only describe or transcribe others.

    Those are the ones among nothing but images, and each that shares its name with another kind of file.
    """
    others = {path for path in paths if not _TEXT_SUFFIX.fullmatch(path.suffix)}
    if others and not any(map(is_paged, others)):
        return others
    if len(others) == len(paths):
        return others
    names = {path.with_suffix("") for path in others} | others
    return others | {path for path in paths if path.with_suffix("") not in names}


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
    stem = path.stem if is_readable(path) else path.name
    parts = re.split(r"(\d+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

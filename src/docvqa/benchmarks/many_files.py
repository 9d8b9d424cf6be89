"""Questions over several files: asking each file apart, and evidence that names its file."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from docvqa.benchmarks.userfiles.schema import LocalQuestion
from docvqa.core.errors import PageError, SetupError

if TYPE_CHECKING:
    from docvqa.pages import FileDocument

log = logging.getLogger(__name__)

_MOST_QUESTIONS = 1_000_000

Row = tuple[LocalQuestion, str]
"""A question and its id."""


def for_each_file(
    rows: Sequence[Row], document: Callable[[tuple[str, ...]], "FileDocument"], root: Path
) -> list[Row]:
    """Repeats each question for every file of its document, with `@` and the file's path after its id."""

    @cache
    def files(names: tuple[str, ...]) -> list[str]:
        try:
            found = document(names).files()
        except PageError as error:
            raise SetupError(str(error)) from error
        if skipped := document(names).skipped():
            log.warning("%s", skipped)
        return list(dict.fromkeys(Path(os.path.relpath(path, root)).as_posix() for path in found))

    if (count := sum(len(files(entry.document)) for entry, _ in rows)) > _MOST_QUESTIONS:
        raise SetupError(f"data.each_file makes {count:,} questions, and the limit is {_MOST_QUESTIONS:,}.")
    for entry, _ in rows:
        if (entry.answer or entry.evidence) and len(files(entry.document)) > 1:
            raise SetupError(
                f"With data.each_file, {entry.question[:80]!r} is asked of several files, so it cannot have "
                "one answer or evidence. Remove them, or give each file a row of its own."
            )
    return [
        (entry.model_copy(update={"document": (name,)}), f"{key}@{name}")
        for entry, key in rows
        for name in files(entry.document)
    ]


class FileSpan(NamedTuple):
    """One of a document's files: its first page there, and its number of pages, which is 0 if it is bad."""

    path: Path
    digest: str
    start: int
    pages: int


class FileStarts:
    """Finds where each file begins in its document. Only one whose evidence names a file is opened."""

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self.files = cache(self._count)

    def of(self, document: "FileDocument", name: str | None) -> int:
        if name is None:
            return 0
        from docvqa.pages.folders import composed

        ending = composed(f"/{name}")
        found = [one for one in self.files(document) if composed(f"/{one.path.as_posix()}").endswith(ending)]
        if len(found) != 1:
            raise SetupError(
                f"The evidence names the file {name!r}, and {document.id} has {len(found) or 'none'} such. "
                "Give the end of its path, as far as is needed to tell it from the others."
            )
        return found[0].start

    def _count(self, document: "FileDocument") -> list[FileSpan]:
        from docvqa.pages.config import PagesConfig
        from docvqa.pages.opener import Opener

        spans, start = [], 0
        with closing(Opener(PagesConfig(), self._cache_dir)) as opener:
            try:
                catalog = opener.catalog_of(document)
                for file in opener.open(document, document.snapshot(), catalog):
                    spans.append(
                        FileSpan(file.path, file.digest, start, 0 if file.problem else len(file.pages))
                    )
                    start += len(file.pages)
            except PageError as error:
                raise SetupError(
                    f"Evidence names a file of {document.id}, so it must be readable. {error}"
                ) from error
        return spans

"""The question's files, as a program finds them in `document/`."""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from docvqa.core.episode import Episode
from docvqa.core.errors import PageError
from docvqa.core.models import ImageLimits
from docvqa.core.views import Picture, View

_FOLDER = Path("document")
# A folder may also hold the gold answers, so each file is a mount of its own. Many mounts are slow to make.
_FEW_FILES, _MOST_FILES = 50, 2500


class GivenFiles(NamedTuple):
    """The file or content under each name, and the pages that are whole files, by their SHA-256."""

    files: dict[Path, Path | bytes]
    pages: dict[str, Picture]


async def given_files(episode: Episode) -> GivenFiles:
    document, views = episode.question.document, episode.views
    if views != episode.pages.views or len(views) == document.max_pages:
        return await _extract(episode)
    snapshot = await asyncio.to_thread(document.snapshot)
    paths = [path.absolute() for path in snapshot.paths]
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    pages = dict(zip(snapshot.digests, views, strict=True)) if len(paths) == len(views) else {}
    if len(paths) > _FEW_FILES and await asyncio.to_thread(_holds_only, shared, set(paths)):
        return GivenFiles({_FOLDER: shared}, pages)
    _refuse_too_many(len(paths))
    return GivenFiles({_FOLDER / path.relative_to(shared): path for path in paths}, pages)


def _holds_only(folder: Path, files: set[Path]) -> bool:
    return all(not path.is_symlink() and (path in files or path.is_dir()) for path in folder.rglob("*"))


async def _extract(episode: Episode) -> GivenFiles:
    """Cuts out the part of a document that the solver is to get: as PDFs, or else as images."""
    views = episode.views
    whole = [view.page for view in views if isinstance(view, View) and view.is_whole_page]
    if len(whole) == len(views):
        with suppress(PageError):
            pdfs = await episode.pages.as_pdfs(whole)
            return GivenFiles({_FOLDER / f"part-{n:04}.pdf": pdf for n, pdf in enumerate(pdfs, 1)}, {})
    _refuse_too_many(len(views))
    given = GivenFiles({}, {})
    for number, view in enumerate(views, 1):
        image = await episode.pages.encode(view, ImageLimits())
        given.files[_FOLDER / f"page-{number:04}.jpg"] = image.data
        given.pages[hashlib.sha256(image.data).hexdigest()] = view
    return given


def _refuse_too_many(files: int) -> None:
    if files > _MOST_FILES:
        raise PageError(
            f"This document has {files:,} files. A program can be given more than {_MOST_FILES:,} only as "
            "a whole folder that holds nothing else, and no links."
        )

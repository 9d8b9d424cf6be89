"""Asking a dataset's questions of a whole folder, in which each question's own document is a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from docvqa.core.errors import SetupError
from docvqa.util.files import safe_name

if TYPE_CHECKING:
    from docvqa.pages import FileDocument

_CACHE_FOLDERS = (
    "ask",
    "catalogs-v1",
    "converted",
    "downloads-v1",
    "generated",
    "hub-v1",
    "inputs",
    "replies",
    "tables-v1",
    "text-v2",
)


def written_folders(cache_dir: Path, output_dir: Path | None, dataset: str = "ask") -> list[Path]:
    """Lists where runs write. The cache's own folders are named too, for a document that is `cache_dir`."""
    inner = [cache_dir / name for name in (*_CACHE_FOLDERS, safe_name(dataset))]
    return [folder.absolute() for folder in (output_dir, cache_dir, *inner) if folder]


def collection_at(paths: Sequence[Path], cache_dir: Path, output_dir: Path | None) -> "FileDocument":
    from docvqa.pages import FileDocument
    from docvqa.pages.folders import is_glob, on_disk

    places = [on_disk(path.expanduser().absolute()) for path in paths]
    for place in places:
        if not (os.path.lexists(place) or is_glob(place)):
            raise SetupError(f"There is no folder {place}.")
    return FileDocument(places[0].name, places, without=written_folders(cache_dir, output_dir))

"""Asking a dataset's questions of a whole folder, in which each question's own document is a file."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from docvqa.answers.values import composed
from docvqa.benchmarks.many_files import FileSpan, FileStarts
from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence, Sample
from docvqa.util.files import safe_name
from docvqa.util.strings import join_truncated, pluralise

if TYPE_CHECKING:
    from docvqa.pages import FileDocument

log = logging.getLogger(__name__)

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


def collection_at(
    paths: Sequence[Path], cache_dir: Path, output_dir: Path | None, gold_files: Sequence[Path] = ()
) -> "FileDocument":
    from docvqa.pages import FileDocument
    from docvqa.pages.folders import is_glob, on_disk

    places = [on_disk(path.expanduser().absolute()) for path in paths]
    for place in places:
        if not (os.path.lexists(place) or is_glob(place)):
            raise SetupError(f"There is no folder {place}.")
    gold = filter(Path.is_file, (on_disk(path.expanduser().absolute()) for path in gold_files))
    return FileDocument(places[0].name, places, without=[*gold, *written_folders(cache_dir, output_dir)])


def asked_of(collection: "FileDocument", samples: Sequence[Sample], cache_dir: Path) -> list[Sample]:
    """Gives each sample the collection as its document, and finds its gold evidence there."""
    spans = FileStarts(cache_dir)
    finder = cache(lambda: _Finder(spans.files(collection)))
    lost: dict[str, None] = {}

    def moved(sample: Sample) -> Sample:
        item = sample.item.model_copy(update={"window": None})
        if getattr(sample.document, "paths", None) == collection.paths and not item.evidence_files:
            return replace(sample, item=item, document=collection)
        evidence, files = [], []
        for name, place in _gold_places(sample, spans):
            span = finder().find(name)
            if span and place.page < span.pages:
                evidence.append(Evidence(page=span.start + place.page, box=place.box))
            else:
                lost[Path(name).name] = None
            files.append((Path(name).name, place.page + 1))
        item = item.model_copy(update={"evidence": tuple(evidence), "evidence_files": tuple(files)})
        return replace(sample, item=item, document=collection)

    asked = list(map(moved, samples))
    if lost:
        log.warning(
            "Gold evidence lies in %s that %s lacks, cannot open or has twice: %s. "
            "Those questions are asked all the same.",
            pluralise(len(lost), "file"),
            collection.paths[0],
            join_truncated(lost),
        )
    return asked


def _gold_places(sample: Sample, spans: FileStarts) -> Iterator[tuple[str, Evidence]]:
    """Yields each place of the gold evidence as a file's path or name, and a page of that file."""
    from docvqa.pages import FileDocument
    from docvqa.pages.folders import is_glob

    item, document = sample.item, sample.document
    if not item.evidence:
        yield from ((name, Evidence(page=page - 1)) for name, page in item.evidence_files)
        return
    paths = document.paths if isinstance(document, FileDocument) else ()
    if isinstance(document, FileDocument) and any(
        paths[1:] or path.is_dir() or is_glob(path) for path in paths
    ):
        for place, span in product(item.evidence, spans.files(document)):
            if span.start <= place.page < span.start + span.pages:
                yield str(span.path), Evidence(page=place.page - span.start, box=place.box)
    else:
        yield from ((str(paths[0]) if paths else item.doc_id, place) for place in item.evidence)


class _Finder:
    """Finds a collection's file by the longest end of a path that only it has, with or without its suffix."""

    def __init__(self, spans: Sequence[FileSpan]) -> None:
        self._by_name: defaultdict[str, list[FileSpan]] = defaultdict(list)
        for span in spans:
            for name in {_folded(span.path.name), _folded(span.path.stem)}:
                self._by_name[name].append(span)

    def find(self, name: str) -> FileSpan | None:
        parts = [_folded(part) for part in Path(name).parts]
        found = self._by_name.get(parts[-1], []) if parts else []
        for depth in range(2, len(parts) + 1):
            alike = [
                span for span in found if [*map(_folded, span.path.parts[-depth:-1])] == parts[-depth:-1]
            ]
            found = alike or found
        return found[0] if len({span.digest for span in found}) == 1 else None


def _folded(name: str) -> str:
    return composed(name).casefold()

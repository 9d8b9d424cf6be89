"""VisualNeedle: one JSONL file. The image with the answer outlined, `image_bbox_path`, is never opened."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import NonNegativeInt

from docvqa.benchmarks.base import Benchmark, Listing
from docvqa.benchmarks.filters import required
from docvqa.benchmarks.json_rows import RawRow, faultless, json_lines
from docvqa.benchmarks.page_cache import ExtractedPages, TableDocument, pin
from docvqa.benchmarks.table_files import ArrowRow, Cells, LineGroup, file_version
from docvqa.benchmarks.tabular import mapping
from docvqa.core.documents import Document, Snapshot
from docvqa.core.errors import PageError, SetupError
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence, Gold, Item, Sample
from docvqa.util.files import short_hash, write_atomic

_TIMEOUT_SECONDS = 60
_LARGEST_DOWNLOAD = 500_000_000


class VisualNeedle(Benchmark):
    operational = Benchmark.operational | {"dataset", "fetch_urls", "page_cache_mb"}
    judge_sees_page = True
    official_scorer = "visualneedle"

    dataset: Annotated[
        Path, required("name your copy of VisualNeedle, as in data.dataset=visualneedle.jsonl")
    ]
    fetch_urls: bool = False
    page_cache_mb: NonNegativeInt = 20_000

    def listing(self, cache_dir: Path) -> Listing:
        path, samples = self._file(), []
        for line in faultless(json_lines(path), path):
            with mapping(self.name, f"{line.place.capitalize()} of {path}"):
                document = self._document(path, line, cache_dir.absolute())
                samples.append(Sample(_item(line.fields, document.id), document))
        return Listing(samples, finish=self._finish)

    def _file(self) -> Path:
        place = self.dataset.expanduser().absolute()
        found = sorted(place.glob("[!.]*.jsonl")) if place.is_dir() else [place]
        if len(found) != 1:
            raise SetupError(f"data.dataset: {place} holds {len(found)} JSONL files. Name the one to read.")
        return found[0]

    def _document(self, path: Path, line: RawRow, cache_dir: Path) -> Document:
        from docvqa.pages import FileDocument

        cells, name = line.fields, str(line.fields["id"])
        given = [cells[key] for key in ("image_path", "image", "image_url") if cells.get(key)]
        urls = [one for one in given if one.startswith(("http://", "https://"))]
        names = [_tidy(one) for one in given if one not in urls and not one.startswith("data:")]
        outlined = os.path.realpath(path.parent / _tidy(cells.get("image_bbox_path") or ""))
        names = [one for one in names if os.path.realpath(path.parent / one) != outlined]
        urls = [one for one in urls if one != cells.get("image_bbox_path")]
        if present := [one for one in names if (path.parent / one).is_file()]:
            return FileDocument(present[0], [path.parent / present[0]], self.max_pages)
        if (cells.get("image") or "").startswith("data:"):
            group = LineGroup(path, file_version(path), line.offset)
            return TableDocument(
                name, ArrowRow(group, 0, {}, 1), ExtractedPages(group, ("image",), cache_dir), self.max_pages
            )
        if urls:
            return _Download(name, urls[0], cache_dir / "downloads-v1" / short_hash(urls[0]), self.max_pages)
        if not names:
            raise ValueError("it has no image_path, image or image_url, other than its image_bbox_path")
        return FileDocument(names[0], [path.parent / names[0]], self.max_pages)

    def _finish(self, chosen: list[Sample]) -> list[Sample]:
        remote = [sample.item.id for sample in chosen if isinstance(sample.document, _Download)]
        if remote and not self.fetch_urls:
            raise SetupError(
                f"Question {remote[0]} ({len(remote)} in all) has an image only at its image_url. Put the "
                "images at their image_path, or allow the downloads with data.fetch_urls=true."
            )
        pin([sample.document for sample in chosen], self.page_cache_mb)
        return chosen


@dataclass(frozen=True)
class _Download:
    id: str
    url: str
    path: Path
    max_pages: int | None

    def files(self) -> Sequence[Path]:
        from http.client import HTTPException
        from urllib.request import urlopen

        if not self.path.exists():
            try:
                with urlopen(self.url, timeout=_TIMEOUT_SECONDS) as reply:
                    content = reply.read(_LARGEST_DOWNLOAD)
                    if reply.length or reply.read(1):
                        raise ValueError(f"it was cut short, or is over {_LARGEST_DOWNLOAD // 10**6} MB")
                write_atomic(self.path, content)
            except (OSError, ValueError, HTTPException) as error:
                raise PageError(f"Cannot fetch the image_url of question {self.id}: {error}.") from error
        return [self.path]

    def snapshot(self) -> Snapshot:
        from docvqa.pages import FileDocument

        return FileDocument(self.id, self.files(), self.max_pages).snapshot()

    def weight(self) -> float:
        return 1


def _tidy(name: str) -> str:
    return name.replace("\\", "/")


def _item(cells: Cells, doc_id: str) -> Item:
    answers = (*_texts(cells["answer"]), *_texts(cells.get("alt_answers")))
    corners = cells.get("bbox") or []
    boxes = corners if all(isinstance(box, list) for box in corners) else [corners]
    return Item(
        id=str(cells["id"]),
        doc_id=doc_id,
        text=cells["question"],
        category=cells.get("category"),
        gold=Gold(answers=answers, wrong=_texts(cells.get("neg_answers"))) if answers else None,
        evidence=tuple(Evidence(page=0, box=Box(*map(float, box)).ordered()) for box in boxes),
    )


def _texts(cell: Any) -> tuple[str, ...]:
    return tuple(str(one) for one in (cell if isinstance(cell, list) else [cell]) if one not in (None, ""))

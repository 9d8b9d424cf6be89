"""Published benchmarks: rows in a table or a JSON file, whose pages lie in the row or in files beside it.

A subclass names its columns and maps a row. Of the hub's page files, only those of the chosen questions
are downloaded.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, ClassVar

from pydantic import NonNegativeInt

from docvqa.benchmarks.base import Benchmark, Listing
from docvqa.benchmarks.filters import Name
from docvqa.benchmarks.hub import hub_download, hub_files
from docvqa.benchmarks.json_rows import faultless, json_items, json_lines
from docvqa.benchmarks.page_cache import ExtractedPages, TableDocument, pin
from docvqa.benchmarks.sources import DataFiles, Layout, Source, is_hub_id, local_files, page_folder
from docvqa.benchmarks.table_files import ArrowRow, Cells, Columns, RowGroup, read_rows, tsv_rows
from docvqa.core.errors import SetupError
from docvqa.core.questions import Item, Sample

if TYPE_CHECKING:
    from docvqa.pages import FileDocument

# The key under which a mapper finds its row's position in the split, from 0.
POSITION = "#"


class Tabular(Benchmark):
    """A benchmark made of rows. With `repeats_pages`, rows of one `doc_id` share the first one's pages."""

    columns: ClassVar[Columns] = Columns(required=(), images=())
    layout: ClassVar[Layout] = Layout()
    repeats_pages: ClassVar[bool] = False
    operational = Benchmark.operational | {"dataset", "revision", "page_cache_mb"}

    dataset: Name
    subset: Name | None = None
    revision: Name | None = None
    page_cache_mb: NonNegativeInt = 20_000

    @abstractmethod
    def items(self, cells: Cells) -> Iterable[Item]:
        """Makes the questions of one row."""

    def page_names(self, cells: Cells) -> Sequence[str]:
        """Names the files of a row that holds no images, relative to one of `layout.folders`."""
        raise ValueError("its pages must be inside a parquet file")

    def companions(self, page_name: str) -> Sequence[str]:
        """Names further files to download with a page, for `finished` to read."""
        return ()

    def finished(self, sample: Sample) -> Sample:
        """Completes a chosen sample, once its files are here."""
        return sample

    @property
    def gold_files(self) -> list[Path]:
        return [*super().gold_files, Path(self.dataset)]

    def listing(self, cache_dir: Path) -> Listing:
        source = Source(self.dataset, self.split, self.subset, self.revision)
        if is_hub_id(self.dataset):
            files = hub_files(source, cache_dir, self.layout.hub_file)
        else:
            files = local_files(source, self.layout)
        if zipped := [path for path in files.paths if path.suffix == ".zip"]:
            raise SetupError(f"Unpack {zipped[0]}, and give the folder as data.dataset=PATH.")
        if self.columns.images and not any(map(_is_json, files.paths)):
            return self._with_pages_inside(files, cache_dir.absolute())
        return self._with_pages_beside(files, cache_dir)

    def _with_pages_inside(self, files: DataFiles, cache_dir: Path) -> Listing:
        extracted: dict[RowGroup, ExtractedPages] = {}
        documents: dict[str, TableDocument] = {}
        samples = []
        rows = ((path, *numbered) for path in files.paths for numbered in enumerate(self._rows(path), 1))
        for position, (path, number, row) in enumerate(rows):
            group_pages = extracted.setdefault(
                row.group, ExtractedPages(row.group, self.columns.images, cache_dir)
            )
            with mapping(self.name, f"Row {number} of {path}"):
                items = list(self.items(row.cells | {POSITION: position}))
            for item in items:
                if item.doc_id not in documents:
                    documents[item.doc_id] = TableDocument(item.doc_id, row, group_pages, self.max_pages)
                elif documents[item.doc_id].row is not row and not self.repeats_pages:
                    raise SetupError(f"Row {number} of {path} repeats the document id {item.doc_id}.")
                samples.append(Sample(item, documents[item.doc_id]))

        def finish(chosen: list[Sample]) -> list[Sample]:
            pin([sample.document for sample in chosen], self.page_cache_mb)
            return [self.finished(sample) for sample in chosen]

        return Listing(samples, files.revision, finish)

    def _with_pages_beside(self, files: DataFiles, cache_dir: Path) -> Listing:
        from docvqa.pages import FileDocument

        items: list[Item] = []
        names: dict[str, Sequence[str]] = {}
        rows = ((path, *numbered) for path in files.paths for numbered in enumerate(self._cells(path), 1))
        for position, (path, number, cells) in enumerate(rows):
            with mapping(self.name, f"Row {number} of {path}"):
                for item in self.items(cells | {POSITION: position}):
                    pages = [name.replace("\\", "/") for name in self.page_names(cells)]
                    if names.setdefault(item.doc_id, pages) != pages:
                        raise ValueError(f"an earlier row gives the document {item.doc_id} other pages")
                    items.append(item)

        def finish(chosen: list[Sample]) -> list[Sample]:
            documents = self.documents_of({sample.item.doc_id for sample in chosen}, names, files, cache_dir)
            found = (replace(sample, document=documents[sample.item.doc_id]) for sample in chosen)
            return [one if documents[one.item.doc_id].unavailable else self.finished(one) for one in found]

        return Listing(
            [Sample(item, FileDocument(item.doc_id, ())) for item in items], files.revision, finish
        )

    def documents_of(
        self, chosen: Collection[str], names: Mapping[str, Sequence[str]], files: DataFiles, cache_dir: Path
    ) -> dict[str, "FileDocument"]:
        """Finds or downloads the chosen documents. `names` has the page files of every document."""
        return self._in_dataset(self.dataset, chosen, names, files)

    def _in_dataset(
        self, dataset: str, chosen: Collection[str], names: Mapping[str, Sequence[str]], files: DataFiles
    ) -> dict[str, "FileDocument"]:
        from docvqa.pages import FileDocument

        folder = page_folder(files, self.layout, [name for pages in names.values() for name in pages])
        needed = {doc_id: self._on_hub(pages) for doc_id, pages in names.items() if doc_id in chosen}
        wanted = (name for some in needed.values() for name in some)
        failures = hub_download(dataset, files, wanted) if files.snapshot else {}
        return {
            doc_id: FileDocument(
                doc_id,
                [folder / name for name in names[doc_id]],
                self.max_pages,
                unavailable=next((failures[name] for name in own if name in failures), None),
            )
            for doc_id, own in needed.items()
        }

    def _on_hub(self, pages: Sequence[str]) -> list[str]:
        folder = PurePosixPath(self.layout.folders[0])
        return [str(folder / name) for page in pages for name in (page, *self.companions(page))]

    def _rows(self, path: Path) -> Iterable[ArrowRow]:
        is_tsv = path.suffix == ".tsv" and len(self.columns.images) == 1
        return (tsv_rows if is_tsv else read_rows)(path, self.columns)

    def _cells(self, path: Path) -> Iterable[Cells]:
        if not _is_json(path):
            return (row.cells for row in self._rows(path))
        rows = json_lines(path) if path.suffix == ".jsonl" else json_items(path)
        return (row.fields for row in faultless(rows, path))


def _is_json(path: Path) -> bool:
    return path.suffix in (".json", ".jsonl")


@contextmanager
def mapping(benchmark: str, place: str) -> Iterator[None]:
    """Turns a mapper's fault into a message that names the row."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise SetupError(f"{place} is not laid out as {benchmark} is: {cause}.") from error

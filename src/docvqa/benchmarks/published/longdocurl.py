"""LongDocURL: long documents, as PDFs or as page images, with a window of pages for each question."""

import shutil
import tarfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from docvqa.benchmarks.hub import hub_download
from docvqa.benchmarks.published import list_in, tags_of, texts_in
from docvqa.benchmarks.sources import DataFiles, Layout, files_by_name
from docvqa.benchmarks.table_files import Cells
from docvqa.benchmarks.tabular import Tabular
from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence, Gold, Item, Sample
from docvqa.util.files import atomic_folder, short_hash

if TYPE_CHECKING:
    from docvqa.pages import FileDocument

_QUESTIONS = "LongDocURL_public_with_subtask_category.jsonl"
_ARCHIVE = "pdf_files.tar.gz"


class LongDocUrl(Tabular):
    """With `window`, a solver gets only the pages that the authors show a model for that question."""

    official_scorer = "longdocurl"
    layout = Layout(files=(_QUESTIONS, "LongDocURL*.jsonl"), hub_file=_QUESTIONS, only_split="test")

    window: bool = False

    def items(self, cells: Cells) -> Iterator[Item]:
        pages = [int(page) for page in list_in(cells["evidence_pages"])]
        first, last = map(int, list_in(cells["start_end_idx"]))
        yield Item(
            id=cells["question_id"],
            doc_id=str(cells["doc_no"]),
            text=cells["question"],
            category=cells["task_tag"],
            tags=tags_of(
                evidence=["cross-page" if len(pages) > 1 else "single-page"] if pages else [],
                source=texts_in(cells["evidence_sources"]),
                subtask=texts_in(cells.get("subTask")),
            ),
            gold=Gold(answers=(str(cells["answer"]),), format=str(cells["answer_format"])),
            evidence=tuple(Evidence(page=page - 1) for page in dict.fromkeys(pages) if page > 0),
            window=(max(first - 1, 0), last),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [f"{cells['doc_no']}_{page}.png" for page in range(int(cells["total_pages"]))]

    def finished(self, sample: Sample) -> Sample:
        return replace(sample, only_window=self.window)

    def documents_of(
        self, chosen: Collection[str], names: Mapping[str, Sequence[str]], files: DataFiles, cache_dir: Path
    ) -> dict[str, "FileDocument"]:
        """Takes each document's PDF, or else its page images, from any depth beside the questions."""
        from docvqa.pages import FileDocument

        here = files.paths[0].parent
        if files.snapshot and (failures := hub_download(self.dataset, files, [_ARCHIVE])):
            raise SetupError(failures[_ARCHIVE])
        found = files_by_name(here)
        pdfs = {doc_id: f"{doc_id}.pdf" for doc_id in chosen}
        if _ARCHIVE in found and any(pdfs[doc_id] not in found for doc_id in chosen):
            found = files_by_name(_unpacked(found[_ARCHIVE], cache_dir)) | found
        paths = {
            doc_id: [found.get(name, here / name) for name in names[doc_id]]
            if pdfs[doc_id] not in found and any(name in found for name in names[doc_id])
            else [found.get(pdfs[doc_id], here / pdfs[doc_id])]
            for doc_id in chosen
        }
        if not any(path.exists() for own in paths.values() for path in own):
            raise SetupError(
                f"data.dataset: {here} holds no document of these questions, such as {min(pdfs.values())}. "
                f"Put {_ARCHIVE}, the PDFs or the folder pdf_pngs there."
            )
        return {doc_id: FileDocument(doc_id, own, self.max_pages) for doc_id, own in paths.items()}


def _unpacked(archive: Path, cache_dir: Path) -> Path:
    """Copies an archive's PDFs into one folder, once. Only their own names are taken from the archive."""
    from docvqa.pages.own_cache import writable

    stamp = short_hash([archive.resolve().name, archive.stat().st_size])
    if (folder := cache_dir.absolute() / "downloads-v1" / f"longdocurl-{stamp}").exists():
        return folder
    folder = writable(folder.parent) / folder.name
    try:
        with atomic_folder(folder) as new, tarfile.open(archive, "r|*") as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if member.isfile() and name.endswith(".pdf") and (content := members.extractfile(member)):
                    with (new / name).open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError) as error:
        raise SetupError(f"{archive} is damaged: {error}. Delete it, and download it again.") from error
    return folder

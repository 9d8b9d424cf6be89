"""MMLongBench-Doc: long PDFs and typed answers. It has no question ids, so a row's position is its id."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from docvqa.benchmarks.filters import Name, required
from docvqa.benchmarks.hub import hub_files
from docvqa.benchmarks.published import list_in, tags_of, texts_in
from docvqa.benchmarks.sources import DataFiles, Layout, Source, files_by_name, is_hub_id, page_folder
from docvqa.benchmarks.table_files import Cells, Columns
from docvqa.benchmarks.tabular import POSITION, Tabular
from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence, Gold, Item
from docvqa.scoring.metrics import is_unanswerable

if TYPE_CHECKING:
    from docvqa.pages import FileDocument


class MmLongBenchDoc(Tabular):
    official_scorer = "mmlongbench"
    extras = ("answerable_f1",)
    columns = Columns(
        required=(
            "doc_id",
            "doc_type",
            "question",
            "answer",
            "evidence_pages",
            "evidence_sources",
            "answer_format",
        ),
        images=(),
    )
    layout = Layout(files=("samples.json",), folders=("documents",), only_split="train")

    def items(self, cells: Cells) -> Iterator[Item]:
        pages = [int(page) for page in list_in(cells["evidence_pages"])]
        answer = str(cells["answer"])
        # The authors' slices: an unanswerable question that cites one page is also single-page.
        kinds = {
            "single-page": len(pages) == 1,
            "cross-page": len(pages) != 1 and not is_unanswerable([answer]),
            "unanswerable": is_unanswerable([answer]),
        }
        yield Item(
            id=str(cells[POSITION]),
            doc_id=cells["doc_id"],
            text=cells["question"],
            category=cells["doc_type"],
            tags=tags_of(
                evidence=[kind for kind, applies in kinds.items() if applies],
                source=texts_in(cells["evidence_sources"]),
            ),
            gold=Gold(answers=(answer,), format=str(cells["answer_format"])),
            evidence=tuple(Evidence(page=page - 1) for page in dict.fromkeys(pages) if page > 0),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [cells["doc_id"]]


class MmLongBenchDocV2(MmLongBenchDoc):
    """The corrected edition, which a judge scores. Unless its PDFs lie beside it, they are in `documents`."""

    official_scorer = "mmlongbench-v2"
    judge_prompt = "review/judge_mmlongbench_v2"
    operational = MmLongBenchDoc.operational | {"documents"}

    dataset: Annotated[
        Name,
        required("name your clone of VectifyAI/MMLongBench-Doc-V2, as in data.dataset=MMLongBench-Doc-V2"),
    ]
    documents: Name

    def documents_of(
        self, chosen: Collection[str], names: Mapping[str, Sequence[str]], files: DataFiles, cache_dir: Path
    ) -> dict[str, "FileDocument"]:
        if not is_hub_id(self.documents):
            from docvqa.pages import FileDocument

            found = files_by_name(Path(self.documents).expanduser().absolute())
            return {
                name: FileDocument(name, [found.get(name, Path(self.documents, name))], self.max_pages)
                for name in chosen
            }
        try:
            page_folder(files, self.layout, list(names))
        except SetupError:
            files = hub_files(Source(self.documents, "train"), cache_dir)
            return self._in_dataset(self.documents, chosen, names, files)
        return super().documents_of(chosen, names, files, cache_dir)

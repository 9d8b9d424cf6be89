"""MMLongBench-Doc: long PDFs and typed answers. It has no question ids, so a row's position is its id."""

from collections.abc import Iterator, Sequence

from docvqa.benchmarks.published import list_in, tags_of, texts_in
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Cells, Columns
from docvqa.benchmarks.tabular import POSITION, Tabular
from docvqa.core.questions import Evidence, Gold, Item
from docvqa.scoring.metrics import NOT_ANSWERABLE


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
            "cross-page": len(pages) != 1 and answer != NOT_ANSWERABLE,
            "unanswerable": answer == NOT_ANSWERABLE,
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

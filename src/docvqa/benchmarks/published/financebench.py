"""FinanceBench: questions on companies' filings. It has no scoring script, so it needs a judge."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from docvqa.benchmarks.filters import Name, required
from docvqa.benchmarks.published import tags_of
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Cells
from docvqa.benchmarks.tabular import Tabular
from docvqa.core.questions import Evidence, Gold, Item


class FinanceBench(Tabular):
    official_scorer = "financebench"
    judge_prompt = "review/judge_financebench"
    layout = Layout(files=("financebench_open_source.jsonl",), folders=("pdfs",), only_split="test")

    dataset: Annotated[
        Name, required("name your clone of patronus-ai/financebench, as in data.dataset=financebench")
    ]

    def items(self, cells: Cells) -> Iterator[Item]:
        name = cells["doc_name"]
        own = (place for place in cells["evidence"] if place.get("doc_name", name) == name)
        pages = dict.fromkeys(int(place["evidence_page_num"]) for place in own)
        yield Item(
            id=cells["financebench_id"],
            doc_id=name,
            text=cells["question"],
            category=cells["question_type"],
            tags=tags_of(company=[cells.get("company")], reasoning=[cells.get("question_reasoning")]),
            gold=Gold(answers=(str(cells["answer"]),)),
            evidence=tuple(Evidence(page=page) for page in pages),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [f"{cells['doc_name']}.pdf"]

"""MADQA: questions on one collection of PDFs. They lie on other people's sites, so the user supplies them."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

from docvqa.benchmarks.published import tags_of
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Cells, Columns
from docvqa.benchmarks.tabular import Tabular
from docvqa.core.errors import SetupError
from docvqa.core.questions import Gold, Item


class Madqa(Tabular):
    official_scorer = "madqa"
    submission = "madqa"
    extras = ("anls_star",)
    columns = Columns(
        required=("id", "question"),
        images=(),
        optional=("answer_variants", "evidence", "document_category", "domain"),
    )
    layout = Layout(files=("{split}.jsonl", "{split}.json"))

    def items(self, cells: Cells) -> Iterator[Item]:
        places = dict.fromkeys(
            (str(one["document"]), int(one["page"])) for one in cells.get("evidence") or ()
        )
        answers = tuple(repr(list(map(str, parts))) for parts in cells.get("answer_variants") or () if parts)
        yield Item(
            id=str(cells["id"]),
            doc_id=next((file for file, _ in places), str(cells["id"])),
            text=cells["question"],
            category=cells.get("domain"),
            tags=tags_of(document_category=[cells.get("document_category")]),
            gold=Gold(answers=answers) if answers else None,
            evidence_files=tuple(places),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return ()

    def documents_of(self, *_: object) -> NoReturn:
        raise SetupError(
            "data=madqa asks each question of all its PDFs, which lie on other people's sites. Download "
            "those in the dataset's `documents` config, and name their folder with data.collection=FOLDER."
        )

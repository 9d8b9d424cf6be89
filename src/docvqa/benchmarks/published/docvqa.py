"""The DocVQA challenges: DocVQA 2026, DocVQA, InfographicVQA and MP-DocVQA."""

from collections.abc import Iterator, Sequence
from typing import Any

from docvqa.benchmarks.published import tags_of, texts_in
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Cells, Columns
from docvqa.benchmarks.tabular import Tabular
from docvqa.core.questions import Evidence, Gold, Item
from docvqa.util.files import short_hash

_WITHHELD = (None, "", "NULL")


class Docvqa2026(Tabular):
    official_scorer = "docvqa2026"
    submission = "docvqa2026"
    columns = Columns(
        required=("doc_id", "doc_category", "questions"), optional=("answers",), images=("document",)
    )

    def items(self, cells: Cells) -> Iterator[Item]:
        answers = dict(_by_id(cells.get("answers"), "answer"))
        for question_id, question in _by_id(cells["questions"], "question"):
            answer = answers.get(question_id)
            yield Item(
                id=question_id,
                doc_id=str(cells["doc_id"]),
                text=question,
                category=cells["doc_category"],
                gold=None if answer in _WITHHELD else Gold(answers=(str(answer),)),
            )


def _by_id(lists: Cells | None, name: str) -> list[tuple[str, Any]]:
    if not lists or not lists[name]:
        return []
    if len(lists["question_id"]) != len(lists[name]):
        raise ValueError(f"its lists of question_id and {name} differ in length")
    return list(zip(map(str, lists["question_id"]), lists[name], strict=True))


class Docvqa(Tabular):
    official_scorer = "anls"
    submission = "docvqa"
    repeats_pages = True
    columns = Columns(
        required=("questionId", "question", "docId"),
        optional=("answers", "question_types"),
        images=("image",),
    )
    layout = Layout(
        files=("{split}_v1.0_withQT.json", "{split}_v1.0.json"),
        folders=("", "documents", "images", "spdocvqa_images"),
    )

    def items(self, cells: Cells) -> Iterator[Item]:
        yield Item(
            id=_question_id(cells),
            doc_id=str(cells["docId"]),
            text=cells["question"],
            tags=tags_of(question_type=texts_in(cells.get("question_types"))),
            gold=_gold(cells),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [cells["image"].removeprefix("documents/")]


class InfographicVqa(Tabular):
    official_scorer = "anls"
    submission = "docvqa"
    repeats_pages = True
    columns = Columns(
        required=("questionId", "question", "answer_type"),
        optional=("answers", "image_url", "operation/reasoning"),
        images=("image",),
    )
    layout = Layout(
        files=("infographicsVQA_{split}_v1.0_withQT.json", "infographic*VQA_{split}_v1.0.json"),
        folders=("", "images", "infographicsvqa_images"),
    )

    def items(self, cells: Cells) -> Iterator[Item]:
        # The hub's table names no document. Rows that give one address share their image.
        address = cells.get("image_url")
        yield Item(
            id=_question_id(cells),
            doc_id=cells.get("image_local_name") or (short_hash(address) if address else _question_id(cells)),
            text=cells["question"],
            tags=tags_of(
                answer_type=texts_in(cells.get("answer_type")),
                operation=texts_in(cells.get("operation/reasoning")),
            ),
            gold=_gold(cells),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [cells["image_local_name"]]


class MpDocvqa(Tabular):
    """MP-DocVQA. Rows of one `doc_id` can show different pages, so a document's id covers its pages."""

    official_scorer = "anls"
    submission = "mp-docvqa"
    repeats_pages = True
    columns = Columns(
        required=("questionId", "question", "doc_id", "page_ids"),
        optional=("answers", "answer_page_idx"),
        images=tuple(f"image_{number}" for number in range(1, 21)),
    )
    layout = Layout(files=("{split}.json",), folders=("images", ""))

    def items(self, cells: Cells) -> Iterator[Item]:
        pages, gold = texts_in(cells["page_ids"]), _gold(cells)
        page = str(cells.get("answer_page_idx"))
        yield Item(
            id=_question_id(cells),
            doc_id=f"{cells['doc_id']}-{short_hash(pages)}",
            text=cells["question"],
            cluster=str(cells["doc_id"]),
            gold=gold,
            evidence=(Evidence(page=int(page)),) if gold and page.isdecimal() else (),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [f"{page}.jpg" for page in texts_in(cells["page_ids"])]


def _question_id(cells: Cells) -> str:
    """Reads a question's id, and checks before the run that it is the integer that a submission needs."""
    return str(int(cells["questionId"]))


def _gold(cells: Cells) -> Gold | None:
    answers = tuple(filter(None, texts_in(cells.get("answers"))))
    return Gold(answers=answers) if answers else None

"""Rankings that another program has made, read from a file."""

import hashlib
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError, computed_field

from docvqa.benchmarks.filters import required
from docvqa.benchmarks.json_rows import faultless, json_lines
from docvqa.core.documents import Hit
from docvqa.core.errors import EpisodeError, SetupError, ToolError
from docvqa.core.settings import Resources
from docvqa.pages import OpenDocument
from docvqa.pages.folders import composed
from docvqa.retrieval.base import Retriever, Search
from docvqa.text.find.file_choice import one_file
from docvqa.util.files import reading_text

_FORM = "it needs `question_id`, or `doc_id` and `question`, and `pages`: a list of numbers from 1"


class _Place(BaseModel, defer_build=True):
    file: str = Field(validation_alias=AliasChoices("file", "document"))
    page: PositiveInt


class _Line(BaseModel, defer_build=True, coerce_numbers_to_str=True):
    question_id: str | None = None
    doc_id: str | None = None
    question: str | None = None
    pages: list[PositiveInt | _Place]


class Rankings(Retriever):
    """Gives the episode's question its ranking, whatever the query is."""

    operational = frozenset({"path"})

    path: Annotated[Path, required("name the file, as in retriever.path=rankings.jsonl")]

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def content(self) -> str:
        """The file's digest, so that a run notices when the rankings change."""
        with reading_text(self.path):
            return hashlib.sha256(self.path.expanduser().read_bytes()).hexdigest()[:16]

    async def open_resources(self, resources: Resources) -> None:
        _ = self._lines

    @cached_property
    def _lines(self) -> dict[Any, _Line]:
        lines: dict[Any, _Line] = {}
        for row in faultless(json_lines(self.path.expanduser()), self.path, "rankings"):
            wrong = SetupError(f"retriever.path: {self.path} is wrong at {row.place}: {_FORM}.")
            try:
                line = _Line.model_validate(row.fields)
            except ValidationError:
                raise wrong from None
            if line.question_id is not None:
                if lines.setdefault(line.question_id, line).pages != line.pages:
                    raise SetupError(
                        f"retriever.path: {self.path} repeats {line.question_id} at {row.place}."
                    )
            elif not (line.doc_id and line.question):
                raise wrong
            else:
                lines.setdefault(_asked(line.doc_id, line.question), line)
        return lines

    async def rank(self, search: Search) -> list[Hit]:
        question, text = search.question, search.text
        # A question's options are written under it.
        keys = (
            question.id,
            *(_asked(search.doc_id, one) for one in (question.text, question.text.split("\n")[0])),
        )
        if not (line := next(filter(None, map(self._lines.get, keys)), None)):
            raise EpisodeError(f"{self.path} has no ranking for the question {question.id}.")
        own = line.doc_id if text.document.is_collection and line.doc_id != question.document.id else None
        try:
            pages = dict.fromkeys(_index(place, own, text.document) for place in line.pages)
        except ToolError as error:
            raise EpisodeError(f"{self.path} is wrong for the question {question.id}. {error}") from None
        allowed = text.pages_in(search.among, with_copies=True)
        best = [page for page in pages if page in allowed][: search.k]
        return await text.hits_on({page: 1 / rank for rank, page in enumerate(best, start=1)}, search.query)


def _asked(doc_id: str, question: str) -> tuple[str, str]:
    name = PurePosixPath(composed(doc_id).casefold()).name.removesuffix(".pdf")
    return name, " ".join(composed(question).casefold().split())


def _index(place: int | _Place, own_file: str | None, document: OpenDocument) -> int:
    """Returns a page's index in the document, or -1 if it lies past the end, as with `data.max_pages`."""
    file, page = (own_file, place) if isinstance(place, int) else (place.file, place.page)
    if file is None or not document.sources:
        return page - 1
    position = one_file(file, document)
    return document.starts[position] + page - 1 if page <= document.sources[position].pages else -1

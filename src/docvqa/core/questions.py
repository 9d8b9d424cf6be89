"""A question as a solver sees it, and as the run keeps it. Only the second holds the gold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from docvqa.core.documents import Document
from docvqa.core.geometry import Box

JUDGE_PROMPT = "review/judge"


@dataclass(frozen=True)
class AnswerRules:
    """`template` names the prompt section; `lists` is how several values are written as one answer."""

    template: str = "rules/short"
    lists: Literal["comma", "literal"] = "comma"


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    document: Document
    category: str | None = None
    rules: AnswerRules = AnswerRules()


class Evidence(BaseModel, frozen=True):
    """A page, counted from 0, and optionally a box on it in page pixels."""

    page: int
    box: Box | None = None


class Gold(BaseModel, frozen=True):
    """Any one of `answers` is right and each of `wrong` is not. `format` is for scorers that have types."""

    answers: tuple[str, ...]
    wrong: tuple[str, ...] = ()
    format: str | None = None


class Item(BaseModel, frozen=True):
    """All that scoring and reports need of a question, without its dataset.

    `text` is what the solver is asked, with the lettered `options` written out. `tags` are slices
    beside the category, and `cluster` joins questions whose scores are not independent. `columns` are the
    further columns of the user's file. `window` is the slice of pages that the benchmark's authors show.
    """

    id: str
    doc_id: str
    text: str
    category: str | None = None
    task: str | None = None
    options: tuple[str, ...] = ()
    tags: dict[str, tuple[str, ...]] = {}
    cluster: str | None = None
    gold: Gold | None = None
    evidence: tuple[Evidence, ...] = ()
    columns: dict[str, str] = {}
    window: tuple[int, int] | None = None
    evidence_files: tuple[tuple[str, int], ...] = ()
    """In a collection, the file of each place of the gold evidence, and its page there from 1."""


@dataclass(frozen=True)
class Sample:
    """A question with its gold and its document, as a benchmark gives it."""

    item: Item
    document: Document
    show_category: bool = False
    only_window: bool = False
    rules: AnswerRules = AnswerRules()
    cache_key: Path | None = None
    """Its dataset's folder in `cache_dir`."""

    def question(self) -> Question:
        category = self.item.category if self.show_category else None
        return Question(self.item.id, self.item.text, self.document, category, self.rules)


class Reviewer(BaseModel, frozen=True):
    """A model that is asked about answers. `id` names the folder of what it said."""

    model: str
    id: str


class Grading(BaseModel, frozen=True):
    """The names of a benchmark's scoring rule, headline metric, submission format and further metrics.

    `official_scorer` is the rule of the benchmark's authors, whose partial credit no judge takes away.
    """

    scorer: str
    official_scorer: str | None = None
    metric: str = "mean"
    submission: str | None = None
    extras: tuple[str, ...] = ()
    extractor: Reviewer | None = None
    judge: Reviewer | None = None
    judge_sees_page: bool = False
    judge_prompt: str = JUDGE_PROMPT

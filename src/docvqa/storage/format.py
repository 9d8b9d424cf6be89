"""What a run stores. Every later release must read it: add fields with defaults, and change none."""

import json
import math
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, JsonValue
from pydantic_core import to_jsonable_python

from docvqa.core.documents import SourceFile
from docvqa.core.errors import BudgetName
from docvqa.core.events import Event
from docvqa.core.geometry import Size
from docvqa.core.models import Role, Usage, total_of
from docvqa.core.questions import Evidence, Grading
from docvqa.scoring.voting import EarlyStop
from docvqa.storage.trouble import Trouble
from docvqa.util.strings import well_formed

FORMAT_VERSION = 1
# Under 1, a small crop of a PDF page could be drawn from a picture that was decoded at a reduced size.
PDF_RENDERING = 2

Status = Literal["answered", "forced", "failed", "error"]
EpisodeKey = tuple[str, int]
_IDENTIFIERS = {"question_id", "status", "kind", "content", "document", "file"}


class CacheUse(BaseModel, defer_build=True):
    """What an episode really paid for, and how much longer it would have taken without the reply cache.

    `origins` name the episodes that paid for the replies which it stored or reused.
    """

    paid: Usage
    seconds_saved: float
    origins: tuple[str, ...]


class Outcome(BaseModel, defer_build=True):
    """How an episode ended, without its events. Trials count from 1.

    `content` identifies the question and document that were asked, and `document` the document alone.
    `seconds` is by the clock. In a document of several files, `cited_files` has the file of each cited place,
    and its page there, from 1. `checks` and `lost_attempts` are those of the `Answer`.
    """

    format_version: int = FORMAT_VERSION
    question_id: str
    trial: int
    status: Status
    answer: str | None = None
    full_answer: str | None = None
    cited: tuple[Evidence, ...] = ()
    error: str | None = None
    exhausted: BudgetName | None = None
    turns: int = 0
    turn_cap: int | None = None
    looks: int = 0
    page_count: int | None = None
    usage: dict[Role, Usage] = {}
    started: datetime
    seconds: float = 0
    working_seconds: float = 0
    content: str | None = None
    document: str | None = None
    pdf_rendering: int = 1
    trouble: Trouble = Trouble()
    cache: CacheUse | None = None
    cited_files: tuple[tuple[str, int], ...] = ()
    checks: tuple[str | None, ...] = ()
    lost_attempts: tuple[str, ...] = ()

    @property
    def key(self) -> EpisodeKey:
        return self.question_id, self.trial

    @property
    def final(self) -> bool:
        return self.status != "error"

    @property
    def total(self) -> Usage:
        return total_of(self.usage.values())

    @property
    def paid(self) -> Usage:
        return self.cache.paid if self.cache else self.total

    @property
    def cached_calls(self) -> int:
        return self.total.calls - self.cache.paid.calls if self.cache else 0

    @property
    def uncached_seconds(self) -> float:
        return self.seconds + (self.cache.seconds_saved if self.cache else 0)


class Preview(BaseModel, frozen=True):
    """A file in `images/`, and the size in page pixels of the page that it shows."""

    file: str
    page_size: Size


class Record(Outcome):
    """`files` is where the document was, for making its looks again. `sources` names them, if several.

    `read` are the places whose extracted text a model was shown.
    """

    files: tuple[str, ...] = ()
    sources: tuple[SourceFile, ...] = ()
    read: tuple[Evidence, ...] = ()
    previews: dict[int, Preview] = {}
    events: list[Annotated[Event, Field(discriminator="kind")]] = []

    def as_json(self, redact: Callable[[str], str] = str, redact_answer: Callable[[str], str] = str) -> str:
        fields = storable(self.model_dump(), redact)
        fields |= storable(self.model_dump(include={"answer", "full_answer"}), redact_answer)
        # Not model_dump_json: that fails on the lone surrogates that a model's text can hold.
        return json.dumps(fields, ensure_ascii=False, default=to_jsonable_python)

    def outcome(self) -> Outcome:
        return Outcome.model_construct(**{name: getattr(self, name) for name in Outcome.model_fields})


def storable(node: Any, redact: Callable[[str], str]) -> Any:
    """Strict JSON. Only text is redacted, so a key such as 12345678 cannot damage the record's structure."""
    if isinstance(node, dict):
        return {key: value if key in _IDENTIFIERS else storable(value, redact) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [storable(value, redact) for value in node]
    if isinstance(node, str):
        return well_formed(redact(node))
    return str(node) if isinstance(node, float) and not math.isfinite(node) else node


class Redo(BaseModel):
    when: datetime
    question_ids: tuple[str, ...]


class Environment(BaseModel):
    """What one invocation of a run ran on."""

    packages: dict[str, str] = {}
    git_revision: str | None = None
    dataset_revision: str | None = None
    sandbox: dict[str, bool | int | str] = {}


class Manifest(BaseModel, defer_build=True):
    """`setup` is what the fingerprint covers, and `labels` are the names of the configs chosen.

    `code` holds the digests of the user's own modules, and `split_texts` those of the questions in
    `split_ids`. Older runs lack these and `list_form`, and are taken to agree with any.
    `first_categories` are the categories that older records were made under, where they have since changed.
    `served` is the name that each model's server gave in its replies. `cache_salts` keep each question that
    was redone from its earlier cached replies. `without_evidence` are the questions that an oracle left out.
    """

    format_version: int = FORMAT_VERSION
    run_id: str
    created: datetime
    fingerprint: str
    setup: dict[str, JsonValue]
    labels: dict[str, str] = {}
    benchmark: str
    split: str
    grading: Grading
    trials: int
    early_stop: EarlyStop | None = None
    wanted: tuple[str, ...]
    split_ids: tuple[str, ...] = ()
    environments: tuple[Environment, ...] = ()
    redone: tuple[Redo, ...] = ()
    code: dict[str, str] | None = None
    edited_code: tuple[str, ...] = ()
    list_form: str | None = None
    split_texts: tuple[str, ...] = ()
    first_categories: dict[str, str | None] = {}
    served: dict[str, str] = {}
    cache_salts: dict[str, str] = {}
    without_evidence: tuple[str, ...] = ()

    @property
    def parts(self) -> dict[str, Any]:
        """`setup`, with each named model beside `lm` and `vlm`."""
        parts: dict[str, Any] = dict(self.setup)
        named: dict[str, Any] = parts.pop("models", {})
        return parts | named

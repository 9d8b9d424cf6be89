"""What a run stores. A new field needs a default, and any other change a step in `upgrade.py`."""

import hashlib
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
from docvqa.core.protocol import Protocol
from docvqa.core.questions import Evidence, Grading
from docvqa.scoring.voting import EarlyStop
from docvqa.storage.trouble import Trouble
from docvqa.util.strings import well_formed

FORMAT_VERSION = 2
# Raised when a change to the drawing of PDFs can change an answer.
PDF_RENDERING = 2

Status = Literal["answered", "forced", "failed", "error"]
EpisodeKey = tuple[str, int]
_IDENTIFIERS = {"question_id", "status", "kind", "content", "document", "file", "listing", "file_digests"}


def content_digest(text: str, category: str | None, document: str, max_pages: int | None) -> str:
    """Identifies a question and its document. A corrected gold only changes the score, and is left out."""
    return hashlib.sha256(json.dumps([text, category, document, max_pages]).encode()).hexdigest()[:16]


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


class FileList(BaseModel, defer_build=True):
    """The `files` and `sources` of a large document, which a run stores once for all its records."""

    files: tuple[str, ...]
    sources: tuple[SourceFile, ...]


class Record(Outcome):
    """`files` is where the document was, for making its looks again. `sources` names them, if several.

    `read` are the places whose extracted text a model was shown, and the tables that its code was given.
    """

    files: tuple[str, ...] = ()
    sources: tuple[SourceFile, ...] = ()
    listing: str | None = None
    """The name of the `FileList` that holds those two on disk, if the record does not."""
    file_digests: dict[int, str] = {}
    """The SHA-256 of each of several files that it read or looked at, by the file's position."""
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
    """What a run is: its settings, its questions and its history."""

    format_version: int = FORMAT_VERSION
    run_id: str
    created: datetime
    fingerprint: str
    # The settings that decide results, which `fingerprint` is the hash of.
    setup: dict[str, JsonValue]
    # The name of the config that was chosen in each group.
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
    # The digest of each of the user's own modules. None is unknown, here and for `list_form`.
    code: dict[str, str] | None = None
    edited_code: tuple[str, ...] = ()
    list_form: str | None = None
    # The digest of each question in `split_ids`.
    split_texts: tuple[str, ...] = ()
    # Kept for `upgrade.py`.
    first_categories: dict[str, str | None] = {}
    # The name that each model's server gave in its replies.
    served: dict[str, str] = {}
    # They keep each question that was redone from its earlier cached replies.
    cache_salts: dict[str, str] = {}
    # The shards that have worked in this folder, such as 0/4.
    shards: tuple[str, ...] = ()
    protocol: Protocol | None = None
    # The questions that an oracle left out.
    without_evidence: tuple[str, ...] = ()

    @property
    def parts(self) -> dict[str, Any]:
        """`setup`, with each named model beside `lm` and `vlm`."""
        parts: dict[str, Any] = dict(self.setup)
        named: dict[str, Any] = parts.pop("models", {})
        return parts | named

    @property
    def max_pages(self) -> int | None:
        limit: int | None = self.parts.get("data", {}).get("max_pages")
        return limit

    @property
    def stopping(self) -> str | None:
        return self.early_stop and f"{self.early_stop}@{self.trials}"

    @property
    def is_imported(self) -> bool:
        """Whether its answers come from someone's file of predictions."""
        return "submission" in self.setup

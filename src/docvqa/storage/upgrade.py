"""Reads what earlier releases stored as if this one had. No other module knows that there were any.

Format 1 lacks a run's `spending/` and `scores/`, its official scorer and, from the first release, the digest
of each record's document. Some shipped settings have also changed since.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from docvqa.core.models import Usage, total_of
from docvqa.core.questions import Item
from docvqa.storage.format import FORMAT_VERSION, Manifest, Outcome, content_digest


class ChangedDefault(NamedTuple):
    """A setting of the data or of a model whose shipped value has changed."""

    part: Literal["data", "model"]
    key: str
    before: object
    after: object


CHANGED_DEFAULTS = (
    ChangedDefault("data", "office", False, True),
    ChangedDefault("data", "subfolders", False, True),
    ChangedDefault("data", "text_files", False, True),
    ChangedDefault("model", "extra_body", {}, {"mm_processor_kwargs": {"max_soft_tokens": 1120}}),
)

ADDED_TOOLS = frozenset({"docvqa.tools.Tables", "docvqa.tools.Files", "docvqa.tools.FileMap"})
"""Tools that a shipped solver has gained. A run that began without one goes on without it."""


def manifest(stored: Manifest) -> Manifest:
    grading = stored.grading
    if "official_scorer" in grading.model_fields_set:
        return stored
    # A judge's no took no partial credit away under any scorer, and the scores that it left must stay.
    is_own_data = stored.parts.get("data", {}).get("_type_") == "Local"
    official = None if is_own_data and grading.judge is None else grading.scorer
    grading = grading.model_copy(update={"official_scorer": official})
    return stored.model_copy(update={"grading": grading})


def config(stored: dict[str, Any], format_version: int) -> dict[str, Any]:
    """Writes out the defaults that were in force when `config.yaml` was stored."""
    if format_version == FORMAT_VERSION:
        return stored
    former = {"office": False, "subfolders": False, "text_files": False, "scorer": "anls"}
    return stored | {"data": former | stored.get("data", {})}


def spent(outcomes: Iterable[Outcome], reviews: Iterable[Usage]) -> Usage:
    """What a run without `spending/` has paid."""
    return total_of([*(outcome.paid for outcome in outcomes), *reviews])


def scores(run_path: Path, scorer: str) -> list[dict[str, Any]]:
    """The entries that a run without `scores/` holds in its derived files."""
    try:
        if json.loads((run_path / "summary.json").read_bytes())["scorer"] != scorer:
            return []
        rows = map(json.loads, (run_path / "results.jsonl").read_bytes().splitlines())
        return [
            {
                "question_id": row["question_id"],
                "gold": row["gold"],
                "answer": row["scored_answer"],
                "score": row["rule_score"],
            }
            for row in rows
            if row["scored_answer"] is not None
        ]
    except (OSError, ValueError, LookupError):
        return []


@dataclass(frozen=True)
class _HashedWithQuestion:
    """Stands for a document's digest that is known only through the hash of it and its question."""

    content: str
    text: str
    category: str | None
    max_pages: int | None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.content == content_digest(self.text, self.category, other, self.max_pages)
        return isinstance(other, _HashedWithQuestion) and self.content == other.content

    def __hash__(self) -> int:
        return hash(self.content)


DocumentDigest = str | _HashedWithQuestion


def document_digest(outcome: Outcome, item: Item, run: Manifest) -> DocumentDigest | None:
    """A value that equals the digest of the document that the episode saw. None if it saw none."""
    if outcome.document or not outcome.content:
        return outcome.document
    category = run.first_categories.get(item.id, item.category)
    return _HashedWithQuestion(outcome.content, item.text, category, run.max_pages)


def carried(run: Manifest, items: Mapping[str, Item], outcomes: Iterable[Outcome]) -> dict[str, Any]:
    """The fields of a resumed run's manifest that keep older records readable after a question changes."""
    hashed = {outcome.question_id for outcome in outcomes if outcome.content and not outcome.document}
    categories = {key: item.category for key, item in items.items() if key in hashed}
    return {"first_categories": categories | run.first_categories}

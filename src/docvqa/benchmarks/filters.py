"""Choosing questions. The dataset's order is kept, and a name that matches nothing is an error."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator

from docvqa.core.errors import SetupError
from docvqa.core.questions import Item, Sample
from docvqa.core.settings import Settings
from docvqa.util.strings import join_truncated, pluralise

_MOST_LISTED = 60

# Hydra reads the 12 of `data.doc_ids=[12]` as a number.
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def required(hint: str) -> BeforeValidator:
    """Makes a validator that refuses a null with `hint`."""

    def check(value: object) -> object:
        if value is None:
            raise ValueError(hint)
        return value

    return BeforeValidator(check)


def listed(names: Iterable[str]) -> str:
    return join_truncated(dict.fromkeys(names), _MOST_LISTED) or "none"


class Filters(Settings):
    """The settings that choose questions. Each field applies to what the ones before it left."""

    operational = frozenset({"ids", "exclude_ids", "part", "held_out_share", "part_seed"})

    ids: tuple[Name, ...] | None = Field(None, min_length=1)
    exclude_ids: tuple[Name, ...] | None = None
    doc_ids: tuple[Name, ...] | None = Field(None, min_length=1)
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    part: Literal["dev", "held_out"] | None = None
    held_out_share: float = Field(0.5, gt=0, lt=1)
    part_seed: int = 0
    num_samples: PositiveInt | None = None
    indices: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)
    task_patterns: tuple[Name, ...] | None = Field(None, min_length=1)
    samples_per_task: PositiveInt | None = None
    sample_seed: int = 0
    limit: PositiveInt | None = None

    _one_or_many = field_validator(
        "ids", "exclude_ids", "doc_ids", "categories", "indices", "task_patterns", mode="before"
    )(as_list)

    def select(self, samples: list[Sample]) -> list[Sample]:
        excluded = _named(samples, "exclude_ids", self.exclude_ids or (), lambda item: item.id)
        if self.ids:
            samples = _named(samples, "ids", self.ids, lambda item: item.id)
        if gone := {sample.item.id for sample in excluded}:
            samples = [sample for sample in samples if sample.item.id not in gone]
            if not samples:
                raise SetupError("data.exclude_ids leaves no question. Name fewer.")
        if self.doc_ids:
            samples = _named(samples, "doc_ids", self.doc_ids, lambda item: item.doc_id)
        if self.categories:
            samples = _named(samples, "categories", self.categories, lambda item: item.category)
        if self.part:
            samples = self._in_part(samples)
        if self.num_samples:
            first = set(list(dict.fromkeys(sample.item.doc_id for sample in samples))[: self.num_samples])
            samples = [sample for sample in samples if sample.item.doc_id in first]
        if self.indices:
            samples = _at(samples, self.indices)
        if self.task_patterns:
            samples = _matching(samples, self.task_patterns)
        if self.samples_per_task:
            samples = _drawn(samples, self.samples_per_task, self.sample_seed)
        return samples[: self.limit]

    def _in_part(self, samples: list[Sample]) -> list[Sample]:
        held_out = self.part == "held_out"
        kept = [s for s in samples if (lot_of(s.item, self.part_seed) < self.held_out_share) == held_out]
        if not kept:
            documents = {sample.item.cluster or sample.item.doc_id for sample in samples}
            raise SetupError(
                f"data.part={self.part} gets none of the {pluralise(len(documents), 'document')}. "
                "Use more documents, or change data.held_out_share or data.part_seed."
            )
        return kept


def lot_of(item: Item, seed: object) -> float:
    """Draws a number from 0 to 1 that a document's questions share, and that no other question affects."""
    digest = hashlib.sha256(f"part/{seed}/{item.cluster or item.doc_id!a}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _task(item: Item) -> str:
    return item.task or item.category or ""


def _named(
    samples: list[Sample], key: str, wanted: Sequence[str], name_of: Callable[[Item], str | None]
) -> list[Sample]:
    present = dict.fromkeys(name for sample in samples if (name := name_of(sample.item)) is not None)
    if unknown := [name for name in wanted if name not in present]:
        nearest = get_close_matches(unknown[0], present) if len(present) > _MOST_LISTED else []
        raise SetupError(
            f"data.{key}: nothing matches {listed(unknown)}. Available: {listed([*nearest, *present])}."
        )
    chosen = set(wanted)
    return [sample for sample in samples if name_of(sample.item) in chosen]


def _at(samples: list[Sample], indices: Sequence[int]) -> list[Sample]:
    if beyond := [str(index) for index in indices if index >= len(samples)]:
        raise SetupError(f"data.indices: nothing is at {listed(beyond)}. Available: 0 to {len(samples) - 1}.")
    return [samples[index] for index in sorted(set(indices))]


def _matching(samples: list[Sample], patterns: Sequence[str]) -> list[Sample]:
    tasks = [task for task in dict.fromkeys(_task(sample.item) for sample in samples) if task]
    matches = {
        pattern: [task for task in tasks if fnmatchcase(task.casefold(), pattern.casefold())]
        for pattern in patterns
    }
    if unknown := [pattern for pattern, found in matches.items() if not found]:
        raise SetupError(
            f"data.task_patterns: nothing matches {listed(unknown)}. Available: {listed(tasks)}."
        )
    chosen = {task for found in matches.values() for task in found}
    return [sample for sample in samples if _task(sample.item) in chosen]


def _drawn(samples: list[Sample], count: int, seed: int) -> list[Sample]:
    """Draws at random by ranking hashes, so that a larger draw contains a smaller one on any Python."""
    by_task: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        by_task[_task(sample.item)].append(sample.item.id)

    def rank(question_id: str) -> bytes:
        return hashlib.sha256(f"{seed}/{question_id!a}".encode()).digest()

    chosen = {question_id for ids in by_task.values() for question_id in sorted(ids, key=rank)[:count]}
    return [sample for sample in samples if sample.item.id in chosen]

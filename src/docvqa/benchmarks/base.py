"""What every benchmark shares. Loading one lists its questions and never decodes an image."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from pydantic import PositiveInt, PrivateAttr, field_validator

from docvqa import scoring
from docvqa.benchmarks.collection import asked_of, collection_at
from docvqa.benchmarks.evidence import read_evidence, with_evidence
from docvqa.benchmarks.filters import Filters, Name, listed
from docvqa.core.errors import SetupError
from docvqa.core.questions import JUDGE_PROMPT, AnswerRules, Grading, Item, Sample
from docvqa.core.settings import Added
from docvqa.scoring import name_of
from docvqa.scoring.madqa import MadqaScorer
from docvqa.scoring.mmlongbench import MmLongBenchScorer
from docvqa.util.files import safe_name, short_hash

_RULES_BY_SCORER = {
    "docvqa2026": "rules/docvqa2026",
    "mmlongbench": "rules/mmlongbench",
    "choice": "rules/choice",
    "madqa": "rules/madqa",
    "longdocurl": "rules/mmlongbench",
}


@dataclass(frozen=True)
class Listing:
    """Every question of a split, in the dataset's order.

    `finish` finds or fetches the documents of those that passed the filters, so no work is spent on others.
    """

    samples: list[Sample]
    revision: str | None = None
    finish: Callable[[list[Sample]], list[Sample]] = list


@dataclass(frozen=True)
class Selection:
    """The questions that passed the filters, and all those of the split.

    `without_evidence` are the ids of those that an oracle has left out.
    """

    samples: list[Sample]
    split_items: Mapping[str, Item]
    revision: str | None
    without_evidence: tuple[str, ...] = ()

    @property
    def split_ids(self) -> tuple[str, ...]:
        return tuple(self.split_items)

    @cached_property
    def split_texts(self) -> tuple[str, ...]:
        return tuple(short_hash(item.text) for item in self.split_items.values())


class Benchmark(Filters):
    """A subclass supplies `listing`, and adds to `operational` its keys that only say where the data is."""

    official_scorer: ClassVar[str | None] = None
    metric: ClassVar[str] = "mean"
    extras: ClassVar[tuple[str, ...]] = ()
    submission: ClassVar[str | None] = None
    judge_sees_page: ClassVar[bool] = False
    judge_prompt: ClassVar[str] = JUDGE_PROMPT
    # The answer rules in force are in the fingerprint on their own, since null follows the scorer.
    operational = frozenset({"scorer", "answer_rules", "evidence_file", *Filters.model_fields})

    name: Name
    split: Name
    scorer: str
    answer_rules: str | None = None
    # A category such as "unanswerable" would give the answer away.
    show_category: bool = False
    max_pages: PositiveInt | None = None
    evidence_file: Path | None = None
    collection: Added[Path | None] = None
    """A folder or glob of which every question is asked, in place of its own document."""
    _output_dir: Path | None = PrivateAttr(None)

    @field_validator("scorer", mode="before")
    @classmethod
    def _scorer_exists(cls, given: object) -> str:
        if given is None:
            given = cls.model_fields["scorer"].default
        if not isinstance(given, str | scoring.Scorer):
            raise ValueError("give a scorer's name, or as `_target_` a subclass of docvqa.scoring.Scorer")
        try:
            scoring.scorer(name := given if isinstance(given, str) else name_of(given))
        except SetupError as error:
            raise ValueError(str(error)) from None
        return name

    @abstractmethod
    def listing(self, cache_dir: Path) -> Listing: ...

    @property
    def grading(self) -> Grading:
        return Grading(
            scorer=self.scorer,
            official_scorer=self.official_scorer,
            metric=self.metric,
            submission=self.submission,
            judge_sees_page=self.judge_sees_page,
            judge_prompt=self.judge_prompt,
            extras=self.extras,
        )

    @property
    def rules(self) -> AnswerRules:
        template = self.answer_rules or _RULES_BY_SCORER.get(self.scorer, "rules/short")
        # Of a user's own scorer, only the rules that it was given say what it reads.
        literal = isinstance(scoring.scorer(self.scorer), MmLongBenchScorer | MadqaScorer) or (
            "." in self.scorer and template == "rules/mmlongbench"
        )
        return AnswerRules(template, "literal" if literal else "comma")

    @property
    def gold_files(self) -> list[Path]:
        """The files that hold answers or evidence, and so are never part of a document."""
        return [self.evidence_file] if self.evidence_file else []

    @property
    def cache_key(self) -> Path:
        """`<dataset>/<split>`: the relative folder for what is derived from this split's documents."""
        return Path(safe_name(self.name), safe_name(self.split))

    def load(self, cache_dir: Path, output_dir: Path | None = None, with_documents: bool = True) -> Selection:
        """Lists and filters the questions. Neither folder becomes part of a document that holds it."""
        collection = None
        if with_documents and self.collection:
            if self.max_pages:
                raise SetupError("data.collection is asked whole: set data.max_pages=null.")
            collection = collection_at([self.collection], cache_dir, output_dir, self.gold_files)
        placed = self.model_copy()
        placed._output_dir = output_dir
        listing = placed.listing(cache_dir)
        ids = tuple(sample.item.id for sample in listing.samples)
        if not ids:
            raise SetupError(f"The {self.split} split of {self.name} holds no questions.")
        if repeated := [name for name, count in Counter(ids).items() if count > 1]:
            raise SetupError(f"Question ids must be unique, but {self.name} repeats: {listed(repeated)}.")
        given = read_evidence(self.evidence_file.expanduser(), set(ids)) if self.evidence_file else {}
        chosen = self.select(listing.samples)
        if with_documents and not self.collection:
            chosen = listing.finish(chosen)
        samples = [with_evidence(sample, given.get(sample.item.id)) for sample in chosen]
        if collection:
            samples = asked_of(collection, samples, cache_dir)
        rules, key = self.rules, self.cache_key
        samples = [
            replace(sample, show_category=self.show_category, rules=rules, cache_key=key)
            for sample in samples
        ]
        return Selection(
            samples, {sample.item.id: sample.item for sample in listing.samples}, listing.revision
        )

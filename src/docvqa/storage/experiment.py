"""All that decides a run's results, and how that differs between two runs.

Resuming, pooling, comparing and forecasting all ask `Experiment.mismatches`. They differ only in the kinds of
mismatch that they cannot accept.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from docvqa.core.fingerprint import changes, orders
from docvqa.core.questions import Gold, Item, Reviewer
from docvqa.core.settings import Settings
from docvqa.scoring import is_shipped
from docvqa.storage import upgrade
from docvqa.storage.directory import Run
from docvqa.storage.format import Manifest, Outcome
from docvqa.storage.results import Result
from docvqa.util.groups import group_by

Kind = Literal["setting", "prompt", "code", "history", "question", "shown", "gold", "no_gold", "scoring"]

TO_POOL: tuple[Kind, ...] = get_args(Kind)
TO_RESUME: tuple[Kind, ...] = ("setting", "prompt", "code", "question", "shown")
TO_COMPARE: tuple[Kind, ...] = ("scoring", "gold")
TO_FORECAST: tuple[Kind, ...] = ("setting",)


class Mismatch(NamedTuple):
    """One thing that differs. `key` names it: a setting, a template, a file, a model or a question's id.

    `values` are the two sides' in words. For a question, `part` is what differs in it.
    """

    kind: Kind
    key: str
    values: tuple[str, str] | None = None
    part: str = ""


@dataclass(frozen=True)
class AskedQuestion:
    """A question as it was asked, with the digest of each version of its document that an episode saw."""

    item: Item
    documents: tuple[upgrade.DocumentDigest, ...]
    max_pages: int | None

    def same_document(self, other: "AskedQuestion") -> bool:
        """Where the bytes cannot be compared, the document's name counts."""
        if not (self.documents and other.documents) or self.max_pages != other.max_pages:
            return self.item.doc_id == other.item.doc_id
        return all(ours == theirs for ours in self.documents for theirs in other.documents)


@dataclass(frozen=True)
class Experiment:
    """What decides the results of a run, of several that are pooled, or of a job that has yet to run.

    What one side does not know, such as a template that it never used, agrees with anything.
    """

    # As it is stored. A job also has its `settings`, whose defaults stand for the keys that a run lacks.
    setup: Mapping[str, Any]
    fingerprint: str
    settings: Settings | None = None
    # Single values that must agree, each under its kind and its name.
    facts: Mapping[tuple[Kind, str], str] = field(default_factory=dict)
    code: Mapping[str, str] | None = None
    asked: Mapping[str, AskedQuestion] = field(default_factory=dict)
    wanted: Mapping[str, Item] = field(default_factory=dict)
    # The digest of each question's text in the whole split.
    texts: Mapping[str, str] = field(default_factory=dict)
    # What a scorer of the user's own gave each question and answer, since it may be edited under one name.
    own_scores: Mapping[tuple[str, str, str | None], float] = field(default_factory=dict)

    @classmethod
    def of_manifest(cls, manifest: Manifest, prompts: Mapping[str, str] | None = None) -> "Experiment":
        grading = manifest.grading
        sees_page = str(grading.judge_sees_page) if grading.judge else None
        facts: dict[tuple[Kind, str], str | None] = {
            ("setting", "the scorer's form of lists"): manifest.list_form,
            # A run whose code was edited on the way is no trial of either version.
            ("history", "edited code"): str(manifest.edited_code and manifest.created),
            ("history", "early_stop"): manifest.stopping or "none",
            ("scoring", "the scorer"): grading.scorer,
            ("scoring", "the metric"): grading.metric,
            ("scoring", "the extractor"): _called(grading.extractor),
            ("scoring", "the judge"): _called(grading.judge),
            ("scoring", "whether the judge sees the page"): sees_page,
        }
        facts |= {("history", f"the model behind {role}"): name for role, name in manifest.served.items()}
        facts |= {("prompt", name): text for name, text in (prompts or {}).items()}
        known = {key: value for key, value in facts.items() if value is not None}
        return cls(manifest.setup, manifest.fingerprint, facts=known, code=manifest.code)

    @classmethod
    def of_run(cls, run: Run, outcomes: Iterable[Outcome], results: Sequence[Result] = ()) -> "Experiment":
        manifest = run.manifest
        by_own_scorer = () if is_shipped(manifest.grading.scorer) else results
        base = cls.of_manifest(manifest, {name: kept.text for name, kept in run.prompts().items()})
        facts = dict(base.facts)
        if rejected := next((r for r in results if r.verdict is False and r.rule_score), None):
            facts["scoring", "whether partial credit stands after the judge's no"] = str(bool(rejected.score))
        return replace(
            base,
            facts=facts,
            asked=_asked(run, outcomes),
            wanted={key: run.items[key] for key in manifest.wanted if key in run.items},
            texts=dict(zip(manifest.split_ids, manifest.split_texts, strict=False)),
            own_scores={
                (result.item.id, result.item.text, result.answer): result.rule_score
                for result in by_own_scorer
                if result.rule_score is not None and result.awaits != "scorer"
            },
        )

    @property
    def prompts(self) -> dict[str, str]:
        return {name: text for (kind, name), text in self.facts.items() if kind == "prompt"}

    def pooled_with(self, other: "Experiment") -> "Experiment":
        """All that is known of two experiments that have no mismatch."""
        with_digests = {key: question for key, question in self.asked.items() if question.documents}
        return replace(
            self,
            facts={**self.facts, **other.facts},
            code=other.code if self.code is None else self.code,
            asked={**self.asked, **other.asked, **with_digests},
            wanted={**self.wanted, **other.wanted},
            texts={**self.texts, **other.texts},
            own_scores={**self.own_scores, **other.own_scores},
        )

    def mismatches(self, other: "Experiment", kinds: Collection[Kind]) -> Iterator[Mismatch]:
        """Lists the differences of those kinds, and looks for each only when it is asked for."""
        finders = {
            "setting": self._settings,
            "code": self._code,
            "question": self._questions,
            "shown": self._shown,
            "gold": self._golds,
            "no_gold": self._missing_golds,
            "scoring": self._own_scores,
        }
        for kind in kinds:
            if kind in finders:
                yield from finders[kind](other)
            for key, ours in self.facts.items():
                if key[0] == kind and (theirs := other.facts.get(key, ours)) != ours:
                    yield Mismatch(*key, (ours, theirs))

    def keys_that_differ(self, other: "Experiment", *kinds: Kind) -> set[str]:
        return {mismatch.key for mismatch in self.mismatches(other, kinds)}

    def _settings(self, other: "Experiment") -> Iterator[Mismatch]:
        if self.fingerprint != other.fingerprint:
            changed = list(changes(self.setup, other.settings or other.setup))
            yield from (Mismatch("setting", key, (then, now)) for key, then, now in changed)
            if not changed and other.settings is None:
                yield Mismatch("setting", "something that is not stored, such as a secret")
        our_orders = orders(self.setup)
        for path, theirs in orders(other.setup).items():
            if (ours := our_orders.get(path, theirs)) != theirs and sorted(ours) == sorted(theirs):
                yield Mismatch("setting", f"the order of {path}", (", ".join(ours), ", ".join(theirs)))

    def _code(self, other: "Experiment") -> Iterator[Mismatch]:
        if self.code is not None and other.code is not None:
            for file in sorted({file for file, _ in self.code.items() ^ other.code.items()}):
                yield Mismatch("code", file)

    def _questions(self, other: "Experiment") -> Iterator[Mismatch]:
        """The ids that either side asked, and that stand for another text or document in the other."""
        for key in {**other.asked, **self.asked}:
            ours, theirs = self.asked.get(key), other.asked.get(key)
            if ours is None or theirs is None:
                if key in self.texts and other.texts.get(key, self.texts[key]) != self.texts[key]:
                    yield Mismatch("question", key, part="text")
            elif ours.item.text != theirs.item.text:
                yield Mismatch("question", key, part="text")
            elif not ours.same_document(theirs):
                yield Mismatch("question", key, part="document")

    def _shown(self, other: "Experiment") -> Iterator[Mismatch]:
        """What else of a question this solver is given."""
        is_shown = {
            "category": self.setup.get("data", {}).get("show_category"),
            "evidence": self.setup.get("diagnostic") == "oracle",
        }
        for part in filter(is_shown.get, is_shown):
            for key, ours in self.asked.items():
                if getattr(other.asked.get(key, ours).item, part) != getattr(ours.item, part):
                    yield Mismatch("shown", key, part=part)

    def _golds(self, other: "Experiment") -> Iterator[Mismatch]:
        """Under an id that stands for two questions, two golds are no mismatch of their own."""
        differing = [
            key
            for key, ours, theirs in self._gold_pairs(other)
            if ours and theirs and _alternatives(ours) != _alternatives(theirs)
        ]
        other_questions = self.keys_that_differ(other, "question") if differing else set()
        yield from (Mismatch("gold", key) for key in differing if key not in other_questions)

    def _missing_golds(self, other: "Experiment") -> Iterator[Mismatch]:
        for key, ours, theirs in self._gold_pairs(other):
            if (ours is None) != (theirs is None):
                yield Mismatch("no_gold", key)

    def _gold_pairs(self, other: "Experiment") -> Iterator[tuple[str, Gold | None, Gold | None]]:
        for key, ours in self.wanted.items():
            if (theirs := other.wanted.get(key)) and theirs.text == ours.text:
                yield key, ours.gold, theirs.gold

    def _own_scores(self, other: "Experiment") -> Iterator[Mismatch]:
        ids = {
            case[0] for case, score in self.own_scores.items() if other.own_scores.get(case, score) != score
        }
        if ids and (ids := ids - self.keys_that_differ(other, "gold")):
            yield Mismatch("scoring", f"the scorer's code, which gave one answer two scores ({min(ids)})")


def _asked(run: Run, outcomes: Iterable[Outcome]) -> dict[str, AskedQuestion]:
    manifest, asked = run.manifest, {}
    max_pages = manifest.max_pages
    for key, own in group_by(outcomes, lambda outcome: outcome.question_id).items():
        if item := run.items.get(key):
            # An error may be left from before its question was edited, so the final episodes speak for it.
            speaking = [outcome for outcome in own if outcome.final] or own
            digests = dict.fromkeys(upgrade.document_digest(one, item, manifest) for one in speaking)
            asked[key] = AskedQuestion(item, tuple(filter(None, digests)), max_pages)
    return asked


def _alternatives(gold: Gold) -> object:
    """The order of a gold's alternatives changes no score."""
    return sorted(gold.answers), sorted(gold.wrong), gold.format


def _called(reviewer: Reviewer | None) -> str:
    """A reviewer's id is a digest of its settings and its prompt."""
    return f"{reviewer.model} [{reviewer.id[-6:]}]" if reviewer else "none"

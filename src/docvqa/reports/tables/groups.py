"""Runs of one configuration, pooled as further trials or further questions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from docvqa.core.fingerprint import orders
from docvqa.core.questions import Gold, Grading, Reviewer
from docvqa.reports.caveats import caveats_of
from docvqa.reports.cells import points
from docvqa.reports.independence import CachedUses, cached_uses, share_replies
from docvqa.reports.intervals import Estimate
from docvqa.reports.standing import Standing
from docvqa.reports.trials import (
    QuestionKey,
    TrialScores,
    average,
    best_of,
    fewest_trials,
    question_key,
    vote_of,
)
from docvqa.scoring import Metric, is_shipped, metric
from docvqa.storage import Manifest, Result, Run
from docvqa.storage.content import Content, shown_differently
from docvqa.storage.directory import scorer_of
from docvqa.storage.early_stop import counted, skipped
from docvqa.util.strings import join_truncated, pluralise


@dataclass(eq=False)
class RunGroup:
    """`prompts` is the text of each template that any of the runs kept.

    `contents` is each question as it was asked, by its id. `cached` is which cached replies they used.
    `golds` is what each wanted question is scored against.
    """

    read: list[tuple[Run, list[Result]]]
    prompts: dict[str, str]
    contents: dict[str, Content]
    cached: CachedUses
    golds: dict[QuestionKey, Gold | None]

    @classmethod
    def of(cls, run: Run) -> "RunGroup":
        results = run.results()
        prompts = {name: kept.text for name, kept in run.prompts().items()}
        # An error may be left from before its question was edited, so a final episode speaks for it.
        ranked = sorted(results, key=lambda result: (result.outcome.final, bool(result.outcome.document)))
        contents = {r.item.id: Content.of(r.item, r.outcome, run.manifest) for r in ranked}
        items = (run.items[key] for key in run.manifest.wanted)
        golds = {question_key(item): _in_order(item.gold) for item in items}
        return cls([(run, results)], prompts, contents, cached_uses(results), golds)

    def agrees_with(self, other: "RunGroup") -> bool:
        """In all that decides an answer and that the fingerprint does not cover."""
        return (
            all(self.prompts.get(name, text) == text for name, text in other.prompts.items())
            and all(
                _same_method(ours.manifest, theirs.manifest) for ours in self.runs for theirs in other.runs
            )
            and not self.clashes(other)
            and not self._scored_otherwise(other)
            and not self._rejected_otherwise(other)
            and all(other.golds.get(key, gold) == gold for key, gold in self.golds.items())
            and not any(
                shown_differently(self.contents[key].item, other.contents[key].item, self.manifest)
                for key in self.contents.keys() & other.contents.keys()
            )
        )

    def clashes(self, other: "RunGroup") -> set[str]:
        """The ids that either asked, and that stand for another text or document in the other."""
        ours, theirs = self._texts(), other._texts()
        asked, both = (
            self.contents.keys() | other.contents.keys(),
            self.contents.keys() & other.contents.keys(),
        )
        return {key for key in both if not self.contents[key].same_as(other.contents[key])} | {
            key for key in asked - both if key in ours and key in theirs and ours[key] != theirs[key]
        }

    def other_golds(self, other: "RunGroup") -> list[str]:
        """The ids of the questions that both have, and score against different gold answers."""
        differing = (
            key for key, gold in self.golds.items() if gold and (other.golds.get(key) or gold) != gold
        )
        return sorted({question_id for question_id, _ in differing} - self.clashes(other))

    def scoring_differences(self, other: "RunGroup") -> list[str]:
        """What could make one answer score differently in the two. Each is a phrase, with this side first."""
        ours, theirs = self.manifest.grading, other.manifest.grading
        found = [
            f"the {name} ({_called(getattr(ours, name))} against {_called(getattr(theirs, name))})"
            for name in ("scorer", "metric", "extractor", "judge")
            if getattr(ours, name) != getattr(theirs, name)
        ]
        if ours.judge and theirs.judge and ours.judge_sees_page != theirs.judge_sees_page:
            found.append("whether the judge sees the page")
        if not found and self._rejected_otherwise(other):
            found.append("whether partial credit stands after the judge's no")
        if ids := self.other_golds(other):
            found.append(f"the gold answers of {pluralise(len(ids), 'question')} ({join_truncated(ids)})")
        if not found and (ids := self._scored_otherwise(other)):
            found.append(f"the scorer's code, which gave one answer two scores ({join_truncated(ids)})")
        return found

    def _rejected_otherwise(self, other: "RunGroup") -> bool:
        """Whether partial credit stood after a judge's no in one, and was taken away in the other."""
        results = (result for _, own in (*self.read, *other.read) for result in own)
        return len({bool(r.score) for r in results if r.verdict is False and r.rule_score}) > 1

    def _scored_otherwise(self, other: "RunGroup") -> list[str]:
        """A scorer of the user's own may have been edited between two runs, and kept its name."""
        if is_shipped(self.manifest.grading.scorer):
            return []
        ours, theirs = self._rule_scores(), other._rule_scores()
        return sorted({key[0][0] for key, score in ours.items() if theirs.get(key, score) != score})

    def _rule_scores(self) -> dict[tuple[QuestionKey, str | None], float]:
        return {
            (question_key(result.item), result.answer): result.rule_score
            for _, results in self.read
            for result in results
            if result.rule_score is not None and result.awaits != "scorer"
        }

    def _texts(self) -> dict[str, str]:
        manifests = [run.manifest for run in self.runs]
        return {key: text for m in manifests for key, text in zip(m.split_ids, m.split_texts, strict=False)}

    def shares_replies_with(self, other: "RunGroup") -> bool:
        return share_replies(self.cached, other.cached)

    @cached_property
    def cached_calls(self) -> int:
        return sum(result.outcome.cached_calls for result in self.results)

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self.read]

    @property
    def manifest(self) -> Manifest:
        return self.read[0][0].manifest

    @property
    def benchmark(self) -> str:
        return f"{self.manifest.benchmark}/{self.manifest.split}"

    @property
    def headline(self) -> Metric:
        return metric(self.manifest.grading.metric)

    @cached_property
    def by_run(self) -> list[tuple[Run, list[Result]]]:
        """A copy of a run adds nothing: an episode counts once, wherever it is found."""
        seen: set[object] = set()
        kept = []
        for run, results in self.read:
            run_id = run.manifest.run_id
            named = {(run_id, question_key(r.item), r.outcome.trial, r.outcome.started): r for r in results}
            kept.append((run, [result for name, result in named.items() if name not in seen]))
            seen.update(named)
        return kept

    @cached_property
    def results(self) -> list[Result]:
        return [result for _, results in self.by_run for result in results]

    @cached_property
    def counted(self) -> list[Result]:
        return [result for run, results in self.by_run for result in counted(results, run.manifest)]

    @cached_property
    def questions(self) -> frozenset[QuestionKey]:
        return frozenset(question_key(result.item) for result in self.results)

    @cached_property
    def standing(self) -> Standing:
        return Standing.of(self.by_run)

    @property
    def scored_trials(self) -> TrialScores:
        return self.standing.now

    @cached_property
    def score(self) -> Estimate | None:
        """avg@1, or SC if the runs stopped early."""
        return self.standing.estimate(self.headline)

    @property
    def largest_k(self) -> int:
        return 0 if self.manifest.early_stop else fewest_trials(self.scored_trials)

    def pass_at(self, k: int) -> float | None:
        return (
            average(best_of(self.scored_trials, k, self.headline), self.headline)
            if k <= self.largest_k
            else None
        )

    def votes(self, k: int, abstain_weight: float = 1) -> TrialScores:
        return vote_of(self.scored_trials, k, scorer_of(*self.runs), abstain_weight)

    def sc_at(self, k: int, abstain_weight: float = 1) -> float | None:
        return average(self.votes(k, abstain_weight), self.headline) if k <= self.largest_k else None

    @property
    def errors(self) -> int:
        return sum(not result.outcome.final for result in self.results)

    @property
    def failed(self) -> int:
        return sum(result.outcome.status == "failed" for result in self.results)

    @cached_property
    def flags(self) -> list[str]:
        """All that a reader must know before quoting the score."""
        return [*self._unfinished(), *caveats_of(self.by_run), *self._irregular()]

    def _unfinished(self) -> Iterator[str]:
        if self.errors:
            yield f"{pluralise(self.errors, 'error')}{', counted as 0' if self.scored_trials else ''}"
        done = sum(len(results) for _, results in self.read)
        pending = sum(_pending(run, results) for run, results in self.read)
        if pending:
            yield f"partial, {done:,} of {pluralise(done + pending, 'episode')} run"
        if self.scored_trials and self.standing.unsettled:
            lowest, highest = map(points, self.standing.reach(self.headline))
            yield f"its final score will be from {lowest} to {highest}"
        if unscored := len(self.questions) - len(self.scored_trials):
            yield (
                f"{pluralise(unscored, 'question')} unscored"
                if self.scored_trials
                else "unscored, no gold answers"
            )

    def _irregular(self) -> Iterator[str]:
        redone = {key for run in self.runs for redo in run.manifest.redone for key in redo.question_ids}
        if redone:
            yield f"{pluralise(len(redone), 'question')} redone"
        if self.manifest.early_stop:
            yield f"stopped early, so its score is SC@{self.manifest.trials}"
        splits = [set(run.manifest.split_ids) for run in self.runs if run.manifest.split_texts]
        if any(split.isdisjoint(splits[0]) for split in splits):
            yield "it pools question files that have no id in common"


def chosen_grading(manifest: Manifest) -> Grading:
    """Without `official_scorer`, which releases record differently, and which seldom changes a score."""
    return manifest.grading.model_copy(update={"official_scorer": None})


def _in_order(gold: Gold | None) -> Gold | None:
    """The order of the alternatives changes no score."""
    return gold and gold.model_copy(
        update={"answers": tuple(sorted(gold.answers)), "wrong": tuple(sorted(gold.wrong))}
    )


def _called(part: str | Reviewer | None) -> str:
    """A reviewer's id is a digest of its settings and its prompt."""
    return f"{part.model} [{part.id[-6:]}]" if isinstance(part, Reviewer) else part or "none"


def _same_method(one: Manifest, other: Manifest) -> bool:
    """A run whose code was edited on the way is no trial of either version."""
    facts = (one.code, other.code), (one.list_form, other.list_form)
    return (
        orders(one.setup) == orders(other.setup)
        and all(ours == theirs for ours, theirs in facts if None not in (ours, theirs))
        and (one.created == other.created or not (one.edited_code or other.edited_code))
    )


def _pending(run: Run, results: Sequence[Result]) -> int:
    manifest = run.manifest
    closed = skipped(results, manifest) | {result.outcome.key for result in results}
    return len(manifest.wanted) * manifest.trials - len(closed)


def group_runs(runs: Iterable[Run]) -> list[RunGroup]:
    """Runs pool when their fingerprint, grading, stopping rule, prompts, code, questions and gold agree.

    Runs that share cached replies do not, since their trials are not independent.
    """
    alike: defaultdict[object, list[RunGroup]] = defaultdict(list)
    groups = []
    for run in runs:
        m = run.manifest
        key = (
            m.fingerprint,
            m.benchmark,
            m.split,
            chosen_grading(m),
            m.early_stop and (m.early_stop, m.trials),
        )
        own = RunGroup.of(run)
        independent = (group for group in alike[key] if not own.shares_replies_with(group))
        if group := next(filter(own.agrees_with, independent), None):
            group.read += own.read
            group.prompts |= own.prompts
            group.contents |= own.contents
            group.cached |= own.cached
            group.golds |= own.golds
        else:
            groups.append(own)
            alike[key].append(own)
    return groups

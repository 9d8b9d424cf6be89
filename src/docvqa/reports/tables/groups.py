"""Runs of one configuration, pooled as further trials or further questions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from docvqa.reports.caveats import caveats_of, unfinished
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
from docvqa.scoring import Metric, metric
from docvqa.storage import Manifest, Result, Run
from docvqa.storage.directory import scorer_of
from docvqa.storage.early_stop import counted
from docvqa.storage.experiment import TO_COMPARE, TO_POOL, Experiment
from docvqa.util.strings import join_truncated, pluralise


@dataclass(eq=False)
class RunGroup:
    """Runs that are trials of one experiment. `cached` is which cached replies they used."""

    read: list[tuple[Run, list[Result]]]
    experiment: Experiment
    cached: CachedUses

    @classmethod
    def of(cls, run: Run) -> "RunGroup":
        results = run.results()
        experiment = Experiment.of_run(run, (result.outcome for result in results), results)
        return cls([(run, results)], experiment, cached_uses(results))

    def clashes(self, other: "RunGroup") -> set[str]:
        """The ids that stand for another text or document in the other."""
        return self.experiment.keys_that_differ(other.experiment, "question")

    def scoring_differences(self, other: "RunGroup") -> list[str]:
        """What could make one answer score differently in the two. Each is a phrase, with this side first."""
        mismatches = list(self.experiment.mismatches(other.experiment, TO_COMPARE))
        found = [
            "{} ({} against {})".format(one.key, *one.values) if one.values else one.key
            for one in mismatches
            if one.kind != "gold"
        ]
        if ids := sorted(one.key for one in mismatches if one.kind == "gold"):
            found.append(f"the gold answers of {pluralise(len(ids), 'question')} ({join_truncated(ids)})")
        return found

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

    @cached_property
    def benchmark(self) -> str:
        """Its benchmark, split and protocol. Only rows that share these are ranked together."""
        split, protocol = f"{self.manifest.benchmark}/{self.manifest.split}", self.runs[0].protocol
        return f"{split} under {protocol}" if protocol else split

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
        return [*unfinished(self.by_run), *caveats_of(self.by_run)]


def group_runs(runs: Iterable[Run]) -> list[RunGroup]:
    """Pools the runs of each experiment, unless they share cached replies and so are not independent."""
    alike: defaultdict[object, list[RunGroup]] = defaultdict(list)
    groups = []
    for run in runs:
        own = RunGroup.of(run)
        peers = alike[own.experiment.fingerprint, own.benchmark]
        if group := next((peer for peer in peers if _can_pool(peer, own)), None):
            group.read += own.read
            group.experiment = group.experiment.pooled_with(own.experiment)
            group.cached |= own.cached
        else:
            groups.append(own)
            peers.append(own)
    return groups


def _can_pool(one: RunGroup, other: RunGroup) -> bool:
    return not any(one.experiment.mismatches(other.experiment, TO_POOL)) and not one.shares_replies_with(
        other
    )

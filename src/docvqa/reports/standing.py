"""What runs have scored so far, and the worst and the best that finishing them could make of it.

An error, an episode that has not run and an unjudged answer say nothing of the method, so every interval
and p-value holds however they come out.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from docvqa.core.questions import Item
from docvqa.reports.intervals import Difference, Estimate, difference, difference_between, estimate
from docvqa.reports.trials import QuestionKey, TrialScores, average, question_key, trial_scores_of
from docvqa.scoring import Metric, Scored
from docvqa.storage import Result, Run
from docvqa.storage.early_stop import counted, skipped

RunResults = Sequence[tuple[Run, Sequence[Result]]]


@dataclass(frozen=True)
class Standing:
    """The scores of each question's trials: as they are, and with all that is unmeasured wrong or right.

    `now` counts an error as 0 and lacks the questions that have not run. `unsettled` are the questions
    that have something unmeasured.
    """

    now: TrialScores
    worst: TrialScores
    best: TrialScores
    unsettled: frozenset[QuestionKey]

    @classmethod
    def of(cls, read: RunResults) -> "Standing":
        """Returns the standing of one run, or of several that are pooled."""
        results = [result for run, own in read for result in counted(own, run.manifest)]
        now = trial_scores_of(results)
        waiting = [item for item in not_run(read) if item.gold]
        if read[0][0].manifest.early_stop:
            waiting += [r.item for _, own in read for r in own if r.item.gold and not r.outcome.final]
            waiting += [result.item for result in results if result.awaits]
            return cls._of_votes(now, waiting)
        waiting += [result.item for result in results if result.item.gold and not is_measured(result)]
        measured = trial_scores_of(filter(is_measured, results))
        worst, best = (_with(measured, waiting, right) for right in (False, True))
        return cls(now, worst, best, frozenset(map(question_key, waiting)))

    @classmethod
    def _of_votes(cls, votes: TrialScores, waiting: Sequence[Item]) -> "Standing":
        """Returns the standing of votes, where one that lacks a trial can go either way."""
        items = {question_key(item): item for item in waiting}
        settled = {key: rows for key, rows in votes.items() if key not in items}
        worst, best = (_with(settled, list(items.values()), right) for right in (False, True))
        return cls(votes, worst, best, frozenset(items))

    def voted(self, votes: TrialScores) -> "Standing":
        """The standing of `votes`, which were taken over these trials."""
        return self._of_votes(votes, [self.best[key][0].item for key in sorted(self.unsettled)])

    def only(self, keys: Collection[QuestionKey]) -> "Standing":
        now, worst, best = (
            {key: rows for key, rows in scores.items() if key in keys}
            for scores in (self.now, self.worst, self.best)
        )
        return Standing(now, worst, best, self.unsettled.intersection(keys))

    def reach(self, headline: Metric) -> tuple[float, float]:
        """The lowest and the highest score that finishing could give."""
        return average(self.worst, headline), average(self.best, headline)

    def estimate(self, headline: Metric) -> Estimate | None:
        if not self.now:
            return None
        score = estimate(self.now, headline)
        if not self.unsettled:
            return score
        return replace(score, low=estimate(self.worst, headline).low, high=estimate(self.best, headline).high)

    def minus(self, other: "Standing", headline: Metric, comparisons: int = 1) -> Difference:
        """The paired difference. The two must have a scored question in common."""
        gap = difference(self.now, other.now, headline, comparisons)
        if not (self.unsettled or other.unsettled):
            return gap
        extremes = [(self.worst, other.best), (self.best, other.worst)]
        return replace(
            difference_between(extremes, headline, comparisons), value=gap.value, questions=gap.questions
        )


def is_measured(result: Result) -> bool:
    return result.outcome.final and not result.awaits


def not_run(read: RunResults) -> Iterator[Item]:
    """Yields a question for each episode that is still to run. A copy of a run adds none."""
    wanted: dict[object, Item] = {}
    closed: set[object] = set()
    for (run, results), origin in zip(read, _origins(read), strict=True):
        manifest = run.manifest
        for key in manifest.wanted:
            wanted |= {(origin, (key, trial)): run.items[key] for trial in range(1, manifest.trials + 1)}
        closed |= {(origin, key) for key in skipped(results, manifest)}
        closed |= {(origin, result.outcome.key) for result in results}
    return (item for episode, item in wanted.items() if episode not in closed)


def _origins(read: RunResults) -> Iterator[object]:
    """Names the run that each folder is a part of. Its copies share a name, and so do its shards' folders."""
    origins: dict[object, object] = {}
    taken: Counter[object] = Counter()
    for run, _ in read:
        manifest = run.manifest
        if (own := (manifest.run_id, manifest.created)) not in origins:
            origins[own] = own
            if len(manifest.shards) == 1:
                # A second folder of one shard belongs to a second run.
                taken[manifest.shards] += 1
                origins[own] = manifest.shards[0].partition("/")[2], taken[manifest.shards]
        yield origins[own]


def _with(scores: TrialScores, waiting: Sequence[Item], right: bool) -> TrialScores:
    """Adds a right or a wrong trial for each of `waiting`. A right one has an answer, for metrics to read."""
    finished = defaultdict(list, {key: list(rows) for key, rows in scores.items()})
    for item in waiting:
        answer = next(iter(item.gold.answers), None) if right and item.gold else None
        finished[question_key(item)].append(Scored(item, answer, float(right)))
    return dict(finished)

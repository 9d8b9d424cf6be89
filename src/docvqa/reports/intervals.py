"""95% intervals that treat the document, not the question or the trial, as the thing sampled.

The standard error is a delete-one-cluster jackknife, so it serves any metric, with Student's t on
one degree of freedom fewer than there are clusters. Nothing here is random.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from operator import sub
from statistics import fmean

from docvqa.reports.trials import TrialScores, average, cluster_of
from docvqa.scoring import Metric
from docvqa.scoring.metrics import mean

# A metric other than the mean is computed afresh for each deletion, so clusters are deleted in groups.
_MOST_GROUPS = 50
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval.

    `low` and `high` are None with one cluster, which says nothing of how documents vary.
    """

    value: float
    low: float | None
    high: float | None
    questions: int
    clusters: int
    standard_error: float | None = None


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float | None = None

    @property
    def clear(self) -> bool:
        return self.p_value is not None and self.p_value < 0.05


def estimate(scored_trials: TrialScores, headline: Metric) -> Estimate:
    """Returns a score with Wilson's interval, at the sample size that would give its standard error."""
    value = average(scored_trials, headline)
    questions, clusters = len(scored_trials), len(_clusters(scored_trials))
    if clusters < 2:
        return Estimate(value, None, None, questions, clusters)
    deleted = _deleted(scored_trials, headline)
    error, t = _standard_error(deleted), _t(len(deleted) - 1)
    size = value * (1 - value) / error**2 if error > _ROUNDING and 0 < value < 1 else questions
    low, high = _wilson(value, size, t)
    # However often n questions are tried, they cannot rule out a kind that is too rare to be among them.
    unseen = _wilson(0, questions, t)[1]
    return Estimate(value, min(low, 1 - unseen), max(high, unseen), questions, clusters, error)


def difference(first: TrialScores, second: TrialScores, headline: Metric, comparisons: int = 1) -> Difference:
    """`first` minus `second`, paired on the questions that they share. There must be some.

    The interval is one of so many `comparisons`, which hold together 95% of the time.
    """
    return difference_between([(first, second)], headline, comparisons)


def difference_between(
    cases: Sequence[tuple[TrialScores, TrialScores]], headline: Metric, comparisons: int = 1
) -> Difference:
    """A difference that may lie anywhere between those of several pairs of scores on the same questions.

    The interval spans them all. The value and the p-value are those of the point nearest to zero.
    """
    from scipy.special import stdtr

    shared = [key for key in cases[0][0] if key in cases[0][1]]
    pairs = [[{key: side[key] for key in shared} for side in case] for case in cases]
    values = [average(first, headline) - average(second, headline) for first, second in pairs]
    least, most = min(values), max(values)
    value = max(least, min(0.0, most))
    questions, clusters = len(shared), len(_clusters(pairs[0][0]))
    if clusters < 2:
        return Difference(value, None, None, questions, clusters)
    deleted = [
        list(map(sub, _deleted(first, headline), _deleted(second, headline, first)))
        for first, second in pairs
    ]
    # At least what one flipped question would give, so that perfect agreement is not taken for certainty.
    error = max(*map(_standard_error, deleted), 1 / questions)
    freedom = len(deleted[0]) - 1
    reach = _t(freedom, comparisons) * error
    p_value = float(2 * stdtr(freedom, -abs(value) / error))
    return Difference(
        value, max(least - reach, -1), min(most + reach, 1), questions, clusters, error, p_value
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects each p-value for being one of these, by Holm's method."""
    corrected, least = list(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        least = max(least, min(1, (len(p_values) - rank) * p_values[position]))
        corrected[position] = least
    return corrected


def _clusters(scored_trials: TrialScores) -> list[str]:
    return sorted({cluster_of(rows[0].item) for rows in scored_trials.values()})


def _deleted(
    scored_trials: TrialScores, headline: Metric, clustered_as: TrialScores | None = None
) -> list[float]:
    """The score without each cluster in turn."""
    model = clustered_as or scored_trials
    numbers = {name: number for number, name in enumerate(_clusters(model))}
    groups = [numbers[cluster_of(model[key][0].item)] for key in scored_trials]
    if headline is mean:
        scores: list[list[float]] = [[] for _ in numbers]
        for group, rows in zip(groups, scored_trials.values(), strict=True):
            scores[group].append(mean(rows))
        whole = fsum(map(fsum, scores))
        return [(whole - fsum(own)) / (len(groups) - len(own)) for own in scores]
    total = min(len(numbers), _MOST_GROUPS)
    placed = list(zip(groups, scored_trials.items(), strict=True))
    kept = ({key: rows for group, (key, rows) in placed if group % total != gone} for gone in range(total))
    return [average(rest, headline) for rest in kept]


def _standard_error(deleted: Sequence[float]) -> float:
    centre = fmean(deleted)
    return sqrt((len(deleted) - 1) * fmean((one - centre) ** 2 for one in deleted))


def _t(freedom: int, comparisons: int = 1) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - 0.025 / comparisons))


def _wilson(share: float, size: float, t: float) -> tuple[float, float]:
    pull = t * t / size
    centre = (share + pull / 2) / (1 + pull)
    reach = sqrt(max(0, pull * share * (1 - share)) + pull * pull / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))

"""A score that is corrected by people's labels on some of its answers: prediction-powered inference.

The estimate is PPI++ (Angelopoulos et al., 2023): the labels' mean, moved by how the automatic scores of the
labelled questions differ from those of all. The labelled questions must be a random draw of them all.
"""

from collections.abc import Mapping
from math import sqrt

from docvqa.reports.intervals import Estimate, estimate
from docvqa.reports.trials import QuestionKey, TrialScores
from docvqa.scoring.metrics import mean

_Z = 1.96
# With few labels, a judge that happens to agree with them all is not perfect. So this many made-up labels of
# each kind count towards the spread: passed or failed by the judge, and right or wrong by the person.
_MADE_UP = 0.5
_CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]


def corrected(scores: TrialScores, labelled: Mapping[QuestionKey, tuple[float, float]]) -> Estimate:
    """Estimates the mean that people would give. `labelled` holds a question's score and its label."""
    import numpy as np

    automatic = estimate(scores, mean)
    everything = np.array([mean(rows) for rows in scores.values()])
    pairs = np.array(list(labelled.values()))
    count, total = len(pairs), len(everything)
    weights = np.concatenate([np.ones(count), np.full(len(_CORNERS), _MADE_UP)])
    spread = np.cov(np.concatenate([pairs, _CORNERS]).T, aweights=weights)
    # How far to trust the automatic score: not at all if it says nothing of the labels.
    trust = float(np.clip(spread[0, 1] / spread[0, 0], 0, 1))
    sample_score, sample_label = pairs.mean(axis=0)
    value = float(np.clip(sample_label + trust * (everything.mean() - sample_score), 0, 1))
    if automatic.standard_error is None:
        return Estimate(value, None, None, total, automatic.clusters)

    # Questions on one document are alike, which makes all the questions worth fewer.
    independent = everything.var(ddof=1) / total
    clustering = max(1, automatic.standard_error**2 / independent) if independent else 1
    of_questions = clustering * spread[1, 1] / total
    residual = spread[1, 1] - 2 * trust * spread[0, 1] + trust**2 * spread[0, 0]
    of_labels = (1 / count - 1 / total) * residual
    error = sqrt(of_questions + of_labels)
    reach = _Z * error * sqrt((count + 2) / count)
    return Estimate(value, max(0, value - reach), min(1, value + reach), total, automatic.clusters, error)

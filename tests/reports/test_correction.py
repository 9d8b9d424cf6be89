"""The score that people's labels correct a judge's to, in seeded simulations."""

import numpy as np
import pytest

from docvqa.reports.correction import corrected
from docvqa.reports.intervals import estimate
from docvqa.scoring import Scored
from docvqa.scoring.metrics import mean
from tests.support.runs import item

LABELS, SIMULATIONS = 50, 600


def simulate(true_score, false_passes, false_failures, questions, each_document):
    """Returns how often the interval held the truth, and its mean width over that of the labels alone."""
    random = np.random.default_rng(0)
    items = [item(f"q{n}", doc_id=f"d{n // each_document}") for n in range(questions)]
    held, widths = 0, []
    for _ in range(SIMULATIONS):
        ease = random.beta(4 * true_score, 4 * (1 - true_score), questions // each_document)
        right = random.random(questions) < ease.repeat(each_document)
        passed = random.random(questions) < np.where(right, 1 - false_failures, false_passes)
        drawn = random.choice(questions, LABELS, replace=False)
        scores = {n: [Scored(one, "", float(passed[n]))] for n, one in enumerate(items)}
        best = corrected(scores, {n: (float(passed[n]), float(right[n])) for n in drawn})
        alone = estimate({n: [Scored(items[n], "", float(right[n]))] for n in drawn}, mean)
        held += best.low <= true_score <= best.high
        widths.append((best.high - best.low, alone.high - alone.low))
    ours, theirs = np.mean(widths, axis=0)
    return held / SIMULATIONS, ours / theirs


@pytest.mark.parametrize(
    "case",
    [(0.6, 0.25, 0.05, 300, 1), (0.85, 0.3, 0.02, 300, 5), (0.3, 0.02, 0.2, 150, 3)],
    ids=["lenient", "lenient on a high score", "strict"],
)
def test_the_interval_holds_the_true_score_and_is_narrower_than_the_labels_alone(case):
    coverage, width = simulate(*case)
    assert coverage >= 0.93 and width < 1


def test_a_judge_that_says_nothing_leaves_the_labels_mean():
    scores = {n: [Scored(item(f"q{n}"), "", float(n % 2))] for n in range(200)}
    labelled = {n: (float(n % 2), float(n % 8 < 2)) for n in range(40)}
    assert corrected(scores, labelled).value == pytest.approx(0.25)

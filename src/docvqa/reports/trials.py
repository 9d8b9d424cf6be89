"""Statistics over trials: avg@1, pass@k and SC@k. Each question weighs the same, however often it was tried.

`best_of` and `vote_of` return what they take, so any metric and any interval applies to their results.
They need at least k trials of every question.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import comb, lcm
from random import Random
from statistics import fmean, stdev

from docvqa.core.questions import Item
from docvqa.scoring import Metric, Scored, Scorer
from docvqa.scoring.metrics import mean
from docvqa.scoring.voting import rank
from docvqa.storage import Result

QuestionKey = tuple[str, str]
TrialScores = Mapping[QuestionKey, Sequence[Scored]]

_MOST_ROUNDS = 256
MOST_SUBSETS = 256


def question_key(item: Item) -> QuestionKey:
    """Identifies a question by its id and text, since two files can use one id for different questions."""
    return item.id, item.text


def cluster_of(item: Item) -> str:
    return item.cluster or item.doc_id


def trial_scores_of(results: Iterable[Result]) -> TrialScores:
    """Groups the scores by question. An error scores 0, and unscored questions are left out."""
    scored_trials: defaultdict[QuestionKey, list[Scored]] = defaultdict(list)
    for result in results:
        if result.score is not None:
            scored_trials[question_key(result.item)].append(result.scored)
    return dict(scored_trials)


def fewest_trials(scored_trials: TrialScores) -> int:
    return min(map(len, scored_trials.values()), default=0)


def average(scored_trials: TrialScores, headline: Metric) -> float:
    """The mean over trials of the metric. A question with fewer trials repeats them in turn."""
    if headline is mean:
        return fmean(mean(rows) for rows in scored_trials.values())
    counts = set(map(len, scored_trials.values()))
    rounds = max(*counts, min(lcm(*counts), _MOST_ROUNDS))
    return fmean(headline([rows[n % len(rows)] for rows in scored_trials.values()]) for n in range(rounds))


def std_over_trials(scored_trials: TrialScores, headline: Metric) -> float | None:
    """The sample standard deviation of the metric, over the trials that every question has."""
    scores = [
        headline([rows[n] for rows in scored_trials.values()]) for n in range(fewest_trials(scored_trials))
    ]
    return stdev(scores) if len(scores) > 1 else None


@cache
def subsets(trials: int, k: int) -> list[tuple[int, ...]]:
    """Returns all the subsets of k trials, or a seeded sample of them where they are too many."""
    if comb(trials, k) <= MOST_SUBSETS:
        return list(combinations(range(trials), k))
    random = Random(f"{trials}/{k}")
    return [tuple(random.sample(range(trials), k)) for _ in range(MOST_SUBSETS)]


def best_of(scored_trials: TrialScores, k: int, headline: Metric) -> TrialScores:
    """Scores each question by the best of k trials, for pass@k. Under the mean that has a closed form."""
    if headline is mean:
        return {key: [rows[0]._replace(score=_expected_best(rows, k))] for key, rows in scored_trials.items()}
    return {
        key: [max((rows[n] for n in subset), key=lambda row: row.score) for subset in subsets(len(rows), k)]
        for key, rows in scored_trials.items()
    }


def _expected_best(rows: Sequence[Scored], k: int) -> float:
    """Returns the expected best of k scores. A score is the best when the other k - 1 are below it."""
    total = comb(len(rows), k)
    ranked = sorted(row.score for row in rows)
    return min(1.0, sum(score * (comb(below, k - 1) / total) for below, score in enumerate(ranked)))


def vote_of(scored_trials: TrialScores, k: int, rule: Scorer, abstain_weight: float = 1) -> TrialScores:
    """Scores each question by a vote of k trials, for SC@k. An unanswered trial is one of the k."""
    return {key: _votes(rows, k, rule, abstain_weight) for key, rows in scored_trials.items()}


def _votes(rows: Sequence[Scored], k: int, rule: Scorer, abstain_weight: float) -> list[Scored]:
    item = rows[0].item
    read = cache(lambda answer: (rule.vote_key(answer, item), rule.abstains(answer)))

    @cache
    def winner(answers: tuple[str, ...]) -> Scored:
        if not answers:
            return Scored(item, None, 0.0)
        ranked = rank(answers, item.id, read, abstain_weight)
        answer = ranked[0].answer if ranked else answers[0]
        # Two runs' judges can disagree about one answer.
        return Scored(item, answer, fmean(row.score for row in rows if row.answer == answer))

    return [
        winner(tuple(sorted(answer for n in subset if (answer := rows[n].answer) is not None)))
        for subset in subsets(len(rows), k)
    ]

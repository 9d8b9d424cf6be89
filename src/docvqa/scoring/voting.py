"""Majority voting. The result never depends on the order of the answers."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from docvqa.answers.values import group_keys
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer


class Tally(NamedTuple):
    """A group of `votes` answers that vote together. `answer` is their commonest spelling."""

    answer: str
    votes: int
    weight: float
    abstains: bool


def tally(answers: Iterable[str], item: Item, scorer: Scorer, abstain_weight: float = 1) -> list[Tally]:
    """Groups the answers that vote together, the winner first. An empty answer has no vote."""
    return rank(
        answers, item.id, lambda one: (scorer.vote_key(one, item), scorer.abstains(one)), abstain_weight
    )


def rank(
    answers: Iterable[str], question_id: str, read: Callable[[str], tuple[str, bool]], abstain_weight: float
) -> list[Tally]:
    """Tallies answers by `read`, which gives an answer's vote key and whether it abstains.

    A tie never goes to an abstention. Any other is broken by a hash of the question id, so it is repeatable.
    """
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    given = Counter(filter(str.strip, answers))
    readings = {answer: read(answer) for answer in given}
    group_of = group_keys(key for key, _ in readings.values())
    for answer, count in given.items():
        groups[group_of[readings[answer][0]]][answer] = count
    tallies = []
    for _, spellings in sorted(groups.items(), key=lambda group: _tie_break(question_id, group[0])):
        answer = min(spellings, key=lambda spelling: (-spellings[spelling], spelling))
        abstains, count = readings[answer][1], spellings.total()
        tallies.append(Tally(answer, count, count * (abstain_weight if abstains else 1), abstains))
    return sorted(tallies, key=lambda group: (-group.weight, group.abstains))


def _tie_break(question_id: str, vote_key: str) -> bytes:
    """Orders tied keys by a hash. Their own order would favour option A and small numbers, and bias SC."""
    return hashlib.sha256(f"{question_id}\0{vote_key}".encode(errors="surrogatepass")).digest()


EarlyStop = Literal["certain", "lead3"]
_SAFE_LEAD = 3


def settled(ranked: Sequence[Tally], trials_left: int, rule: EarlyStop) -> bool:
    """Whether voting can stop: the leader cannot be caught or, under `lead3`, leads by three votes."""
    first = ranked[0].weight if ranked else 0
    lead = first - ranked[1].weight if len(ranked) > 1 else first
    return lead > trials_left or (rule == "lead3" and lead >= _SAFE_LEAD)

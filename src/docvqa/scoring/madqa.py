"""MADQA's rule: an answer is right if its ANLS* against one of the gold lists is at least a half."""

from functools import lru_cache

from docvqa.answers.values import composed
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, gold_of
from docvqa.scoring.mmlongbench import list_literal

_RIGHT = 0.5
# Matching parts takes cubic time, and comparing two of them quadratic time.
_MOST_PARTS, _LONGEST_PART = 100, 2000


class MadqaScorer(Scorer):
    def score(self, answer: str, item: Item) -> float:
        return float(anls_star(answer, item) >= _RIGHT)

    def vote_key(self, answer: str, item: Item) -> str:
        return repr(sorted(" ".join(part.lower().split()) for part in parts_of(answer)))


def anls_star(answer: str, item: Item) -> float:
    given = [part.lower()[:_LONGEST_PART] for part in parts_of(answer)]
    if not 0 < len(given) <= _MOST_PARTS:
        return 0.0
    return max((_similarity(gold, tuple(given)) for gold in gold_of(item).answers), default=0.0)


# A bootstrap asks for the same pairs thousands of times.
@lru_cache(maxsize=2**16)
def _similarity(gold: str, given: tuple[str, ...]) -> float:
    from anls_star import anls_score

    wanted = [part.lower()[:_LONGEST_PART] for part in parts_of(gold)]
    return float(anls_score(wanted, list(given))) if wanted else 0.0


def parts_of(answer: str) -> list[str]:
    """Reads a Python list as its items, and any other text as one part."""
    text = composed(answer).strip()
    parts = list_literal(text) if text else []
    return [text] if parts is None else list(map(str, parts))

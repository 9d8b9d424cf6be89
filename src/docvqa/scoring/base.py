"""The base class of scorers, and readings of an answer that they share. Each takes linear time."""

from abc import abstractmethod

from docvqa.answers.values import composed, value_key
from docvqa.core.questions import Gold, Item
from docvqa.core.settings import Settings

_WRAPPING = " \"'`“”‘’"
_ABSTENTIONS = {"", "unknown", "not answerable", "unanswerable"}


class Scorer(Settings):
    """A pure function of an answer and its question. No answer, however odd or long, may make it raise."""

    @abstractmethod
    def score(self, answer: str, item: Item) -> float:
        """Scores an answer from 0 to 1. The item has a gold answer."""

    def vote_key(self, answer: str, item: Item) -> str:
        """Returns a key that is equal for answers that vote together. It never depends on the gold."""
        return value_key(answer)

    def abstains(self, answer: str) -> bool:
        """Whether the answer is empty or says that the document does not tell."""
        return is_abstention(answer)

    def needs_judge(self, answer: str, item: Item) -> bool:
        """Whether a miss by this rule says nothing, so that the answer is unjudged until a judge rules."""
        return False


def squeezed(text: str) -> str:
    return " ".join(composed(text).lower().split())


def bare(text: str) -> str:
    """Returns the text without case, extra whitespace, surrounding quotes or a final full stop."""
    return " ".join(composed(text).casefold().split()).strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)


def is_abstention(answer: str) -> bool:
    return bare(answer) in _ABSTENTIONS


def similarity(first: str, second: str, least: float) -> float:
    """Returns one minus the edit distance over the longer length, or 0 when that is below `least`."""
    from Levenshtein import distance

    shorter, longer = sorted((len(first), len(second)))
    if longer == 0:
        return 1.0
    if shorter + 1 < longer * least:
        return 0.0
    value = 1 - distance(first, second) / longer
    return value if value >= least else 0.0


def gold_of(item: Item) -> Gold:
    if item.gold is None:
        raise ValueError(f"Question {item.id} has no gold answer to be scored against.")
    return item.gold

"""The scorer for users' own questions."""

from docvqa.core.questions import Item
from docvqa.scoring.choice import ChoiceScorer
from docvqa.scoring.matching import ExactScorer


class ValueScorer(ExactScorer):
    """Passes an answer that equals a gold answer. A question with options is scored as `choice`."""

    def score(self, answer: str, item: Item) -> float:
        return ChoiceScorer().score(answer, item) if item.options else super().score(answer, item)

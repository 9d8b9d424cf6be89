"""The scorer for users' own questions."""

import re

from docvqa.answers.values import agree, asked_scale, list_items, may_be_same, scalar_key, value_key
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, gold_of
from docvqa.scoring.choice import ChoiceScorer

_VERBS = re.compile(r"\b(?:is|are|was|were|has|have|had|does|did|will|would|can|could|must|should|shall)\b")
# Names and titles hold these in lower case, so they are no sign of a sentence.
_JOINING_WORDS = {"a", "an", "the", "of", "for", "in", "on", "at", "to", "de", "la", "van", "von", "der"}
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_LETTERS_OF_AN_UNSPACED_WORD = 3


class ValueScorer(Scorer):
    """Passes an answer that has a gold answer's value, however it is written. Options go to `choice`."""

    def score(self, answer: str, item: Item) -> float:
        if item.options:
            return ChoiceScorer().score(answer, item)
        if self._is_plainly_wrong(answer, item):
            return 0.0
        return float(any(self._same(answer, gold, item) for gold in gold_of(item).answers))

    def vote_key(self, answer: str, item: Item) -> str:
        if item.options:
            return ChoiceScorer().vote_key(answer, item)
        return self._key(answer, asked_scale(item.text))

    def needs_judge(self, answer: str, item: Item) -> bool:
        """Whether a miss may be right: a sentence in other words, or 01/02/2024 for 1 February."""
        if item.options or self.score(answer, item) or self._is_plainly_wrong(answer, item):
            return False
        return any(is_sentence(gold) or may_be_same(answer, gold) for gold in gold_of(item).answers)

    def _same(self, answer: str, gold: str, item: Item) -> bool:
        """Whether two texts agree. Where the question asks for millions, 1577 is also $1,577 million."""
        scales = {None, asked_scale(item.text)}
        return any(agree(self._key(answer, scale), self._key(gold, scale)) for scale in scales)

    def _key(self, text: str, scale: str | None = None) -> str:
        """Returns a text's key. All abstentions share one, since a model is told to say "Unknown"."""
        return value_key("Unknown" if text.strip() and self.abstains(text) else text, scale=scale)

    def _is_plainly_wrong(self, answer: str, item: Item) -> bool:
        """Whether the answer is empty, or has a value that is listed as wrong and is not the gold itself."""
        gold, given = gold_of(item), self._key(answer)
        if not answer.strip() or given in map(self._key, gold.wrong):
            return True
        is_gold = given in map(self._key, gold.answers)
        return not is_gold and any(self._same(answer, wrong, item) for wrong in gold.wrong)


class JudgedValueScorer(ValueScorer):
    """For benchmarks with no rule: the gold's own value passes, and only a judge can rule on the rest."""

    def needs_judge(self, answer: str, item: Item) -> bool:
        return True


def is_sentence(text: str) -> bool:
    """Tells a sentence from a name, a label or a list of those, by its length, verbs and full stop."""
    has_full_stop = text.rstrip().rstrip("\"'”)").endswith((".", "!", "?", "。", "।"))
    for item in list_items(text):
        words = item.split()
        unspaced = len(_UNSPACED_SCRIPT.findall(item)) // _LETTERS_OF_AN_UNSPACED_WORD
        length = max(len(words), unspaced)
        if length < 3 or (not unspaced and _is_amount(item)):
            continue
        ordinary = unspaced + sum(_is_ordinary(word) for word in words[1:])
        if _VERBS.search(item) or (has_full_stop and ordinary) or (length >= 6 and ordinary >= 3):
            return True
        if length >= 12:
            return True
    return False


def _is_amount(item: str) -> bool:
    """Whether it is no more than an amount: "$5 per share" is, but "3 of them were late" is not."""
    return len(item.split()) <= 4 and not _VERBS.search(item) and scalar_key(item) is not None


def _is_ordinary(word: str) -> bool:
    return word[0].isalpha() and not word[0].isupper() and word not in _JOINING_WORDS

"""Scorers that compare whole strings: ANLS, exact match, and VisualNeedle's normalised match."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from docvqa.answers.values import composed, scalar_key, without_thousands
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, bare, gold_of, similarity, squeezed

_NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_DIGITS = {
    word: str(n) for words in (_NUMBER_WORDS, "零一二三四五六七八九十") for n, word in enumerate(words)
}
# OpenCC is given short runs, so that no answer takes more than linear time.
_HAN = re.compile(r"[\u3400-\u9fff\U00020000-\U0003ffff]{1,200}")
_NUMBER = re.compile(r"((?:(?<!\w)-)?(?:(?<![\w.])\.)?\d+(?:[.:/]\d+)*%?)")
_MINUS_AND_CURRENCY = re.compile(r"(?<!\w)-([$€£¥₹])(?=\d)")
_ARTICLE = re.compile(r"\A(?:an?|the) (?=[^\W\d]{2})")
_CHINESE_ABSTENTIONS = {"未知", "不知道", "无法确定", "无法回答"}


class AnlsScorer(Scorer):
    """Classic ANLS, as DocVQA, InfographicVQA and MP-DocVQA define it: partial credit from 0.5 up."""

    def score(self, answer: str, item: Item) -> float:
        gold, given = gold_of(item), squeezed(answer)
        if given in map(squeezed, gold.wrong):
            return 0.0
        return max((similarity(given, squeezed(right), 0.5) for right in gold.answers), default=0.0)

    def vote_key(self, answer: str, item: Item) -> str:
        return scalar_key(answer) or squeezed(answer)


class ExactScorer(Scorer):
    """Equality that forgives only case, whitespace, surrounding quotes and a final full stop."""

    def score(self, answer: str, item: Item) -> float:
        gold, given = gold_of(item), self.reading(answer)
        return float(given in map(self.reading, gold.answers) and given not in map(self.reading, gold.wrong))

    def reading(self, text: str) -> str:
        """Returns the text as it is compared. A lone quote or full stop stays, so it is no empty answer."""
        return bare(text) or text.strip()


class VisualNeedleScorer(ExactScorer):
    """Ignores case, width, spacing, articles, punctuation outside numbers, and the script of Chinese."""

    def vote_key(self, answer: str, item: Item) -> str:
        return _reading(answer)

    def reading(self, text: str) -> str:
        return _reading(text)

    def abstains(self, answer: str) -> bool:
        return super().abstains(answer) or _reading(answer) in _CHINESE_ABSTENTIONS


def _reading(text: str) -> str:
    text = _HAN.sub(lambda run: _to_simplified()(run[0]), composed(text, "NFKC"))
    folded = " ".join(_MINUS_AND_CURRENCY.sub(r"\1-", text).casefold().split())
    parts = _NUMBER.split(without_thousands(_ARTICLE.sub("", folded.strip("\"'“” "))))
    # Every second part is a number. Two numbers stay apart, so that "1, 2" is not "12".
    for index in range(0, len(parts), 2):
        between_numbers = 0 < index < len(parts) - 1
        parts[index] = _letters(parts[index]) or (" " if between_numbers else "")
    reading = "".join(parts)
    return _DIGITS.get(reading, reading) or folded


@cache
def _to_simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


def _letters(text: str) -> str:
    return "".join(character for character in text if unicodedata.category(character)[0] not in "PZC")

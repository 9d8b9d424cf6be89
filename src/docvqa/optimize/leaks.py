"""Finding a question, or a distinctive gold answer, in a proposed text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate
from string import ascii_uppercase

from docvqa.answers.values import without_thousands
from docvqa.core.questions import Item
from docvqa.scoring import Scorer

# Other scripts go letter by letter, since some put no spaces between words.
_TOKEN = re.compile(r"[a-z]+|\d+(?:\.\d+)?|[^\W_]")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LEAST_WITH_DIGITS, _LEAST_BYTES, _LEAST_IN_A_QUESTION = 4, 6, 20


class _Words:
    """Text without case, accents, spaces or punctuation, which remembers where its words begin."""

    def __init__(self, text: str) -> None:
        letters = (c for c in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(c))
        tokens = _TOKEN.findall(without_thousands("".join(letters)))
        self.joined, self._edges = "".join(tokens), {0, *accumulate(map(len, tokens))}

    def holds(self, phrase: str) -> bool:
        return phrase in self.joined and any(
            self.joined.startswith(phrase, at) and at + len(phrase) in self._edges for at in self._edges
        )


class Leaks:
    """Finds the questions and distinctive gold answers that a proposed prompt would give away."""

    def __init__(self, items: Sequence[Item], scorer: Scorer) -> None:
        self._phrases: dict[str, str] = {}
        for item in items:
            asked = _Words(item.text.partition("\n")[0]).joined
            if len(asked.encode()) >= _LEAST_IN_A_QUESTION:
                self._phrases[asked] = f"it quotes the question {item.id}"
            for answer in _answers(item, scorer):
                phrase = _Words(answer).joined
                if len(phrase.encode()) >= (_LEAST_WITH_DIGITS if _NUMBER.search(phrase) else _LEAST_BYTES):
                    self._phrases[phrase] = f"it holds {answer.strip()!r}, from the answer to {item.id}"

    def added(self, original: str, proposed: str) -> str | None:
        """Returns a clause on what `proposed` gives away and `original` does not, if there is anything."""
        before, after = _Words(original), _Words(proposed)
        found = (
            why for phrase, why in self._phrases.items() if after.holds(phrase) and not before.holds(phrase)
        )
        return next(found, None)


def _answers(item: Item, scorer: Scorer) -> Iterator[str]:
    """Each gold answer, with an option's text for its letter, and also each of its entries and numbers."""
    options = dict(zip(ascii_uppercase, item.options, strict=False))
    for given in item.gold.answers if item.gold else ():
        answer = without_thousands(options.get(given, given))
        entries = (entry.strip(" []'\"") for entry in re.split(r"[,;\n]", answer))
        yield from (one for one in (answer, *entries, *_NUMBER.findall(answer)) if not scorer.abstains(one))

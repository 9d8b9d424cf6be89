"""The pass-or-fail rule of the DocVQA 2026 competition, quirks included.

The official script completes partial dates from the day on which it runs. Here that day is always
1 January 2026, so a score never depends on when it was computed.
"""

import ast
import re
import string
import warnings
from datetime import date, datetime
from typing import NamedTuple

from dateutil import parser

from docvqa.answers.values import composed, scalar_key, tokens_in
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, gold_of, is_abstention, similarity

_MARKER = "FINAL ANSWER:"
_TODAY = datetime(2026, 1, 1)
# The upper bound is ours: dateutil takes quadratic time on a long run of digits.
_DATE_LENGTHS = range(6, 1000)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_VERSION = re.compile(r"\d+\.\d+\.\d+")
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_PUNCTUATION = str.maketrans(string.punctuation, " " * len(string.punctuation))


class Docvqa2026Scorer(Scorer):
    def score(self, answer: str, item: Item) -> float:
        given = _final(answer)
        golds = [one for gold in gold_of(item).answers for one in _alternatives(composed(gold))]
        if any(_matches_strictly(given, gold) for gold in golds):
            return 1.0
        if any(_quantity(gold) for gold in golds):
            return 0.0
        words = _words(given)
        return float(any(similarity(words, _words(gold), 0.9) for gold in golds))

    def vote_key(self, answer: str, item: Item) -> str:
        given = _final(answer)
        # The rule fails "$10" for "10", so the two vote apart.
        if key := scalar_key(given):
            return key
        if amount := _quantity(given):
            return f"{amount.value!r} {amount.unit}"
        words = _words(given) or " ".join(given.lower().translate(_PUNCTUATION).split())
        negatives = [token.key for token in tokens_in(given) if token.written.startswith("-")]
        return " ".join([words, *negatives])

    def abstains(self, answer: str) -> bool:
        return is_abstention(_final(answer).translate(_PUNCTUATION))


class _Quantity(NamedTuple):
    value: float
    unit: str


def _quantity(text: str) -> _Quantity | None:
    """Reads a leading number as the official script does, with the rest as its unit if that is one line."""
    text = text.lower().strip()
    number = _NUMBER.match(text)
    if number is None:
        return None
    unit = text[number.end() :].strip()
    return None if "\n" in unit else _Quantity(float(number[0]), unit)


def _final(answer: str) -> str:
    return composed(answer).rpartition(_MARKER)[2].strip()


def _alternatives(gold: str) -> list[str]:
    if not gold.lstrip().startswith("["):
        return [gold]
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(gold)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return [gold]
    return [str(one) for one in parsed] if isinstance(parsed, list) else [gold]


def _matches_strictly(given: str, gold: str) -> bool:
    gold = gold.strip()
    ours, theirs = _quantity(given), _quantity(gold)
    if ours and theirs and ours.value == theirs.value:
        return ours.unit == theirs.unit
    if _VERSION.fullmatch(given) or _VERSION.fullmatch(gold):
        return given == gold
    day = _date(gold)
    return day is not None and day == _date(given)


class _FixedCalendar(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        earliest = _TODAY.year - 50
        return earliest + (year - earliest) % 100


_CALENDAR = _FixedCalendar()


def _date(text: str) -> date | None:
    if len(text) not in _DATE_LENGTHS:
        return None
    try:
        return parser.parse(text, _CALENDAR, default=_TODAY, ignoretz=True).date()
    except Exception:  # Besides its own error, dateutil lets overflow, decimal and index errors out.
        return None


def _words(text: str) -> str:
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_PUNCTUATION)).split())

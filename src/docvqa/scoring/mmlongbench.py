"""MMLongBench-Doc's rule, which depends on the gold's type, quirks included. Nothing is evaluated as code."""

import ast
import math
import re
import warnings

from docvqa.answers.values import composed, scalar_key
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, gold_of, similarity

_END_QUOTES = re.compile(r"\A['\"]|['\"]\Z")
_IDENTIFIER = re.compile(r"\d+(?:[-\s]\d+)?|\d{4}[-\s]\d\d[-\s]\d\d|[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}")
_LONGEST_LIST = 100_000


class MmLongBenchScorer(Scorer):
    def score(self, answer: str, item: Item) -> float:
        gold = gold_of(item)
        if cleaned(answer) in map(cleaned, gold.wrong):
            return 0.0
        scores = (_RULES.get(gold.format or type_of(one), _text)(answer, one) for one in gold.answers)
        return max(scores, default=0.0)

    def vote_key(self, answer: str, item: Item) -> str:
        values = _values(answer) or [cleaned(answer)]
        # The rule drops what is in brackets, which leaves nothing of "(120)".
        keys = [scalar_key(value or answer) or value for value in values]
        return "\n".join(sorted(keys))


def type_of(gold: str) -> str:
    """Guesses a gold answer's type, for questions that state none, such as the user's own."""
    if gold.startswith("[") and _values(gold) is not None:
        return "List"
    if re.fullmatch(r"-?\d+", gold):
        return "Int"
    return "Str" if number_in(cleaned(gold)) is None else "Float"


def _integer(answer: str, gold: str) -> float:
    given = number_in(answer)
    try:
        return float(given is not None and int(gold) == int(given))
    except ValueError:
        return 0.0


def _decimal(answer: str, gold: str) -> float:
    return nearness(cleaned(answer), cleaned(gold))


def nearness(answer: str, gold: str) -> float:
    """Passes a cleaned number that is near the gold, as it stands or as a percentage."""
    given, wanted = number_in(answer.rstrip("%")), number_in(gold.rstrip("%"))
    if given is None or wanted is None:
        return 0.0
    return float(any(_is_near(given, one) for one in (wanted, wanted / 100, wanted * 100)))


def _is_near(given: float, wanted: float) -> bool:
    places = max(2, min(_places(given), _places(wanted)))
    return math.isclose(given, wanted, rel_tol=0.01) or round(given, places) == round(wanted, places)


def _places(number: float) -> int:
    _, point, decimals = repr(number).partition(".")
    return len(decimals) if point else 3


def _text(answer: str, gold: str) -> float:
    given, wanted = cleaned(answer), cleaned(gold)
    return float(given == wanted) if needs_equality(wanted) else closeness(given, wanted)


def _list(answer: str, gold: str) -> float:
    given, wanted = _values(answer), _values(gold)
    if given is None or wanted is None or len(given) != len(wanted):
        return 0.0
    if not wanted or number_in(wanted[0]) is not None or needs_equality(wanted[0]):
        return float(given == wanted)
    return min(map(closeness, given, wanted))


_RULES = {"Int": _integer, "Float": _decimal, "List": _list}


def _values(text: str) -> list[str] | None:
    values = list_literal(text)
    return None if values is None else sorted(cleaned(str(value)) for value in values)


def list_literal(text: str) -> list[object] | None:
    """Reads a Python list, or other text as a list of one. Returns None if it opens a list and is none."""
    if not text.startswith("["):
        return [text]
    if len(text) > _LONGEST_LIST:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def cleaned(text: str) -> str:
    *closed, rest = composed(text).lower().strip().split(")")
    outside = [part.partition("(")[0].rstrip() if "(" in part else f"{part})" for part in closed]
    unquoted = _END_QUOTES.sub("", "".join([*outside, rest]).strip())
    return unquoted.strip().lstrip("$").strip().rstrip("%").strip()


def needs_equality(gold: str) -> bool:
    return (
        any(mark in gold for mark in ("https://", "a.m.", "p.m."))
        or gold.endswith((".py", "ipynb"))
        or gold.startswith("page")
        or _IDENTIFIER.fullmatch(gold) is not None
    )


def closeness(given: str, wanted: str) -> float:
    value = similarity(given, wanted, 0.5)
    return value if value > 0.5 else 0.0


def number_in(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None

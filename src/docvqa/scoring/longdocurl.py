"""LongDocURL's rule, quirks included. It is MMLongBench-Doc's, less units, with credit for part of a list."""

from math import sqrt
from statistics import fmean

from docvqa.answers.values import composed
from docvqa.core.questions import Item
from docvqa.scoring import mmlongbench
from docvqa.scoring.base import gold_of
from docvqa.scoring.mmlongbench import closeness, list_literal, nearness, needs_equality, number_in

_UNITS = ("kg", "mm", "m", "meters", "acres", "minutes", "mile", "miles", "million", "thousand", "billion")


class LongDocUrlScorer(mmlongbench.MmLongBenchScorer):
    def score(self, answer: str, item: Item) -> float:
        gold = gold_of(item)
        formats = ((one, gold.format or mmlongbench.type_of(one)) for one in gold.answers)
        return max((_RULES.get(form, _text)(answer, one) for one, form in formats), default=0.0)


def _cleaned(text: str) -> str:
    text = composed(text).lower().strip().replace(",", "")
    for unit in _UNITS:
        if text.endswith(unit):
            # As in the official script, every trailing letter that the unit contains goes with it.
            text = text.rstrip(unit).strip()
    return mmlongbench.cleaned(text).lstrip("£").strip()


def _integer(answer: str, gold: str) -> float:
    try:
        return float(int(_cleaned(answer)) == int(_cleaned(gold)))
    except ValueError:
        return 0.0


def _decimal(answer: str, gold: str) -> float:
    return nearness(_cleaned(answer), _cleaned(gold))


def _text(answer: str, gold: str) -> float:
    given, wanted = _cleaned(answer), _cleaned(gold)
    return float(given == wanted) if needs_equality(wanted) else closeness(given, wanted)


def _list(answer: str, gold: str) -> float:
    given, wanted = _entries(answer), _entries(gold)
    if not given or not wanted:
        return 0.0
    if number_in(wanted[0]) is not None or needs_equality(wanted[0]):
        return float(given == wanted)
    best = (max(closeness(one, entry) for one in given) for entry in wanted)
    return fmean(best) * sqrt(min(1, len(wanted) / len(given)))


def _entries(text: str) -> list[str]:
    values = list_literal(text) or []
    joined = ("-".join(map(str, one.values())) if isinstance(one, dict) else str(one) for one in values)
    return list(map(_cleaned, joined))


_RULES = {"Integer": _integer, "Int": _integer, "Float": _decimal, "List": _list}

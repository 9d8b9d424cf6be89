"""What a run will use, extrapolated from a pilot on some of its questions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import exp, sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from docvqa.core.questions import Item

FEWEST_CLUSTERS = 3
# Costs have a long tail that a small pilot mostly misses, so a range holds less often than its level says.
_LEVEL = 0.99


class Range(NamedTuple):
    """A forecast with its likely bounds, which are None if the pilot is too small to give any."""

    value: float
    low: float | None = None
    high: float | None = None

    def times(self, factor: float) -> "Range":
        return Range(self.value * factor, *(bound and bound * factor for bound in (self.low, self.high)))


def total_range(ranges: Sequence[Range]) -> Range:
    """Adds up ranges. Their bounds add too, since pilots on the same questions err in one direction."""
    lows, highs = [one.low for one in ranges], [one.high for one in ranges]
    bounds = (None if None in side else sum(filter(None, side)) for side in (lows, highs))
    return Range(sum(one.value for one in ranges), *bounds)


def extrapolate(pilot: Sequence[tuple[Item, float]], wanted: Sequence[Item]) -> Range:
    """The sum over the `wanted` questions, from an amount for each question of the pilot.

    Questions on one document cost alike, so the document is what is sampled, unless the pilot has seen every
    one. The range is Student's t on a jackknife's standard error, on a log scale since no cost is negative.
    """
    from scipy.special import stdtrit

    mean = fmean(amount for _, amount in pilot)
    value = mean * len(wanted)
    clusters = _clusters(pilot, wanted)
    if len(clusters) < FEWEST_CLUSTERS:
        return Range(value)
    whole = sum(amount for _, amount in pilot)
    deleted = [(whole - sum(own)) / (len(pilot) - len(own)) for own in clusters.values()]
    # The full run draws its own episodes, which adds its variance to the pilot's.
    variance = (len(clusters) - 1) * pvariance(deleted) * (1 + len(pilot) / len(wanted))
    reach = exp(stdtrit(len(clusters) - 1, (1 + _LEVEL) / 2) * sqrt(variance) / mean) if mean else 1
    return Range(value, value / reach, value * reach)


def _clusters(pilot: Sequence[tuple[Item, float]], wanted: Sequence[Item]) -> Mapping[str, list[float]]:
    unseen = {item.doc_id for item in wanted} - {item.doc_id for item, _ in pilot}
    clusters = defaultdict(list)
    for item, amount in pilot:
        clusters[item.doc_id if unseen else item.id].append(amount)
    return clusters

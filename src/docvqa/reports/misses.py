"""Why an answer was wrong, from where the solver looked and read, and where the gold evidence lies.

It is geometry only: it tells what a model was shown, not what it took in.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from docvqa.core.documents import SourceFile, page_in_file
from docvqa.core.events import Look
from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.core.questions import Evidence
from docvqa.core.views import source_view
from docvqa.storage import Manifest, Record, Result, Run

NEVER_LOOKED = "never looked there"
TOO_WIDE = "looked, but too wide to read"
SAW_IT = "saw it and answered wrongly"
OUT_OF_BUDGET = "out of budget"
FAILED = "failed to answer"
UNTRACED = "saw images that cannot be traced to a page"
IN_PART = "looked at only a part of it"
READ_IT = "read text there and answered wrongly"
NO_REPLY = "looked, but got no reply"
# Of the first six, each is closer to the evidence than the one before.
REASONS = (NEVER_LOOKED, NO_REPLY, IN_PART, TOO_WIDE, READ_IT, SAW_IT, OUT_OF_BUDGET, FAILED, UNTRACED)
_ON_A_PAGE = {
    NEVER_LOOKED: "never looked at {}",
    NO_REPLY: "looked at {}, but {fault}",
    IN_PART: "looked at only a part of {}",
    TOO_WIDE: "looked at {}, but too wide to read",
    READ_IT: "read text of {} and answered wrongly",
    SAW_IT: "saw {} and answered wrongly",
}
FAULTS = {
    "blocked": "a content filter blocked the reply",
    "refused": "the request failed",
    "empty": "the reply was empty",
}

_RESOLVED_PIXELS = 2_000_000
_ENOUGH_DENSITY = 0.5
_ENOUGH_PIXELS = 20_000
# A letter page at 65 dots to the inch.
_ENOUGH_FOR_A_PAGE = 400_000
_GRID = (0.125, 0.375, 0.625, 0.875)


class Miss(NamedTuple):
    """Why one answer was wrong.

    `reason` is one of `REASONS`. `page` is that of the evidence which decided it, which `words` names.
    """

    reason: str
    words: str
    page: int | None = None


def explainable(result: Result) -> bool:
    """Whether this is a settled score below 1 on a question with evidence. An error is no miss."""
    missed = result.score is not None and result.score < 1 and not result.awaits
    return missed and result.outcome.final and bool(result.item.evidence)


def why_missed(result: Result, record: Record, manifest: Manifest) -> str | None:
    miss = miss_of(result, record, manifest)
    return miss.reason if miss else None


def miss_in(run: Run, result: Result) -> Miss | None:
    """Explains a result of a run. It reads the record only if there is a miss to explain."""
    return (
        miss_of(result, run.episodes.read(result.outcome.key), run.manifest) if explainable(result) else None
    )


def miss_of(result: Result, record: Record, manifest: Manifest) -> Miss | None:
    """Explains a miss by the evidence that was seen worst. Returns None unless it is `explainable`."""
    if not explainable(result):
        return None
    if record.status == "failed":
        return Miss(FAILED, FAILED)
    if record.status == "forced" or record.exhausted:
        return Miss(OUT_OF_BUDGET, OUT_OF_BUDGET)
    looks = [e for e in record.events if isinstance(e, Look) and not e.is_crop_search]
    seen = ((_how_seen(place, looks, record, manifest), place) for place in result.item.evidence)
    reason, place = min(seen, key=lambda pair: REASONS.index(pair[0]))
    if reason == NEVER_LOOKED and any(
        one.was_read and one.page is None and not one.sheet_pages for one in looks
    ):
        return Miss(UNTRACED, UNTRACED)
    page = page_name(record.sources, place.page)
    where = f"the evidence on {page}" if place.box else page
    faults = (FAULTS[look.fault] for look in looks if look.fault and _touches(look, place))
    return Miss(reason, _ON_A_PAGE[reason].format(where, fault=next(faults, "")), place.page)


def page_name(sources: Sequence[SourceFile], page: int) -> str:
    """Names a page as people count them: from 1, and in its own file if the document has several."""
    own = page_in_file(sources, page)
    return f"page {own[1]} of {own[0]}" if own else f"page {page + 1}"


def _how_seen(place: Evidence, looks: Sequence[Look], record: Record, manifest: Manifest) -> str:
    seen = _how_shown(place, [look for look in looks if look.was_read], record, manifest)
    # A look that got no reply is the reason only if its reply would have made a difference.
    if seen != READ_IT and _how_shown(place, looks, record, manifest) != seen:
        return NO_REPLY
    return seen


def _how_shown(place: Evidence, looks: Sequence[Look], record: Record, manifest: Manifest) -> str:
    there = [look for look in looks if look.page == place.page and look.box and look.box.area]
    views = filter(None, (source_view(look.picture) for look in there))
    gold = place.box or next((Box.of(view.page_size) for view in views), None)
    enough = _ENOUGH_PIXELS if place.box else _ENOUGH_FOR_A_PAGE
    close = [look for look in there if not gold or _readable(gold, enough, look, manifest)]
    if (gold and _covered(gold, close)) or (there and not gold):
        return SAW_IT
    read = (one.box for one in record.read if one.page == place.page and one.box)
    if any(not place.box or box.clamped(place.box).area for box in read):
        return READ_IT
    if gold and _covered(gold, there):
        return TOO_WIDE
    if any(_touches(look, place) for look in there):
        return IN_PART
    return TOO_WIDE if any(place.page in look.sheet_pages for look in looks) else NEVER_LOOKED


def _touches(look: Look, place: Evidence) -> bool:
    if look.page == place.page and look.box:
        return bool(look.box.clamped(place.box or look.box).area)
    return place.page in look.sheet_pages


def _covered(gold: Box, looks: Sequence[Look]) -> bool:
    """Whether the looks together show at least half of the box."""
    boxes = {look.box for look in looks if look.box}
    points = [(gold.x1 + gold.width * x, gold.y1 + gold.height * y) for x in _GRID for y in _GRID]
    shown = sum(any(b.x1 <= x <= b.x2 and b.y1 <= y <= b.y2 for b in boxes) for x, y in points)
    return 2 * shown >= len(points)


def _readable(gold: Box, enough: float, look: Look, manifest: Manifest) -> bool:
    view = source_view(look.picture)
    spanned = view.frame if view else look.box
    if spanned is None or not spanned.area:
        return False
    density = _pixels_seen(look, manifest) / spanned.area
    return density >= _ENOUGH_DENSITY or gold.area * density >= enough


def _pixels_seen(look: Look, manifest: Manifest) -> float:
    if look.sent:
        return min(math.prod(look.sent), _RESOLVED_PIXELS)
    pixels, side = math.prod(look.picture.size), max(look.picture.size)
    match manifest.parts.get(look.role):
        case {"images": dict(stored)}:
            limits = ImageLimits.model_construct(None, **stored)
            return min(pixels * min(1, limits.max_side / side) ** 2, limits.max_pixels, _RESOLVED_PIXELS)
    return min(pixels, _RESOLVED_PIXELS)

"""Whether two runs answered a question from the same cached replies, and so are no independent trials."""

from collections.abc import Iterable
from datetime import datetime

from docvqa.storage import Result

CachedUses = dict[tuple[str, str], datetime]
"""For a question id and an origin of cached replies, when the episode that used them started."""


def cached_uses(results: Iterable[Result]) -> CachedUses:
    outcomes = (result.outcome for result in results)
    return {(o.question_id, origin): o.started for o in outcomes if o.cache for origin in o.cache.origins}


def share_replies(first: CachedUses, second: CachedUses) -> bool:
    """Whether different episodes of two runs used the same cached replies.

    A copy of a run holds the same episodes, which is another matter: they count once.
    """
    return any(first[use] != second[use] for use in first.keys() & second.keys())

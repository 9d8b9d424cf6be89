"""A warning, early in a run, that nearly every episode goes wrong in the same way."""

import logging
import re
from collections import Counter

from docvqa.core.events import Step
from docvqa.storage import Record

log = logging.getLogger(__name__)

_FEWEST_EPISODES = 8
_SHARE = 0.8
_EXAMPLE_CHARACTERS = 300


class EarlyWarning:
    """Warns once that most episodes go wrong alike. Errors are left out, since each is logged anyway."""

    def __init__(self) -> None:
        self._episodes = 0
        self._ways: Counter[str] = Counter()
        self._warned = False

    def add(self, record: Record) -> None:
        if self._warned or not record.final:
            return
        self._episodes += 1
        for way in _ways(record):
            # Messages that differ only in their numbers, such as token counts, are one way.
            key = re.sub(r"\d+", "", way)
            self._ways[key] += 1
            if self._episodes >= _FEWEST_EPISODES and self._ways[key] >= _SHARE * self._episodes:
                self._warned = True
                example = _last_reply(record)
                log.warning("%d of the first %d episodes %s%s", self._ways[key], self._episodes, way, example)
                return


def _last_reply(record: Record) -> str:
    replies = [event.raw or event.reasoning for event in record.events if isinstance(event, Step)]
    if not replies:
        return ""
    return f" The last reply of {record.question_id} was: {replies[-1][:_EXAMPLE_CHARACTERS]!r}"


def _ways(record: Record) -> list[str]:
    trouble = record.trouble
    ways = {
        "had a reply cut off at the token limit. Raise the model's max_tokens.": trouble.cut_off,
        f"failed in the same way: {record.error}": record.status == "failed",
        "had a call blocked by the provider's content filter.": trouble.blocked,
        "had a look with an empty reply. Check the vision model with `docvqa doctor`.": trouble.empty,
    }
    return [way for way, happened in ways.items() if happened]

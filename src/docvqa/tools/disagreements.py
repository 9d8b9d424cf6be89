"""Compares what vision models read in a crop with each other, and with the page's own text."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import permutations

from docvqa.answers.values import agree, tokens_in, values_in

_NO_READING = re.compile(r"\W*+unknown\W*$|\[not answered|$", re.I)
# Each word of a reading is compared with each of another source's, so only this much of a reading counts.
_LONGEST_READING = 4000


def disagreements(readings: Mapping[str, str], text: str, query: str) -> Iterator[str]:
    """Names each number in a reading that another source lacks, and each word that it spells otherwise."""
    said = {
        name: reply[:_LONGEST_READING] for name, reply in readings.items() if not _NO_READING.match(reply)
    }
    sources, asked = said | {"the text": text}, _tokens(query)
    for name, other in permutations(sources, 2):
        if name not in said or not (theirs := _tokens(sources[other])):
            continue
        ours = _tokens(said[name])
        # OCR drops and adds spaces.
        joined, unused = "".join(theirs), [key for key in theirs if key not in ours]
        for key, written in _tokens(_without_shared_values(said[name], sources[other])).items():
            is_number = any(map(str.isdigit, key))
            if key in theirs or key in asked or (not is_number and (len(key) < 4 or key in joined)):
                continue
            if close := get_close_matches(key, unused, 1, 0.5 if is_number else 0.8):
                yield f"{name} read {written!r} where {other} has {theirs[close[0]]!r}"
            elif is_number:
                yield f"{name} read {written!r}, which {other} lacks"


def _without_shared_values(reading: str, source: str) -> str:
    """Leaves out the amounts and dates that the source also has, however it writes them."""
    keys = {mention.key for mention in values_in(source) if mention.key}
    kept = [one.written for one in values_in(reading) if not any(agree(one.key, key) for key in keys)]
    return " ".join(kept)


def _tokens(text: str) -> dict[str, str]:
    """Maps each word or number as it is compared to how it is written."""
    return {token.key: token.written for token in tokens_in(text)}

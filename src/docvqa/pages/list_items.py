"""The bullets, numbers and check boxes that begin the items of a list."""

import re

CHECKED, UNCHECKED = "[x]", "[ ]"
LIST_MARKER = re.compile(r"[^\w%–—-]|\(\w\)|\w{1,2}\)|\d{1,2}\.|\[[x ]\]")
BULLET = "•"
BULLETS = frozenset("•◦▪■●○‣·➢\uf0b7\uf0a7\uf06c") | {CHECKED, UNCHECKED}
_ENUMERATOR = re.compile(r"\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})\)|\d{1,2}\.|[-–*]")
_END_OF_AN_ITEM = re.compile(r"(?:[.:;!?。；：][”’\")]?|[;,] (?:and|or))$")


def begins_an_item(text: str, above: str) -> bool:
    """Whether a line begins an item of a list. A number or a dash may also be a sentence's next word."""
    first, _, rest = text.partition(" ")
    if first[:1] in BULLETS or first in BULLETS:
        return True
    return bool(rest and _ENUMERATOR.fullmatch(first) and _END_OF_AN_ITEM.search(above[-8:]))

"""Removes the differences between texts that say nothing about their value."""

import re
import unicodedata
from typing import Literal

# Unicode normalisation takes quadratic time on a long run of accents, so it is given a word at a time.
_WORD = re.compile(r"\S{1,1000}")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_PLAIN = (
    dict.fromkeys("‐‑‒–—−﹣", "-")
    | dict.fromkeys("‘’‚‹›ʼ´′", "'")
    | dict.fromkeys("“”„«»″「」『』", '"')
    | {"\N{ARABIC DECIMAL SEPARATOR}": ".", "\N{ARABIC THOUSANDS SEPARATOR}": ",", "٪": "%"}
    # These separate the items of a list, and never the digits of a number.
    | dict.fromkeys("、،", ";")
)
_WRAPPERS = ('"', "'", "`", "**")
_MOST_WRAPPERS = 4
_FINAL_PUNCTUATION = " \n.,;:!?。।؟"


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Returns the text in a composed form of Unicode, in which a letter and its accents are one."""
    if text.isascii():
        return text
    return _WORD.sub(lambda word: unicodedata.normalize(form, word[0]), text)


def plain(text: str) -> str:
    """Returns the text with ASCII digits, dashes and quotes, single spaces and no empty lines."""
    text = composed(_NOT_ASCII.sub(lambda found: _plain_character(found[0]), text))
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(filter(None, lines))


def _plain_character(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "Cf":
        return ""
    # NFKC would make 102 of 10², and 11/2 of 1½.
    return character if category == "No" else unicodedata.normalize("NFKC", character)


def unwrapped(text: str) -> str:
    """Returns a plain text without its final punctuation, and without quotes or bold marks around it."""
    for _ in range(_MOST_WRAPPERS):
        text = text.rstrip(_FINAL_PUNCTUATION).strip() or text
        for mark in _WRAPPERS:
            inside = text.removeprefix(mark).removesuffix(mark)
            if text.startswith(mark) and text.endswith(mark) and inside.strip() and mark not in inside:
                text = inside
                break
        else:
            break
    return text.strip()

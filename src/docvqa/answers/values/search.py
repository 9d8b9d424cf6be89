"""Finds the values that a running text mentions."""

import re
from typing import NamedTuple

from docvqa.answers.values.amounts import without_thousands
from docvqa.answers.values.reading import read_scalar
from docvqa.answers.values.spelling import plain

# "Wednesday, the 3rd of March 2021" has six.
_MOST_WORDS = 6
_PUNCTUATION = "\"'`*,;:!?"
_SIGN = r"[$€£¥₹]? ?"
_DIGITS = r"\d++(?:[.,]\d++)*+"
_TOKEN = re.compile(
    rf"\({_SIGN}{_DIGITS} ?%?\)"
    # A dash after a word or a number joins the two, as in 2019-2020.
    rf"|(?<![\w)%.-])-(?:[$€£¥₹] ?)?\.?{_DIGITS}"
    rf"|(?<![\w.])\.{_DIGITS}|{_DIGITS}|[^\W\d_]++(?:{_DIGITS}[^\W\d_]*+)*+"
)


class Mention(NamedTuple):
    """A part of a text as it is written, and as it is compared."""

    written: str
    key: str


def tokens_in(text: str) -> list[Mention]:
    """Splits a text into its words and its numbers, each number with its sign. Equal ones have equal keys."""
    mentions = []
    for token in _TOKEN.findall(plain(text)):
        amount = None if token.isalpha() else read_scalar(token, nouns=False)
        mentions.append(Mention(token, amount.main if amount else without_thousands(token.casefold())))
    return mentions


def values_in(text: str) -> list[Mention]:
    """Splits a text at its spaces, but keeps an amount or a date whole, as in "$1.2 billion".

    Only those have a key, for `agree`.
    """
    words, mentions, start = plain(text).split(), [], 0
    while start < len(words):
        mention = Mention(words[start], "")
        for end in range(min(start + _MOST_WORDS, len(words)), start, -1):
            written = " ".join(words[start:end])
            if value := read_scalar(written.rstrip(".").strip(_PUNCTUATION), nouns=False):
                mention = Mention(written, value.key)
                break
        mentions.append(mention)
        start += len(mention.written.split())
    return mentions

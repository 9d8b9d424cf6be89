"""Reads a whole answer as an amount, a date, a list or other text."""

import re
from collections import Counter
from itertools import product

from docvqa.answers.values.amounts import read_amount, with_scale, without_thousands
from docvqa.answers.values.dates import read_date
from docvqa.answers.values.keys import Convention, Value, agree
from docvqa.answers.values.spelling import plain, unwrapped

_LONGEST_SCALAR = 120
_CONVENTIONS: tuple[Convention | None, ...] = (None, "english", "continental")

_SEPARATOR = re.compile(r"(?i)[;\n]|(?<!\d),|,(?!\d)|(?<=[ ,])(?:and|&) ")
_NUMBERS_AND_COMMAS = re.compile(r"\d+(?:\.\d+)?(?:,\d+(?:\.\d+)?)++")
_BULLETS = ("- ", "* ", "• ")
# "Wednesday, March 3, 2021" is three items until they are joined again.
_MOST_PIECES_OF_A_DATE = 3

# Elsewhere an "a" is often a name, as in "class A shares".
_ARTICLE = re.compile(r"\bthe (?=\S)|^an? (?=[^\W\d]{2})")
# After a digit, a quote may mean feet or inches.
_QUOTE = re.compile(r"""(?<!\d)["'`]|(?<=\d)["'`](?=[^\W\d])""")
_QUOTED = re.compile(r'(?<!\d)"([^"]*+)"')
_SPACED_DIGITS = re.compile(r"\d++(?: \d++)*+")
_DIGITS_OF_A_PHONE_NUMBER = 7


def value_key(text: str, convention: Convention | None = None, scale: str | None = None) -> str:
    """Returns the key of a text. Keys are compared by `agree`, and sorted into groups by `group_keys`.

    An amount that states no scale of its own is read in `scale`, such as "million".
    """
    items = [_item(item, convention, scale) for item in list_items(text, convention)]
    if len(items) == 1:
        return items[0].key
    # Counting keeps "$5, $5" from being a part of "$5, €5".
    counts = Counter(f"{item.main} {detail}" for item in items for detail in item.details)
    details = frozenset(f"{detail} {n}" for detail, count in counts.items() for n in range(count))
    return Value("list " + " ; ".join(sorted(item.main for item in items)), details).key


def may_be_same(first: str, second: str) -> bool:
    """Whether the texts are the same value as some country writes, like 01/02/2024 and 1 February 2024."""
    ours, theirs = ({value_key(text, one) for one in _CONVENTIONS} for text in (first, second))
    return any(agree(*pair) for pair in product(ours, theirs))


def scalar_key(text: str) -> str | None:
    """Returns a key for a text that is one amount or date, for rules to which a missing unit matters."""
    value = read_scalar(unwrapped(plain(text)))
    return value.strict_key if value else None


def read_scalar(text: str, convention: Convention | None = None, *, nouns: bool = True) -> Value | None:
    if len(text) > _LONGEST_SCALAR:
        return None
    return read_date(text, convention) or read_amount(text, convention, nouns=nouns)


def list_items(text: str, convention: Convention | None = None) -> list[str]:
    """Splits a list into its items, in plain characters. Any other text is one item."""
    text = unwrapped(plain(text))
    if read_scalar(text, convention, nouns=False):
        return [text]
    inside = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    if _NUMBERS_AND_COMMAS.fullmatch(inside) and not read_scalar(inside, convention):
        return inside.split(",")
    pieces = [piece.strip() for piece in _SEPARATOR.split(_without_bullets(inside)) if piece.strip()]
    return [unwrapped(item) for item in _with_whole_dates(pieces)] or [text]


def _without_bullets(text: str) -> str:
    """Removes the bullets from several lines that all have one. A single dash may be a minus."""
    lines, items = text.split("\n"), []
    for number, line in enumerate(lines, start=1):
        if len(lines) == 1 or not line.startswith((*_BULLETS, f"{number}. ", f"{number}) ")):
            return text
        items.append(line.partition(" ")[2])
    return "\n".join(items)


def _with_whole_dates(pieces: list[str]) -> list[str]:
    items, start = [], 0
    while start < len(pieces):
        count = _MOST_PIECES_OF_A_DATE
        while count > 1 and not _is_split_date(pieces[start : start + count]):
            count -= 1
        items.append(", ".join(pieces[start : start + count]))
        start += count
    return items


def _is_split_date(pieces: list[str]) -> bool:
    """Whether the pieces are one date that ends with its year. "May, 5" is left a list."""
    joined = unwrapped(", ".join(pieces))
    return len(joined) <= _LONGEST_SCALAR and joined[-4:].isdecimal() and read_date(joined) is not None


def _item(text: str, convention: Convention | None, scale: str | None) -> Value:
    if not (value := read_scalar(text, convention)):
        return Value(_words(text))
    scaled = read_amount(with_scale(text, scale), convention, nouns=False) if scale else None
    return scaled or value


def _words(text: str) -> str:
    """Returns the text without case, spacing, quotes and articles, unless nothing would be left."""
    words = _ARTICLE.sub("", _QUOTE.sub("", _QUOTED.sub(r"\1", text.casefold())))
    words = _SPACED_DIGITS.sub(_joined_if_long, without_thousands(words))
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or text


def _joined_if_long(digits: re.Match[str]) -> str:
    """Joins the digits of a phone or account number, which are spaced at will. "1 2" stays apart."""
    joined = digits[0].replace(" ", "")
    return joined if len(joined) >= _DIGITS_OF_A_PHONE_NUMBER else digits[0]

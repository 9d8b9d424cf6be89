"""Reads an amount: a number with its sign, and perhaps a currency, a scale such as "million", and a unit."""

import re
from decimal import Decimal

from docvqa.answers.values.keys import Convention, Value
from docvqa.answers.values.names import currencies, squashed, units

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_AROUND_A_NUMBER = re.compile(r"(\D*?)((?:(?<![^\W\d])\.)?\d(?:[\d.,' ]*\d)?)(\D*)")
_NUMBER = {
    point: re.compile(
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*"
        # India groups by two above the thousands.
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}}|)(?:[{point}](?P<decimals>\d+))?"
    )
    for point, marks in ((".", ",' "), (",", ".' "))
}
# As Python and spreadsheets write a float. Without the exponent's sign, "1E3" may be a code.
_SCIENTIFIC = re.compile(r"(-?\d(?:\.\d+)?)[eE]([-+]\d\d?)")
_PERCENT = {"%", "percent", "pct", "prozent", "pourcent", "porciento"}
_SCALES = {
    name: power
    for power, names in {
        3: "thousand thousands tsd",
        4: "万 萬",
        5: "lakh lakhs",
        6: "million millions mn mln mio millionen",
        7: "crore crores",
        8: "亿 億",
        9: "billion billions bn bln mrd milliarden milliard milliards",
        12: "trillion trillions tn trn",
    }.items()
    for name in names.split()
}
# These are scales beside a currency. Without one, they may be a unit, a seat or a company.
_SCALE_LETTERS = {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12}
_ASKED_SCALE = re.compile(
    r"(?i)\bin (?:([^\s\d]{1,3}) ?)??(thousand|million|billion|trillion|lakh|crore)s?\b"
)
_FIRST_WORD = re.compile(r" ?([万萬亿億]|[^\W\d_]+)\.?(.*)")
_NOUN = re.compile(r"[ /]?[^\W\d_](?:[^\W\d_]|[ /.'])*")
_NUMBER_WORDS = re.compile(r"(?!zero |hundred|thousand|[mb]illion)[a-z]{3}[a-z -]*")


def without_thousands(text: str) -> str:
    """Returns the text without the commas that group the digits of its numbers."""
    return _THOUSANDS.sub("", text)


def asked_scale(question: str) -> str | None:
    """Returns "million" for a question that asks for an amount "in USD millions", and for no other scale."""
    scales = {
        scale.casefold()
        for currency, scale in _ASKED_SCALE.findall(question)
        if not currency or squashed(currency) in currencies()
    }
    return scales.pop() if len(scales) == 1 else None


def with_scale(text: str, scale: str) -> str:
    """Puts the scale after the number of an amount that states at most a sign and a currency."""
    if not (parts := _AROUND_A_NUMBER.fullmatch(text)):
        return text
    before, digits, after = parts.groups()
    suffix = squashed(after.replace(")", ""))
    return text if suffix and suffix not in currencies() else f"{before}{digits} {scale} {after}".strip()


def read_amount(text: str, convention: Convention | None = None, *, nouns: bool = True) -> Value | None:
    """Reads a short, plain text that is one amount. With `nouns`, words may follow, as in "12 ships"."""
    if found := _SCIENTIFIC.fullmatch(text):
        return Value(_scaled(found[1], int(found[2])))
    text = _in_digits(text)
    if not (parts := _AROUND_A_NUMBER.fullmatch(text)):
        return None
    before, digits, after = parts.groups()
    sign, before, after = _split_sign(before, after)
    if before and squashed(before) not in currencies():
        return None
    # Those who put the euro after a number group its digits by full stops.
    if convention is None and squashed(after) in ("€", "eur", "euro") and "," not in digits:
        number = _number(digits, "continental")
    else:
        number = _number(digits, convention)
    if number is None:
        return None
    return _with_suffix(sign + number, currencies().get(squashed(before), frozenset()), after, nouns)


def _in_digits(text: str) -> str:
    """Writes an English number in digits, also before a unit, as in "thirty days"."""
    if not _NUMBER_WORDS.fullmatch(text.lower()):
        return text
    from text_to_num import text2num

    head, _, last = text.rpartition(" ")
    has_unit = squashed(last) in _PERCENT or squashed(last) in units() or squashed(last) in currencies()
    words, unit = (head, last) if has_unit else (text, "")
    try:
        return f"{text2num(words.lower(), 'en')} {unit}"
    except ValueError:
        return text


def _split_sign(before: str, after: str) -> tuple[str, str, str]:
    """Takes the one sign from the text around a number. A second is left, and makes it no amount."""
    if "(" in before and ")" in after:
        return "-", before.replace("(", "", 1).strip(), after.replace(")", "", 1)
    # A hyphen that joins letters to digits, as in "INR-5", belongs to a code.
    if minus := re.search(r"(?i)(?<![a-z])-|^minus |^negative ", before):
        return "-", (before[: minus.start()] + before[minus.end() :]).strip(), after
    if after.startswith("-") and squashed(after[1:]) in ("", "€", "eur"):
        return "-", before.strip(), after[1:]
    return "", before.replace("+", "", 1).strip(), after


def _number(digits: str, convention: Convention | None) -> str | None:
    """Returns the digits with a decimal point and no grouping. A leading zero makes them a code: None."""
    points = {None: ".,", "english": ".", "continental": ",."}[convention]
    for point in points:
        if found := _NUMBER[point].fullmatch(digits):
            whole = re.sub(r"\D", "", found["whole"]) or "0"
            return f"{whole}.{found['decimals'] or 0}"
    return None


def _with_suffix(number: str, currency: frozenset[str], suffix: str, nouns: bool) -> Value | None:
    power, rest = _split_scale(suffix, bool(currency))
    amount, name = _scaled(number, power), squashed(rest)
    if not name:
        return Value(amount, currency)
    if name in _PERCENT and not currency:
        return Value(amount, frozenset({"%"}), frozenset({_scaled(number, power - 2)}))
    if name in _SCALE_LETTERS and not currency and not power:
        as_written = f"{amount} {name}"
        if rest.strip() in ("k", "K", "M", "B"):
            return Value(_scaled(number, _SCALE_LETTERS[name]), aliases=frozenset({as_written}))
        return Value(as_written)
    if name in currencies() or name in units():
        # "Pounds" are both.
        unit = frozenset({units()[name]} if name in units() else ())
        details = currency | currencies().get(name, frozenset()) | unit
        return Value(amount, details, frozenset(f"{amount} {one}" for one in unit & _SCALE_LETTERS.keys()))
    if nouns and _NOUN.fullmatch(rest):
        return Value(f"{amount} {name}", currency)
    return None


def _split_scale(suffix: str, has_currency: bool) -> tuple[int, str]:
    """Returns the power of ten that the text after a number opens with, and the rest of that text."""
    if first := _FIRST_WORD.fullmatch(suffix):
        word, rest = first[1].casefold(), first[2]
        if word in _SCALES:
            return _SCALES[word], rest
        if word in _SCALE_LETTERS and (has_currency or squashed(rest) in currencies()):
            return _SCALE_LETTERS[word], rest
    return 0, suffix


def _scaled(number: str, power: int) -> str:
    """Moves the decimal point. Arithmetic would round to 28 digits, and a float to 17."""
    value = Decimal(f"{number}e{power}")
    if not value:
        return "0"
    written = format(value, "f")
    return written.rstrip("0").rstrip(".") if "." in written else written

"""Reads a date. Nothing is guessed: a missing day or year stays missing, and so does an unknown order."""

import re
from datetime import date

from docvqa.answers.values.keys import Convention, Value
from docvqa.answers.values.names import months, weekdays

# Spreadsheets and pandas write a date as its midnight.
_MIDNIGHT = re.compile(r"[ t]00:00(?::00(?:\.0+)?)?z?$")
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일号])?")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)")
_MONTH_OF_YEAR = re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)|(?P<m>\d\d?)/(?P<y>\d{4})")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|er|o)\b")
_WORDS_AND_NUMBERS = re.compile(r"\w(?:[\w ,./']|(?<=\w)-(?=\w))*")
_TOKEN = re.compile(r"\d+|[^\W\d]+")
_FILLERS = {"the", "of", "de", "del", "le", "den", "г", "r"}
_LEAP_YEAR = 2000


def read_date(text: str, convention: Convention | None = None) -> Value | None:
    """Reads a short, plain text that is a day, a month of a year, or a day of a month."""
    text = _MIDNIGHT.sub("", text.casefold())
    if found := _EAST_ASIAN.fullmatch(text):
        return _date(found[1], found[2], found[3])
    if found := _YEAR_FIRST.fullmatch(text):
        return _date(found[1], found[3], found[4])
    if found := _MONTH_OF_YEAR.fullmatch(text):
        return _date(found["year"] or found["y"], found["month"] or found["m"], None)
    if found := _YEAR_LAST.fullmatch(text):
        return _year_last(found, convention)
    return _with_month_name(text)


def _year_last(found: re.Match[str], convention: Convention | None) -> Value | None:
    first, mark, second, year = found.groups()
    # 1.2.10 is a version.
    if "." in mark and len(first + second + year) < 6:
        return None
    day_first, month_first = _date(year, second, first), _date(year, first, second)
    if day_first is None or month_first is None or day_first == month_first:
        return day_first or month_first
    if convention:
        return month_first if convention == "english" else day_first
    as_written = f"date {int(first)}/{int(second)}/{year[-2:]}"
    if "." in mark:
        return day_first._replace(aliases=frozenset({as_written}))
    return day_first._replace(main=as_written)


def _with_month_name(text: str) -> Value | None:
    if not (_WORDS_AND_NUMBERS.fullmatch(text) and re.search(r"\d", text)):
        return None
    tokens = [token for token in _TOKEN.findall(_ORDINAL.sub("", text)) if token not in _FILLERS]
    words = [token for token in tokens if not token.isdecimal()]
    if not 1 <= len(words) <= 2 or words[-1] not in months():
        return None
    weekday: set[str] = set()
    if len(words) == 2:
        if tokens[0] not in weekdays():
            return None
        weekday = {f"weekday {weekdays()[tokens.pop(0)]}"}
    month = str(months()[words[-1]])
    # The shape of "March 3 2021" is "M14": the month, and how many digits each number has.
    shape = "".join(str(len(token)) if token.isdecimal() else "M" for token in tokens)
    numbers = [token for token in tokens if token.isdecimal()]
    if re.fullmatch(r"(?:[12]M|M[12])[24]", shape):
        value = _date(numbers[1], month, numbers[0])
    elif re.fullmatch(r"4M[12]", shape):
        value = _date(numbers[0], month, numbers[1])
    elif shape in ("M4", "4M"):
        value = _date(numbers[0], month, None)
    elif re.fullmatch(r"[12]M|M[12]", shape) and "'" not in text:
        value = _date(None, month, numbers[0])
    else:
        return None
    return value and value._replace(details=value.details | weekday)


def _date(year: str | None, month: str, day: str | None) -> Value | None:
    """Makes a date, or None if no calendar has it. The century is a detail, since it is often left out."""
    century, last_two = (year[:-2], year[-2:]) if year else ("", "")
    try:
        date(int(year) if year and century else _LEAP_YEAR, int(month), int(day or 1))
    except ValueError:
        return None
    details = frozenset({f"century {century}"} if century else ())
    return Value(f"date {last_two}-{int(month)}-{int(day) if day else ''}", details)

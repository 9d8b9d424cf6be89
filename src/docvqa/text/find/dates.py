"""The dates in a file's name, on its first page and in a query, as far as they tell files apart."""

import re
from collections import Counter
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_YEAR = r"(?:(?<!\d)|(?<=q[1-4]))(?:19|20)\d\d"
_DAY = r"(?<!\d)([0-3]?\d)(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?P<iso>{_YEAR})(?P<joiner>[-_.]?)(?P<month>0[1-9]|1[0-2])(?:(?P=joiner)(?P<day>[0-3]\d))?(?!\d)"
    rf"|(?P<written>(?:{_DAY}[ _-])?(?<![a-z])(?:{_MONTH})\.?[ _-](?:{_DAY},?[ _-])?)(?P<year>{_YEAR})(?!\d)"
    rf"|(?:(?<![a-z])fy ?)?(?P<alone>{_YEAR})(?!\d)|(?<![a-z])fy ?['’]?(?P<short>\d\d)(?!\d)",
    re.IGNORECASE,
)
_PART = re.compile(r"(?<![a-z])(q[1-4]|h[12])(?![a-z\d])|\b(first|second|third|fourth)[ -]quarter", re.I)
_QUARTERS = {"first": "q1", "second": "q2", "third": "q3", "fourth": "q4"}


class Dates(NamedTuple):
    """A text's years, its parts of a year, such as `q2`, `08` and `08-30`, and the rest of it."""

    years: list[int]
    parts: set[str]
    rest: str


def dates_in(text: str) -> Dates:
    years, parts = [], set()
    for date in _DATE.finditer(text):
        years.append(_year(date))
        month, day = date["month"], date["day"]
        if written := (date["written"] or "").lower():
            month = f"{next(n for n, name in enumerate(_MONTHS, 1) if name[:3] in written):02}"
            day = "".join(re.findall(r"\d+", written)[:1])
        if month:
            parts |= {month, f"{month}-{day:0>2}"} if day else {month}
    rest = _DATE.sub(" ", text)
    parts |= {short.lower() or _QUARTERS[word.lower()] for short, word in _PART.findall(rest)}
    return Dates(years, parts, _PART.sub(" ", rest))


def year_of(page: str) -> int | None:
    """Returns the year of a page's first date that has a month, or else its commonest year."""
    dates = list(_DATE.finditer(page))
    years = [_year(date) for date in dates if date["written"] or date["day"]][:1] or map(_year, dates)
    return next((year for year, _ in Counter(years).most_common(1)), None)


def _year(date: re.Match[str]) -> int:
    return int(date["iso"] or date["year"] or date["alone"] or f"20{date['short']}")

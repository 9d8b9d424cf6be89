"""A workbook cell as it is displayed, in English. Under a format that is not simple, its plain value."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

from openpyxl.utils.escape import unescape

# Excel keeps 15 digits of a number.
_DIGITS = 15
_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]'
_NUMBER_TOKENS = re.compile(rf"{_LITERAL}|[#0][#0,.]*|.")
_DATE_TOKENS = re.compile(rf"{_LITERAL}|AM/PM|y+|m+|d+|h+|s+|.", re.IGNORECASE)
_SIMPLE_DIGITS = re.compile(r"(?P<whole>[#0]+(?:,[#0]+)*)(?:\.(?P<fixed>0*)(?P<optional>#*))?")
# These look different on each computer: the built-in short dates, and the system's long date and time.
_REGIONAL = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)


def displayed(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, number_format) or _plain(value)
    if isinstance(value, date | time):
        return _moment(value, number_format) or str(value).removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in number_format else "")
    return unescape(str(value)).replace("\r\n", "\n")


def _plain(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{Decimal(f'{value:.{_DIGITS}g}'):f}"


def _literal(token: str) -> str | None:
    """Returns the text that a part of a format stands for, or None for a part that we cannot follow."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token.startswith("["):
        return None if re.search(r"[<>=]", token) else ""
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    if token[0] in "_*":
        return ""
    return None if token.isascii() and (token.isalnum() or token in "?@") else token


def _number(value: float, number_format: str) -> str | None:
    sections = number_format.split(";")
    own_sign = value < 0 and len(sections) > 1 and sections[1] != "@"
    tokens = _NUMBER_TOKENS.findall(sections[1] if own_sign else sections[0])
    patterns = [match for token in tokens if (match := _SIMPLE_DIGITS.fullmatch(token))]
    if len(patterns) != 1:
        return None
    digits = _digits(Decimal(_plain(abs(value))) * 100 ** tokens.count("%"), patterns[0])
    parts = [digits if token == patterns[0][0] else _literal(token) for token in tokens]
    if None in parts:
        return None
    # A negative number that only its colour marks would lose its sign.
    sign = "-" if value < 0 and not (own_sign and {"-", "("} & set(parts)) else ""
    return sign + "".join(filter(None, parts)).strip()


def _digits(amount: Decimal, pattern: re.Match[str]) -> str:
    fixed, optional = len(pattern["fixed"] or ""), len(pattern["optional"] or "")
    grouping = "," if "," in pattern["whole"] else ""
    with localcontext(rounding=ROUND_HALF_UP):
        whole, _, decimals = f"{amount:{grouping}.{fixed + optional}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(fixed, "0")
    return whole.zfill(pattern["whole"].count("0")) + (f".{decimals}" if decimals else "")


def _moment(value: date | time, number_format: str) -> str | None:
    if _REGIONAL.match(number_format):
        return None
    if isinstance(value, time):
        moment = datetime.combine(date(1900, 1, 1), value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    tokens = _DATE_TOKENS.findall(number_format.split(";")[0])
    codes = [token.lower() for token in tokens if token[0].lower() in "ymdhs"]
    hour = (moment.hour % 12 or 12) if "am/pm" in number_format.lower() else moment.hour
    numbers = {"d": moment.day, "m": moment.month, "h": hour, "s": moment.second}
    names = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
    parts: list[str | None] = []
    seen = 0
    for token in tokens:
        code = token.lower()
        if code in names:
            parts.append(moment.strftime(names[code]))
        elif code[0] in numbers and len(code) <= 2:
            # `m` is the minute after an hour or before a second, and the month anywhere else.
            before, after = ["", *codes][seen], [*codes, ""][seen + 1]
            is_minute = code[0] == "m" and (before.startswith("h") or after.startswith("s"))
            parts.append(str(moment.minute if is_minute else numbers[code[0]]).zfill(len(code)))
        else:
            parts.append(_literal(token))
        seen += code[0] in "ymdhs"
    return None if None in parts else "".join(filter(None, parts))

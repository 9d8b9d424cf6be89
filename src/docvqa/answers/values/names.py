"""The names of currencies, units, months and weekdays, from the Unicode CLDR as Babel ships it.

Every name is in lower case and has no spaces or full stops. A table is built on its first use.
"""

from functools import cache

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "ru", "tr")

# CLDR names each currency in full, whereas people write "dollars" or "$" and leave the country out.
_SIGNS = {
    "dollar": "$",
    "peso": "$",
    "euro": "€",
    "pound": "£",
    "yen": "¥",
    "yuan": "¥",
    "rupee": "₹",
    "won": "₩",
}
_OTHER_CURRENCY_NAMES = {"us$": "usd", "c$": "cad", "au$": "aud", "s$": "sgd", "rmb": "cny", "元": "yuan"}
_OTHER_CURRENCY_NAMES |= {"円": "jpy", "rs": "rupee", "poundssterling": "gbp", "zł": "pln"}
# "Top 10" is not an amount in the currency of Tonga.
_CODES_THAT_ARE_WORDS = {"ALL", "AMD", "BOB", "CUP", "GEL", "MAD", "MOP", "PEN", "SOS", "TOP"}

# No two of these share a name once case is ignored, as milliwatts and megawatts would.
_UNITS = {
    "area": "acre hectare square-foot square-kilometer square-meter square-mile",
    "digital": "gigabyte kilobyte megabyte terabyte",
    "duration": "day hour millisecond minute month second week year",
    "energy": "kilocalorie kilojoule kilowatt-hour",
    "frequency": "gigahertz hertz kilohertz megahertz",
    "length": "centimeter foot inch kilometer meter mile millimeter yard",
    "mass": "gram kilogram milligram ounce pound tonne",
    "power": "gigawatt kilowatt megawatt watt",
    "speed": "kilometer-per-hour mile-per-hour",
    "temperature": "celsius fahrenheit",
    "volume": "cubic-meter gallon liter milliliter",
}


def squashed(name: str) -> str:
    return "".join(name.casefold().replace(".", "").split())


@cache
def currencies() -> dict[str, frozenset[str]]:
    """Maps each sign, code or name to what it states: "$" less than "dollars", and that less than "USD"."""
    from babel import Locale
    from babel.numbers import get_currency_name

    table = {sign: frozenset({sign}) for sign in _SIGNS.values()}
    for word, sign in _SIGNS.items():
        table[word] = table[f"{word}s"] = frozenset({word, sign})
    for code, symbol in Locale("en").currency_symbols.items():
        names = [get_currency_name(code, count, locale="en") for count in (1, 2)]
        kind = names[0].split()[-1].casefold()
        stated = frozenset({code, kind, _SIGNS.get(kind, kind)})
        for name in (code, symbol, *names):
            if name not in _CODES_THAT_ARE_WORDS:
                table.setdefault(squashed(name), stated)
    return table | {name: table[meaning] for name, meaning in _OTHER_CURRENCY_NAMES.items()}


@cache
def units() -> dict[str, str]:
    """Maps the American and British names of each unit to its short name: "metres" gives "m"."""
    from babel.units import format_unit

    table: dict[str, str] = {}
    for kind, names in _UNITS.items():
        for unit in names.split():
            spellings = [
                squashed(format_unit(count, f"{kind}-{unit}", length, locale=locale).removeprefix(str(count)))
                for length in ("short", "long")
                for locale in ("en_US", "en_GB")
                for count in (1, 2)
            ]
            table |= dict.fromkeys(spellings, spellings[0])
    return table


@cache
def months() -> dict[str, int]:
    return _calendar_names("months") | {"sept": 9}


@cache
def weekdays() -> dict[str, int]:
    return _calendar_names("days")


def _calendar_names(kind: str) -> dict[str, int]:
    """Numbers the names of months or days. Where languages share one, the earlier in `_LANGUAGES` decides."""
    from babel import Locale

    table: dict[str, int] = {}
    for language in _LANGUAGES:
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in getattr(Locale(language), kind)[context][width].items():
                    table.setdefault(squashed(name), number)
    return table

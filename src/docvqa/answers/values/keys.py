"""A key holds all that a text states of its value: `$5` states the number 5 and a dollar sign."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Convention = Literal["english", "continental"]
"""How to read what countries write differently. In English, 1.250 is below 2 and 01/02/2024 is in January."""

# Python counts this character as whitespace, so no text whose spacing was normalised holds it.
_SEPARATOR = "\x1f"


class Value(NamedTuple):
    """One value. Another spelling may leave out its `details`, or give one of its `aliases` for `main`."""

    main: str
    details: frozenset[str] = frozenset()
    aliases: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        forms = [f"={form}" for form in (self.main, *sorted(self.aliases))]
        return _SEPARATOR.join([*forms, *(f"+{detail}" for detail in sorted(self.details))])

    @property
    def strict_key(self) -> str:
        """A key that agrees only with itself."""
        return self.key.replace(_SEPARATOR, " ")


def agree(first: str, second: str) -> bool:
    """Whether two keys are one value, of which either may leave out details that the other states."""
    ours, theirs = _parsed(first), _parsed(second)
    if not (ours.details <= theirs.details or theirs.details <= ours.details):
        return False
    if ours.main == theirs.main:
        return True
    # 12% is 0.12, but it is not 0.12%, which has an alias of its own.
    return (ours.main in theirs.aliases and not ours.aliases) or (
        theirs.main in ours.aliases and not theirs.aliases
    )


def group_keys(keys: Iterable[str]) -> dict[str, str]:
    """Maps each key to the key of its group, which is the one that states most.

    `5` joins `$5`, unless `€5` is also there: then nothing says which it means, and it stands alone.
    """
    groups: dict[str, str] = {}
    leaders: list[str] = []
    for key in sorted(set(keys), key=lambda key: (-key.count(_SEPARATOR), key)):
        agreeing = [leader for leader in leaders if agree(key, leader)]
        groups[key] = agreeing[0] if len(agreeing) == 1 else key
        if not agreeing and _SEPARATOR in key:
            leaders.append(key)
    return groups


def _parsed(key: str) -> Value:
    """Reads a key. Any text is one, as a scorer of the user's own may give, and then it has no details."""
    main, *rest = key.split(_SEPARATOR)
    aliases = frozenset(part for part in rest if part.startswith("="))
    return Value(main, frozenset(rest) - aliases, aliases)

"""What the commands print, and the numbers and text in it as a terminal needs them."""

import re

from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    """Makes a console that never reads text as markup, since much of it comes from documents and models."""
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 200
    return plain


def printable(text: str) -> str:
    """Replaces the control characters that would drive a terminal."""
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str, width: int = 80) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def percent(score: float | None) -> str:
    return "unscored" if score is None else f"{score:.1%}"


def tokens(number: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{letter}"
    return f"{number:.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "-"
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"

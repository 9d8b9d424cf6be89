"""Helpers for text that is stored, sent or shown in a message."""

from collections.abc import Collection
from itertools import islice


def join_truncated(names: Collection[str], most: int = 10) -> str:
    rest = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {rest} more" if rest > 0 else "")


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which model code can print and no tokenizer or JSON file takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()

"""The published benchmarks, and helpers for their row mappers. A wrong cell raises `ValueError`."""

import ast
import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import Any

from docvqa.core.questions import Gold


def list_in(cell: Any) -> list[Any]:
    """Reads a list, or text that holds a Python list. An empty cell is an empty list."""
    if cell is None or cell == "":
        return []
    try:
        values = ast.literal_eval(cell) if isinstance(cell, str) else cell
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        values = None
    if not isinstance(values, list):
        raise ValueError(f"{str(cell)[:80]!r} is not a list")
    return values


def texts_in(cell: Any) -> tuple[str, ...]:
    return tuple(str(value) for value in list_in(cell) if value is not None)


def tags_of(**slices: Iterable[object]) -> dict[str, tuple[str, ...]]:
    """Makes a question's tags, without the slices that its row leaves empty."""
    named = {name: tuple(dict.fromkeys(str(one) for one in some if one)) for name, some in slices.items()}
    return {name: values for name, values in named.items() if values}


def unlettered(options: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        re.sub(rf"\A\s*\({letter}\)", "", option).strip()
        for letter, option in zip(ascii_uppercase, options, strict=False)
    )


def letter_gold(cell: str | None, options: Sequence[str]) -> Gold | None:
    if not cell:
        return None
    letter = cell.strip("() ")
    if letter not in list(ascii_uppercase[: len(options)]):
        raise ValueError(f"its answer {cell!r} is not the letter of one of its {len(options)} options")
    return Gold(answers=(letter,))

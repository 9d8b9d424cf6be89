"""What model code passes to a function, as the plain values that the wire carries."""

import dataclasses
import datetime
import enum
import itertools
import numbers
from collections.abc import Iterable, Set
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np
from PIL import Image

from docvqa.core.views import Picture
from docvqa.sandbox import wire
from docvqa.sandbox.lazy_image import to_picture

MAX_ITEMS = 1_000_000


def encode_arguments(value: Any) -> Any:
    # The image is held so that its id is not reused by a later one.
    sent: dict[int, tuple[Image.Image, Picture]] = {}

    def convert(item: Any) -> Any:
        if not isinstance(item, Image.Image):
            return _plain(item)
        if id(item) not in sent:
            sent[id(item)] = item, to_picture(item)
        return sent[id(item)][1]

    return wire.encode(value, convert)


def encode_answer(answer: Any) -> Any:
    def convert(item: Any) -> Any:
        if isinstance(item, Image.Image):
            raise TypeError("An image is not an answer. Submit what it shows: SUBMIT('...', evidence=image).")
        return _plain(item)

    encoded = wire.encode(answer, convert)
    if encoded is None:
        raise TypeError("SUBMIT needs an answer, and got none. Call it as SUBMIT('your answer').")
    return encoded


def _table(frame: Any) -> Any:
    """Returns a pandas table's cells. Iterating over it would give its column names."""
    if frame.size > MAX_ITEMS:
        raise ValueError(f"The table has more than {MAX_ITEMS:,} cells.")
    return frame.squeeze() if 1 in frame.shape else frame.to_dict("records")


def _plain(value: Any) -> Any:
    match value:
        case np.floating():
            return float(str(value))  # float32(0.1) is 0.1 to whoever printed it.
        case np.datetime64() | np.timedelta64() | Decimal() | PurePath() | datetime.timedelta():
            return str(value)
        case np.generic() if not isinstance(value, np.complexfloating):
            return value.item()
        case np.ndarray() if value.size > MAX_ITEMS:
            raise ValueError("The array is too large to send. If it is an image, use Image.fromarray.")
        case np.ndarray():
            return list(np.asarray(value)) if value.ndim else value[()]
        case datetime.date() | datetime.time():
            return value.isoformat()
        case enum.Enum():
            return value.value
        case numbers.Real():
            return float(value)
        case bytes() | bytearray():
            return value.decode(errors="replace")
        case Set() if isinstance(value, set | frozenset):
            numeric = all(isinstance(item, numbers.Real) for item in value)
            return sorted(value) if numeric else sorted(value, key=str)
        case Iterable() if type(value).__name__ == "DataFrame" and hasattr(value, "squeeze"):
            return _table(value)
        case Iterable():
            items = list(itertools.islice(value, MAX_ITEMS + 1))
            if len(items) > MAX_ITEMS:
                raise ValueError(f"The value has more than {MAX_ITEMS:,} items.")
            return items
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(
        f"A {type(value).__name__} cannot be sent. Use text, numbers, lists, tuples, dicts or images."
    )

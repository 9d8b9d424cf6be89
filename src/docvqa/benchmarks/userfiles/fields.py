"""The fields of a user's row, under our names for them. Values stay as written: a number is its text."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_SYNONYMS = {"answers": "answer", "documents": "document", "choices": "options"}
_DECORATION = " #*:\"'\ufeff\u200b"


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that cannot be read, which matters only in a field that we use.

    `cause` is the rest of a sentence that begins with the field's name.
    """

    cause: str


def field_name(written: str) -> str:
    name = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", written).lower()).strip(_DECORATION)
    return _SYNONYMS.get(name, name)


def named(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for written, value in pairs:
        name = field_name(written)
        earlier = fields.get(name)
        if is_blank(earlier):
            fields[name] = value
        elif not is_blank(value) and value != earlier:
            fields[name] = Unreadable("is given twice, with different values")
    return fields


def is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


# NaN is how a data frame writes an empty cell.
DECODER = json.JSONDecoder(
    object_pairs_hook=named,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
)

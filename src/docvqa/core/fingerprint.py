"""Which settings decide a run's results, and whether they have changed."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import to_jsonable_python

from docvqa.core.settings import ADDED

_TYPE = "_type_"


def _fields(model: BaseModel) -> list[str]:
    kind = type(model)
    free = getattr(kind, "operational", ())
    return [name for name in (*kind.model_fields, *kind.model_computed_fields) if name not in free]


def _is_added_default(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    return bool(field and ADDED in field.metadata and getattr(model, name) == field.default)


def describe(value: Any) -> Any:
    """Turns settings into JSON, less their operational fields and the `Added` ones at their default."""
    if isinstance(value, BaseModel):
        names = [name for name in _fields(value) if not _is_added_default(value, name)]
        return {_TYPE: type(value).__name__} | {name: describe(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(describe(item) for item in value)
    return value.as_posix() if isinstance(value, PurePath) else to_jsonable_python(value)


def fingerprint(description: JsonValue) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def orders(setup: Mapping[str, Any]) -> dict[str, list[str]]:
    """The keys of each of the solver's mappings, such as its sections and tools, as the prompt has them.

    The fingerprint sorts keys, so it does not cover this.
    """
    return dict(_orders(setup.get("solver"), "solver"))


def _orders(node: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(node, dict) and _TYPE not in node:
        yield path, list(node)
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _orders(value, f"{path}.{key}")


def changes(then: Any, now: Any, path: str = "") -> Iterator[tuple[str, str, str]]:
    """Lists each key in which `now` differs from a stored description, with both values in brief.

    Where `now` is checked settings, a key that the description lacks counts as its default.
    """
    prefix = f"{path}." if path else ""
    if isinstance(now, BaseModel) and isinstance(then, dict) and then.get(_TYPE) == type(now).__name__:
        declared = type(now).model_fields
        for name in _fields(now):
            if name in then:
                yield from changes(then[name], getattr(now, name), prefix + name)
            elif name in declared:
                default = declared[name].get_default(call_default_factory=True)
                yield from changes(describe(default), getattr(now, name), prefix + name)
    elif isinstance(now, Mapping) and isinstance(then, dict) and then.get(_TYPE) == now.get(_TYPE):
        for name in dict.fromkeys([*then, *now]):
            yield from changes(then.get(name), now.get(name), f"{prefix}{name}")
    elif then != (described := describe(now)):
        yield path, _brief(then), _brief(described)


def _brief(value: Any) -> str:
    text = value[_TYPE] if isinstance(value, dict) and _TYPE in value else json.dumps(value)
    return text if len(text) <= 80 else text[:77] + "..."

"""From a composed config to checked objects, with one clear line for what is wrong."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from docvqa.core.errors import SetupError
from docvqa.core.settings import allow_local_imports
from docvqa.util.secrets import is_secret_name

T = TypeVar("T")
TARGET = "_target_"


def build(node: Any, path: str = "") -> Any:
    """Hydra's `_target_` convention. `hydra.utils.instantiate` would read `${...}` in the values again."""
    if isinstance(node, list):
        return [build(item, f"{path}[{index}]") for index, item in enumerate(node)]
    if not isinstance(node, Mapping):
        return node
    values = {key: build(item, _join(path, key)) for key, item in node.items() if key != TARGET}
    if TARGET not in node:
        return values
    # Null leaves a part its usual model, and spares a user's class that is swapped in and has no `role`.
    if values.get("role", "") is None:
        del values["role"]
    return construct(_locate(node[TARGET], path), values, path)


def construct(target: Callable[..., T], values: Mapping[str, Any], path: str = "") -> T:
    try:
        return target(**values)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, target, path) for problem in error.errors())
        raise SetupError(" ".join(list(problems)[:3])) from None
    except TypeError as error:
        raise SetupError(f"{path}: {error}.") from error


def _locate(target: str, path: str) -> Any:
    from hydra.utils import get_object

    allow_local_imports()
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise SetupError(f"{_join(path, TARGET)}: cannot import {target}: {cause}.") from error


def _join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def _explain(problem: ErrorDetails, target: object, path: str) -> str:
    # The members of a union show up in the location by their type, which is no key of the config.
    keys = [str(part) for part in problem["loc"] if str(part).replace("-", "_").isidentifier()]
    keys = [key for key in keys if key not in ("str", "int", "float", "bool") and not key[0].isupper()]
    key = ".".join(filter(None, [path, *keys]))
    if problem["type"] == "extra_forbidden":
        return unknown_key(key, _known_keys(target, keys[:-1]))
    if problem["type"] == "missing":
        return f"{key} is needed: add {key}=VALUE."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    given = problem["input"]
    if isinstance(given, str | int | float | None) and not is_secret_name(key):
        key = f"{key}={'null' if given is None else given}"
    return f"{key}: {message}." if key else f"{message}."


def _known_keys(model: Any, keys: list[str]) -> list[str]:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return []
    if not keys:
        return list(model.model_fields)
    field = model.model_fields.get(keys[0])
    return _known_keys(field.annotation, keys[1:]) if field else []


def unknown_key(key: str, known: list[str]) -> str:
    parent, _, name = key.rpartition(".")
    if close := difflib.get_close_matches(name, known, n=1):
        return f"There is no setting {key}. Did you mean {_join(parent, close[0])}?"
    return f"There is no setting {key}." + (f" There are: {', '.join(known)}." if known else "")

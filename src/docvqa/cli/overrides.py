"""What must be done to a command line before Hydra sees it, and how a sweep's jobs are named."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, ValueType

from docvqa.core.errors import SetupError
from docvqa.util.secrets import is_secret_name, secrets_in_urls

SECRET_VARIABLE = "DOCVQA_ARGUMENT_{}_SECRET"
_OVERRIDE = re.compile(r"([+~]{0,2}[\w./@$-]+)=(.*)", re.S)
_INLINE = re.compile(r"([\w.-]+)\s*:\s*([^\s,{}\[\]]+)")
_MODEL_GROUP = re.compile(r"^(lm@|vlm@(?=models\.))")
_NOT_IN_NAMES = {"shard", "run_id", "output_dir"}
_LISTED = {ValueType.CHOICE_SWEEP, ValueType.SIMPLE_CHOICE_SWEEP, ValueType.RANGE_SWEEP}
_LONGEST_NAME = 200
_NOT_FLAGS = {"--lm", "--vlm", "--solver", "--data", "--trials"}
_INFO = {"--info", "-i"}
_MODES = {"--multirun", "-m", "--cfg", "-c", *_INFO}
_FLAGS_WITH_VALUE = {"--cfg", "-c", "--package", "-p"} | {
    flag for kind in ("dir", "name", "path") for flag in (f"--config-{kind}", f"-c{kind[0]}")
}


def hide_secrets(arguments: Sequence[str]) -> list[str]:
    """Moves keys into the environment, since Hydra and its launchers write their arguments to files."""
    moved = 0

    def stand_in(secret: str) -> str:
        nonlocal moved
        is_quoted = len(secret) > 1 and secret[0] == secret[-1] and secret[0] in "'\""
        if is_quoted:
            secret = secret[1:-1]
        if secret in ("", "null") or secret.startswith("${"):
            return secret
        moved += 1
        os.environ[SECRET_VARIABLE.format(moved)] = secret
        return f"${{oc.env:{SECRET_VARIABLE.format(moved)}}}"

    def hidden(argument: str) -> str:
        if argument.startswith("-") or not (match := _OVERRIDE.fullmatch(argument)):
            return argument
        key, value = match.groups()
        if is_secret_name(key):
            return f"{key}={stand_in(value)}"
        if value.startswith("{"):
            value = _INLINE.sub(lambda m: f"{m[1]}:{stand_in(m[2])}" if is_secret_name(m[1]) else m[0], value)
        for secret in secrets_in_urls(value):
            value = re.sub(rf"(?<=[:=/]){re.escape(secret)}(?=:@|[@&'\",\]]|$)", stand_in(secret), value)
        return f"{key}={value}"

    return [hidden(argument) for argument in arguments]


def for_hydra(arguments: Sequence[str]) -> list[str]:
    """Orders the arguments for Hydra's parser, which wants the overrides in one unbroken row."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, argument in pairwise(["", *arguments]):
        if (name := argument.partition("=")[0]) in _NOT_FLAGS:
            raise SetupError(f"eval takes overrides: write {name[2:]}=VALUE in place of {name}.")
        is_value = before in _FLAGS_WITH_VALUE or (before in _INFO and "=" not in argument)
        if is_value or argument.startswith("-"):
            flags.append(argument)
        else:
            overrides.append(argument)
    # Without a launcher's plugin Hydra cannot see that it sweeps, and would blame the swept values.
    if any(re.fullmatch("launcher=(?!null$).+", one) for one in overrides) and _MODES.isdisjoint(flags):
        flags.append("--multirun")
    return overrides + flags


def overrides_in(arguments: Iterable[str]) -> list[str]:
    return [a for a in arguments if not a.startswith("-") and _OVERRIDE.fullmatch(a)]


def _parsed(overrides: Iterable[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def swept_values(overrides: Iterable[str]) -> dict[str, list[str]]:
    """Returns each swept key with its values. Those of a glob or an interval are not known here."""
    return {
        one.get_key_element(): list(one.sweep_string_iterator()) if one.value_type in _LISTED else []
        for one in _parsed(overrides)
        if one.is_sweep_override()
    }


def values_of(overrides: Iterable[str]) -> dict[str, str]:
    return {one.get_key_element(): one.get_value_element_as_str() for one in _parsed(overrides)}


def job_name(job_overrides: Iterable[str], swept: Iterable[str]) -> str:
    """Names a sweep's job by its swept values, as in `solver=rvlm,trials=2`.

    The name is empty when only shards or run ids are swept.
    """
    keys = set(swept) - _NOT_IN_NAMES
    values = values_of(job_overrides)
    name = ",".join(
        f"{_MODEL_GROUP.sub('', key.lstrip('+'))}={value}"
        for key, value in sorted(values.items())
        if key in keys and not is_secret_name(key)
    )
    plain = re.sub(r"[^\w=,.+-]+", "_", name)[:_LONGEST_NAME]
    return name if plain == name else f"{plain}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"

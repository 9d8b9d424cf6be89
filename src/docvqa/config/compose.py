"""Composing a run's config from the shipped files, the user's own and overrides."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast

from dotenv import load_dotenv
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf, open_dict

from docvqa.config import ARCHIVE, CONFIGS
from docvqa.config.as_typed import with_names_quoted
from docvqa.config.errors import plain_config_errors
from docvqa.config.model_names import register_models
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.util.files import reading_text

_GROUPS = (
    "lm",
    "vlm",
    "solver",
    "data",
    "protocol",
    "ocr",
    "policy",
    "probe",
    "judge",
    "extractor",
    "+tool",
    "+without",
)
_FORCED = re.compile(r"models\.|\w+\.extra_(body|headers)[.=]")


def register_resolvers() -> None:
    OmegaConf.register_new_resolver("docvqa.archive", lambda: str(ARCHIVE), replace=True)
    OmegaConf.register_new_resolver("docvqa.path", _path_from, replace=True)


def _path_from(folder: str, path: object) -> str:
    return str(folder / Path(str(path)).expanduser())


def expand_shorthands(overrides: Sequence[str]) -> list[str]:
    """`judge=NAME` and `extractor=NAME` choose among the `lm` configs, the user's own included.

    A named model's keys are added by force, since Hydra first composes a sweep without its swept configs.
    So are the keys under `extra_body` and `extra_headers`, which no config can list.
    """
    overrides = [with_names_quoted(override) for override in overrides]
    expanded = (re.sub(r"^(judge|extractor)=", r"lm@\1=", override) for override in overrides)
    return [f"++{override}" if _FORCED.match(override) else override for override in expanded]


def resolved(config: DictConfig) -> dict[str, Any]:
    with plain_config_errors():
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def chosen(choices: Mapping[str, str | None]) -> dict[str, str]:
    """The config chosen in each of our groups, without Hydra's own or the launcher."""
    groups = {
        re.sub(r"^v?lm@(models\.|(?=(judge|extractor)$))", "", group): name for group, name in choices.items()
    }
    groups.pop("launcher", None)
    # A wrapper's solvers are named by their place in it.
    groups = {re.sub(r"^solver@(?=solver\.)", "", group): name for group, name in groups.items()}
    return {
        group: name for group, name in groups.items() if name and re.fullmatch(r"\w+|solver\.[\w.]+", group)
    }


def compose_config(
    overrides: Sequence[str], config_dir: Path | None = None, settings: Mapping[str, object] | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    """What the command line would make of these overrides, and the configs chosen.

    `settings` are further overrides with Python values, which need no quoting.
    """
    if config_dir and not config_dir.is_dir():
        raise SetupError(f"There is no config folder {config_dir}.")
    register_resolvers()
    folders = ",".join(quoted(f"file://{folder.absolute()}") for folder in (ARCHIVE, config_dir) if folder)
    values = dict(settings or {})
    if sweeping := sorted(values.keys() & {"experiment", "launcher"}):
        raise SetupError(f"{sweeping[0]} can start several runs, so it works only with `docvqa eval`.")
    picks = [f"{group}={name}" for group in _GROUPS if (name := values.pop(group, None))]
    picks += [f"+{key.lstrip('+')}={values.pop(key)}" for key in list(values) if "@models." in key]
    picks += [f"{key}={values.pop(key)}" for key in list(values) if key.startswith("solver@")]
    overrides = expand_shorthands([f"hydra.searchpath=[{folders}]", *overrides, *picks])
    register_models(overrides)
    with plain_config_errors(), _own_hydra():
        config = compose("config", overrides, return_hydra_config=True)
        for key, value in values.items():
            OmegaConf.update(config, key, _literal(value), force_add=True)
    choices = chosen(config.hydra.runtime.choices)
    with open_dict(config):
        del config["hydra"]
    return resolved(config), choices


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra is a singleton, and the caller may be a Hydra application itself."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs


def quoted(text: str) -> str:
    """As the value of an override, which Hydra reads back as this very text."""
    return QuotedString(_uninterpolated(text), Quote.double).with_quotes()


def _uninterpolated(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _literal(value: object) -> object:
    if isinstance(value, str | PathLike):
        return _uninterpolated(fspath(value))
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    return [_literal(item) for item in value] if isinstance(value, list | tuple | set) else value


def load_env_file() -> None:
    """Only the working folder's: left to itself, dotenv searches the folders above this package."""
    with reading_text(".env"):
        load_dotenv(".env", encoding="utf-8-sig")


def job_from(overrides: Sequence[str], config_dir: Path | None) -> Job:
    """For the commands that take `eval`'s overrides."""
    load_env_file()
    return Job.of(*compose_config(overrides, config_dir))

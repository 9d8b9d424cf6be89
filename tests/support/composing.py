"""Composing configs with less repeated work, since it takes twice as long as a small run does.

Most runs of the tests choose the same shipped configs and differ only in plain values, so the choice is
remembered. The command line always composes afresh, and so does anything that has a config folder of its
own or makes a mistake. Those still parse each shipped file only once.
"""

import copy
import re
from functools import cache
from pathlib import Path

from hydra import compose
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from docvqa.config import ARCHIVE, CONFIGS
from docvqa.config.compose import quoted

SHIPPED_ONLY = f"hydra.searchpath=[{quoted(f'file://{ARCHIVE.absolute()}')}]"
GROUPS = {path.name for path in CONFIGS.iterdir() if path.is_dir()}
PLAIN_VALUE = re.compile(r"(?!hydra)([a-z_][\w.]*)=[\w./:-]+", re.ASCII)


_load = OmegaConf.load


def compose_quickly(monkeypatch):
    monkeypatch.setattr("docvqa.config.compose.compose", _remembering_compose)
    monkeypatch.setattr(OmegaConf, "load", staticmethod(_remembering_load))
    # Hydra copies its whole store for each composition, although the store hands out only copies.
    monkeypatch.setattr(ConfigStore, "__deepcopy__", lambda store, memo: store, raising=False)


def _remembering_load(file):
    """Hydra gives an open file."""
    path = Path(getattr(file, "name", ""))
    return copy.deepcopy(_shipped(path)) if path.is_relative_to(CONFIGS) else _load(file)


@cache
def _shipped(path):
    return _load(path)


def _remembering_compose(name, overrides, **options):
    plain = [one for one in overrides if (match := PLAIN_VALUE.fullmatch(one)) and match[1] not in GROUPS]
    others = tuple(one for one in overrides if one not in plain)
    if SHIPPED_ONLY in others and not _overlap(plain, others):
        try:
            config = copy.deepcopy(_composed(name, others))
            for override in OverridesParser.create().parse_overrides(plain):
                OmegaConf.update(config, override.key_or_group, override.value())
        except (HydraException, OmegaConfBaseException):
            pass
        else:
            return config
    return compose(name, overrides, **options)


def _overlap(plain, others):
    """Whether their order may matter, because another override sets the same key, or one above or below."""
    keys = [one.partition("=")[0] + "." for one in plain]
    names = [one.partition("=") for one in others]
    changed = [key.lstrip("+~") + "." for key, _, value in names if key not in GROUPS or value[:1] == "{"]
    return any(key.startswith(other) or other.startswith(key) for key in keys for other in changed)


@cache
def _composed(name, overrides):
    config = compose(name, list(overrides), return_hydra_config=True)
    choices = OmegaConf.to_container(config.hydra.runtime.choices)
    # The rest of Hydra's own config is half of what there is to copy.
    with open_dict(config):
        del config["hydra"]
        config.hydra = {"runtime": {"choices": choices}}
    return config

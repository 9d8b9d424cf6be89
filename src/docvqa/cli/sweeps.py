"""Keeping a sweep from running one job twice, because it varies a part that the solver does not use."""

import re
from collections.abc import Iterable, Mapping, Sequence

from docvqa.cli.overrides import values_of
from docvqa.config.schema import RunConfig
from docvqa.core.errors import SetupError
from docvqa.core.models import config_key
from docvqa.core.settings import parts_of
from docvqa.core.solver import Feature
from docvqa.tools.crop_probes import Probe

_PART = re.compile(r"\+*(?:v?lm@(?=models\.))?(models\.\w+|\w+)")
# Sweeping one of these gives solvers that use other parts, so another job may use what this one does not.
_CHOOSING_SOLVERS = {"solver", "diagnostic", "experiment", "policy", "tool", "without"}


def repeats_another_job(
    config: RunConfig, overrides: Iterable[str], swept: Mapping[str, Sequence[str]]
) -> bool:
    """Whether this job of a sweep differs from another only in a part that its solver does not use.

    In a sweep over solvers, each runs only with the first value of such a part. In any other sweep it is a
    mistake, and raises `SetupError`.
    """
    unused = _unused_parts(config)
    idle = [key for key in swept if _part(key) in unused]
    if not idle:
        return False
    if any(_part(key) in _CHOOSING_SOLVERS for key in swept) and all(swept[key] for key in idle):
        given = values_of(overrides)
        return any(given[key] != swept[key][0] for key in idle)
    used = " and ".join(map(config_key, config.used_models)) or "no model"
    raise SetupError(
        f"The sweep varies {idle[0]}, which this solver does not use, so its jobs would all be the same. "
        f"It uses {used}: sweep that instead."
    )


def _part(key: str) -> str:
    found = _PART.match(key)
    return found[1] if found else key


def _unused_parts(config: RunConfig) -> set[str]:
    unused = {config_key(role) for role in ("lm", "vlm", *config.models) if role not in config.used_models}
    if Feature.TEXT not in config.uses:
        unused.add("ocr")
    if Feature.PAGE_SEARCH not in config.uses:
        unused.add("retriever")
    if not any(isinstance(part, Probe) for part in parts_of(config.solver)):
        unused.add("probe")
    return unused

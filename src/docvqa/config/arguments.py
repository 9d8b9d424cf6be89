"""From the arguments of `ask` and of the Python interface to a checked job."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from docvqa.benchmarks.in_memory import question_file
from docvqa.config.compose import compose_config, load_env_file
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.models.providers import PROVIDERS, Provider

if TYPE_CHECKING:
    from pandas import DataFrame

FilePath = str | PathLike[str]
Data: TypeAlias = "str | DataFrame | Iterable[Mapping[str, Any]]"

_CONNECTION = ("api_base", "api_key", "api_version", "extra_headers")
NO_MODEL = """\
No model is chosen. Name one with --lm (in Python, lm=), and --vlm if the vision model is another:
  hosted:    --lm gemini-3-flash-openrouter                   with OPENROUTER_API_KEY in .env
  Ollama:    --lm ollama/NAME                                 or any PROVIDER/NAME
  your vLLM: --lm qwen-3_5-27b-vllm-local                     at HOSTED_VLLM_API_BASE
  embedded:  --lm smolvlm2-500m-embedded --solver rvlm_small  no key or GPU; needs the `embedded` extra
`docvqa eval --help` lists them all."""


def model_choices(lm: str | None, vlm: str | None, keys: Sequence[str]) -> list[str]:
    """One model serves in both roles, unless two are named. `keys` are those of the other overrides."""
    groups = [key.lstrip("+").partition(".")[0] for key in keys]
    if not (
        lm
        or vlm
        or {"lm", "vlm", "experiment"}.intersection(groups)
        or os.environ.get("HOSTED_VLLM_API_BASE")
    ):
        raise SetupError(NO_MODEL)
    chosen = {"lm": lm or vlm, "vlm": vlm or lm}
    return [f"{role}={name}" for role, name in chosen.items() if name and role not in keys]


def share_address(composed: dict[str, Any]) -> None:
    """The address and key that were given for `lm` or `vlm` serve the other too, if it is on that server."""
    for given, other in permutations([composed["lm"], composed["vlm"]]):
        provider = str(given["model"]).partition("/")[0]
        if other["model"] == f"{provider}/":
            other["model"] = given["model"]
        known = PROVIDERS.get(provider, Provider())
        same_server = given["model"] == other["model"] or (
            known.serves_many and str(other["model"]).startswith(f"{provider}/")
        )
        has_own = other.get("api_base") or (
            given.get("api_base") and os.environ.get(known.base_variable or "")
        )
        if same_server and not has_own:
            other.update({key: given[key] for key in _CONNECTION if given.get(key) and not other.get(key)})


def composed_from(
    lm: str | None,
    vlm: str | None,
    config_dir: FilePath | None,
    settings: Mapping[str, object] | None,
    **given: object,
) -> tuple[dict[str, Any], dict[str, str]]:
    load_env_file()
    choices = model_choices(lm, vlm, list(settings or {}))
    folder = Path(config_dir) if config_dir else None
    composed, labels = compose_config(choices, folder, {**given, **(settings or {})})
    share_address(composed)
    return composed, labels


def evaluation_job(
    data: Data,
    lm: str | None,
    vlm: str | None,
    solver: str,
    run_id: str | None,
    trials: int,
    settings: Mapping[str, object] | None,
    config_dir: FilePath | None,
) -> Job:
    named = {"run_id": run_id} if run_id else {}
    name = data if isinstance(data, str) else "local"
    composed, labels = composed_from(
        lm, vlm, config_dir, settings, data=name, solver=solver, trials=trials, **named
    )
    if not isinstance(data, str):
        path = question_file(data, Path(composed["cache_dir"]))
        composed["data"] |= {"path": str(path), "root": composed["data"].get("root") or str(Path.cwd())}
    return Job.of(composed, labels)

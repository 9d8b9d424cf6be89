"""A resumed run keeps what it began with, wherever the command leaves a setting to docvqa."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any

from docvqa.benchmarks import Local, Tabular
from docvqa.benchmarks.hub_cache import is_commit
from docvqa.config.schema import Job
from docvqa.core.models import config_key
from docvqa.core.settings import Settings
from docvqa.scoring import is_shipped
from docvqa.storage import Run
from docvqa.storage.upgrade import ADDED_TOOLS, CHANGED_DEFAULTS

log = logging.getLogger(__name__)


def as_begun(job: Job, run: Run | None = None) -> Job:
    """Gives the job the defaults, the scorer and the dataset's commit of `run`, which is by default its own.

    Any other difference from the run is left for the resume to refuse.
    """
    run = run or Run(job.config.run_path)
    if not run.exists or not any(run.episodes.path.glob("*.json")):
        return job
    stored, composed = run.config(), deepcopy(dict(job.composed))
    _keep_defaults(job, stored, composed)
    _keep_tools(_at(stored, "solver"), _at(composed, "solver"), "solver")
    _keep_scorer(job, _at(stored, "data"), composed["data"])
    if composed != job.composed:
        job = Job.of(composed, job.labels)
    return _with_commit(job, _at(stored, "data"), run)


def _keep_defaults(job: Job, stored: dict[str, Any], composed: dict[str, Any]) -> None:
    models = [*job.config.used_models.items(), *job.config.reviewers.items()]
    parts: dict[str, list[tuple[str, Settings]]] = {
        "data": [("data", job.config.data)],
        "model": [(config_key(role), model) for role, model in models],
    }
    for kind, key, before, after in CHANGED_DEFAULTS:
        for place, part in parts[kind]:
            if getattr(part, key, None) != after:
                continue
            then, now = _at(stored, place), _at(composed, place)
            began_with = then.get(key)
            if began_with is None:
                began_with = type(part).model_fields[key].default
            if then.get("model") == now.get("model") and began_with == before:
                now[key] = deepcopy(before)
                log.warning(
                    "This run began with %s.%s=%s, and keeps it. A new run_id gets %s.",
                    place,
                    key,
                    before,
                    after,
                )


def _keep_tools(then: dict[str, Any], now: dict[str, Any], place: str) -> None:
    """Takes from a solver, and from those inside it, the tools that were added after the run began."""
    for key, part in list(now.items()):
        if not isinstance(part, dict):
            continue
        if key not in then and part.get("_target_") in ADDED_TOOLS:
            del now[key]
            log.warning("This run began without %s.%s, and stays so. A new run_id gets it.", place, key)
        elif isinstance(then.get(key), dict):
            _keep_tools(then[key], part, f"{place}.{key}")


def _keep_scorer(job: Job, then: dict[str, Any], now: dict[str, Any]) -> None:
    """A scorer of the user's own is code, which is loaded only if the command names it."""
    began_with = then.get("scorer")
    is_open = isinstance(job.config.data, Local) and now.get("scorer") is None
    if is_open and isinstance(began_with, str) and is_shipped(began_with):
        now["scorer"] = began_with


def _with_commit(job: Job, then: dict[str, Any], run: Run) -> Job:
    data = job.config.data
    if not isinstance(data, Tabular) or is_commit(data.revision):
        return job
    if then.get("dataset") != data.dataset or data.revision not in (None, then.get("revision")):
        return job
    commits = [one.dataset_revision for one in run.manifest.environments if one.dataset_revision]
    if not commits:
        return job
    pinned = data.model_copy(update={"revision": commits[-1]})
    return replace(job, config=job.config.model_copy(update={"data": pinned}))


def _at(config: Any, place: str) -> dict[str, Any]:
    for name in place.split("."):
        config = config.get(name) if isinstance(config, dict) else None
    return config if isinstance(config, dict) else {}

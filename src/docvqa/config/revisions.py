"""Shipped settings that have changed. A run that began before the change goes on without it."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import yaml

from docvqa.benchmarks import Local, Tabular
from docvqa.benchmarks.hub_cache import is_commit
from docvqa.config.schema import Job
from docvqa.core.models import config_key
from docvqa.models import ModelConfig
from docvqa.storage import Run

log = logging.getLogger(__name__)


class Revision(NamedTuple):
    key: str
    before: object
    after: object


REVISIONS = (Revision("extra_body", {}, {"mm_processor_kwargs": {"max_soft_tokens": 1120}}),)


def as_begun(job: Job, run: Run | None = None) -> Job:
    """Only a revision is undone. Any other difference from `run`, by default the job's, is still refused."""
    run = run or Run(job.config.run_path)
    return _with_its_commit(_with_its_models(_with_its_own_data(job, run), run), run)


def _stored(run: Run) -> Any:
    try:
        return yaml.safe_load((run.path / "config.yaml").read_bytes())
    except (OSError, yaml.YAMLError):
        return None


def _with_its_own_data(job: Job, run: Run) -> Job:
    """Keeps the files and the scorer of a run on the user's questions, and writes out what is in force.

    A stored config that lacks one of these keys is from a release that had another default.
    """
    data = job.config.data
    if not isinstance(data, Local):
        return job
    now = dict(job.composed["data"])
    then = _at(_stored(run), "data") if any(run.path.glob("episodes/*.json")) else {}
    for key in ("office", "subfolders"):
        now[key] = getattr(data, key) and (not then or bool(then.get(key)))
    if now.get("scorer") is None:
        began = then.get("scorer", "anls") if then else None
        # A scorer of the user's own is code, which is loaded only if the command names it.
        is_shipped = isinstance(began, str) and "." not in began
        now["scorer"] = began if is_shipped else data.scorer
    return job if now == job.composed["data"] else Job.of({**job.composed, "data": now}, job.labels)


def _with_its_commit(job: Job, run: Run) -> Job:
    """A dataset stays at the commit that the run recorded, unless the user now names another revision."""
    data = job.config.data
    if not isinstance(data, Tabular) or is_commit(data.revision) or not run.exists:
        return job
    then = _at(_stored(run), "data")
    if then.get("dataset") != data.dataset or data.revision not in (None, then.get("revision")):
        return job
    run.check_format()
    commits = [one.dataset_revision for one in run.manifest.environments if one.dataset_revision]
    if not commits:
        return job
    pinned = data.model_copy(update={"revision": commits[-1]})
    return replace(job, config=job.config.model_copy(update={"data": pinned}))


def _with_its_models(job: Job, run: Run) -> Job:
    config = job.config
    revised = [
        (config_key(role), revision)
        for role, model in [*config.used_models.items(), *config.reviewers.items()]
        for revision in REVISIONS
        if getattr(model, revision.key) == revision.after
    ]
    if not revised or not (stored := _stored(run)):
        return job
    composed = deepcopy(dict(job.composed))
    for place, (key, before, after) in revised:
        then, now = _at(stored, place), _at(composed, place)
        default = ModelConfig.model_fields[key].default
        if then.get("model") == now["model"] and (then.get(key) or default) == before:
            now[key] = deepcopy(before)
            log.warning(
                "This run began with %s.%s=%s, and keeps it. A new run_id gets %s.", place, key, before, after
            )
    return Job.of(composed, job.labels)


def _at(config: Any, place: str) -> dict[str, Any]:
    for name in place.split("."):
        config = config.get(name) if isinstance(config, dict) else None
    return config if isinstance(config, dict) else {}

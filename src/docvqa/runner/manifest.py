"""The manifest of an evaluation: its settings, its questions and the versions that it runs on."""

import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path

from docvqa.benchmarks import Selection
from docvqa.config.schema import Job
from docvqa.core.fingerprint import describe, fingerprint
from docvqa.core.solver import Feature
from docvqa.prompts import Prompts
from docvqa.runner.judge import with_reviewers
from docvqa.sandbox import ProcessSandbox
from docvqa.storage import Manifest
from docvqa.storage.format import Environment, storable
from docvqa.storage.user_code import code_digests
from docvqa.util.secrets import Redactor

_PACKAGES = [
    "docvqa", "bm25s", "datasets", "docling-slim", "dspy", "litellm", "pillow", "pypdfium2",
    "python-dateutil", "rapidocr", "torch", "transformers",
]  # fmt: skip


@cache
def package_versions() -> dict[str, str]:
    """The versions that this process found at first, which it goes on running after an upgrade."""
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def git_revision() -> str | None:
    """The commit of docvqa's own checkout, if it runs from one."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.check_output(
            command, cwd=checkout, stderr=subprocess.DEVNULL, text=True, timeout=10
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return None


def manifest_of(job: Job, selection: Selection, sandbox: ProcessSandbox, redact: Redactor) -> Manifest:
    config, setup = job.config, describe(job.config.setup)
    environment = Environment(
        packages=package_versions(),
        git_revision=git_revision(),
        dataset_revision=selection.revision,
        sandbox=sandbox.in_force if Feature.SANDBOX in config.uses else {},
    )
    return Manifest(
        run_id=config.run_id,
        created=datetime.now(UTC),
        fingerprint=fingerprint(setup),
        setup=storable(setup, redact),
        labels=dict(job.labels),
        benchmark=config.data.name,
        split=config.data.split,
        grading=with_reviewers(config.data.grading, config.reviewers, Prompts(config.prompt_dir)),
        trials=config.trials,
        early_stop=config.early_stop,
        shards=(str(config.shard),),
        protocol=config.protocol,
        wanted=tuple(sample.item.id for sample in selection.samples),
        without_evidence=selection.without_evidence,
        split_ids=selection.split_ids,
        environments=(environment,),
        code=code_digests(config.solver, config.setup.ocr, config.used_retriever),
        list_form=config.data.rules.lists,
        split_texts=selection.split_texts,
    )

"""`dry_run=true`: the counts and the first request, as plain text."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from docvqa.api.dry_run import DryRun, dry_run
from docvqa.api.forecast import forecast
from docvqa.cli.errors import UNFINISHED, Reported
from docvqa.cli.output import printable
from docvqa.cli.output.forecast import print_forecast
from docvqa.config.schema import RunConfig
from docvqa.core.solver import Feature
from docvqa.runner.blocking import run_blocking
from docvqa.runner.first_request import FirstRequest
from docvqa.util.files import write_atomic
from docvqa.util.secrets import Redactor
from docvqa.util.strings import join_truncated, pluralise

_MOST_LISTED = 20


def print_dry_run(config: RunConfig, redact: Redactor, row_file: Path | None = None) -> None:
    """Prints a run's counts and its first request.

    A job of a sweep leaves its forecast in `row_file`, for the table that ends the sweep.
    """
    dry = run_blocking(dry_run(config))
    job = forecast(config, [sample.item for sample in dry.samples])
    job.notes = [redact(note) for note in job.notes]
    first = dry.first
    prompt = _request(first, config) if first else [f"No first request: {dry.failure}"]
    print(printable(redact("\n".join([*_counts(dry, config), "", *prompt]))))
    if row_file:
        write_atomic(row_file, job.model_dump_json())
    elif config.pilot:
        print_forecast([job])
    if dry.missing or not first:
        raise Reported(UNFINISHED)


def _counts(dry: DryRun, config: RunConfig) -> Iterator[str]:
    items = [sample.item for sample in dry.samples]
    categories = Counter(item.category or "(none)" for item in items)
    yield f"Dry run of {config.run_id}: no model is called and no run is written."
    yield f"Questions: {len(items):,}"
    yield f"Documents: {len({sample.document.id for sample in dry.samples}):,}"
    yield f"With gold answers: {sum(item.gold is not None for item in items):,} (scorer {config.data.scorer})"
    if any(item.category for item in items):
        counts = [f"{name} {number:,}" for name, number in categories.most_common()]
        yield f"By category: {join_truncated(counts, _MOST_LISTED)}"
    yield f"Episodes wanted: {len(items) * config.trials:,} ({pluralise(config.trials, 'trial')})"
    yield f"Documents that cannot be found: {len(dry.missing):,}"
    yield from (f"  {cause}" for cause in list(dry.missing.values())[:_MOST_LISTED])
    if len(dry.missing) > _MOST_LISTED:
        yield f"  and {len(dry.missing) - _MOST_LISTED:,} more"
    if dry.problems:
        yield f"Documents that cannot be shown in full: {len(dry.problems):,}"
        yield from (f"  {problem}" for problem in dry.problems)


def _request(first: FirstRequest, config: RunConfig) -> Iterator[str]:
    model = config.used_models[first.role].model
    yield f"The first request of {first.question_id}, to {first.role} ({model}):"
    if Feature.TEXT in config.uses:
        yield "A dry run runs no OCR, so any text of the document here is only what a PDF itself holds."
    for message in first.request.messages:
        yield f"\n--- {message.role} ---"
        for part in message.parts:
            yield part if isinstance(part, str) else "[image {}x{}]".format(*part.size)
    if tools := first.request.options.tools:
        yield "\n--- tools ---"
        yield from (json.dumps(asdict(tool), ensure_ascii=False) for tool in tools)

"""What the first screen needs: the summary and a line for each episode, and none of their events."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from docvqa.reports.misses import miss_in
from docvqa.reports.standing import Standing
from docvqa.reports.summary import summarise
from docvqa.reports.tables.rows import rows_of
from docvqa.reports.tables.scores import price
from docvqa.scoring import metric
from docvqa.storage import Manifest, Result, Run
from docvqa.storage.early_stop import winner
from docvqa.storage.locks import is_running
from docvqa.util.files import safe_name

_SEARCHED_CHARACTERS = 200
_STOPPED = "This run has stopped. Its command resumes it."


def episode_name(result: Result) -> str:
    return f"episodes/{safe_name(result.item.id)}/{result.outcome.trial}"


def verdict(result: Result) -> str:
    if not result.outcome.final:
        return "error"
    if result.outcome.status == "failed":
        return "failed"
    if result.score is None:
        return "unscored"
    if result.awaits:
        return "unjudged"
    if result.score >= 1:
        return "right"
    return "partial" if result.score > 0 else "wrong"


def reason_of(run: Run, result: Result) -> str | None:
    """Says why an episode missed. That takes its record, so it is no part of the first screen."""
    with suppress(OSError, ValidationError):
        return miss.reason if (miss := miss_in(run, result)) else None
    return None


def prefixes(runs: Sequence[Run]) -> list[str]:
    """What the names of each run's episodes and images start with."""
    return [f"runs/{number}/" for number in range(len(runs))] if len(runs) > 1 else [""]


def first_screen(runs: Sequence[Run]) -> tuple[dict[str, Any], list[list[Result]]]:
    """Returns what the page opens on, and each run's results.

    For one run that is its listing. For several it is theirs, and the configurations that they pool into.
    """
    if len(runs) == 1:
        results = runs[0].results()
        return listing(runs[0], results), [results]
    rows = rows_of(runs)
    read = {run.path: results for row in rows for run, results in row.group.read}
    numbers = {run.path: number for number, run in enumerate(runs)}
    root = os.path.commonpath([run.path.absolute() for run in runs])
    several = len({row.group.benchmark for row in rows}) > 1
    columns = [
        {
            "name": f"{row.name} on {row.group.benchmark}" if several else row.name,
            "runs": [numbers[run.path] for run in row.group.runs],
            "score": row.group.score,
            "price": price(row.group),
            "questions": len(row.group.questions),
            "episodes": len(row.group.results),
            "failed": row.group.failed,
            "errors": row.group.errors,
            "flags": row.flags,
        }
        for row in rows
    ]
    listings = [
        listing(run, read[run.path]) | {"name": os.path.relpath(run.path, root), "prefix": prefix}
        for run, prefix in zip(runs, prefixes(runs), strict=True)
    ]
    version = hashlib.sha256(to_json([columns, [one["version"] for one in listings]])).hexdigest()
    content = {"name": Path(root).name, "columns": columns, "runs": listings, "version": version}
    return content, [read[run.path] for run in runs]


def listing(run: Run, results: Sequence[Result]) -> dict[str, Any]:
    manifest, summary = run.manifest, summarise(run, results)
    # Trials that stopped early are no fair sample, so they give no interval.
    headline = metric(manifest.grading.metric)
    interval = None if manifest.early_stop else Standing.of([(run, results)]).estimate(headline)
    trials: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for result in results:
        answer = (result.outcome.answer or "")[:_SEARCHED_CHARACTERS]
        trials[result.item.id].append(
            {
                "trial": result.outcome.trial,
                "verdict": verdict(result),
                "score": None if result.awaits else result.score,
                "answer": answer,
            }
        )
    items = (run.items[key] for key in manifest.wanted)
    stopped = bool(summary.pending) and not is_running(run.path)
    answered = manifest.benchmark == "ask" and any(result.answer is not None for result in results)
    content = {
        "summary": summary,
        "stopped": stopped,
        "opens_on": winner(results).outcome.trial if answered else None,
        "interval": (interval.low, interval.high) if interval and interval.low is not None else None,
        "mean_looks": fmean(result.outcome.looks for result in results) if results else 0,
        "created": manifest.created,
        "labels": _labels(manifest),
        "setup": manifest.setup,
        "notes": [_STOPPED, *summary.notes] if stopped else summary.notes,
        "questions": [
            {
                "key": safe_name(item.id),
                "id": item.id,
                "doc_id": item.doc_id,
                "text": item.text,
                "category": item.category,
                "gold": item.gold and item.gold.answers,
                "evidence": item.evidence,
                "trials": trials[item.id],
            }
            for item in items
        ],
    }
    return content | {"version": hashlib.sha256(to_json(content)).hexdigest()}


def _labels(manifest: Manifest) -> dict[str, Any]:
    """Returns a run's labels, without those of the parts that its solver does not use."""
    unused = {part for part in ("lm", "vlm", "ocr") if not manifest.setup.get(part)}
    labels = {key: name for key, name in manifest.labels.items() if key not in unused}
    diagnostic = manifest.setup.get("diagnostic", "none")
    return labels if diagnostic == "none" else {**labels, "diagnostic": diagnostic}

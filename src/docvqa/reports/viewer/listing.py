"""What the first screen needs: the figures and a line for each episode, and none of their events."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from docvqa.reports.misses import miss_in
from docvqa.reports.standing import not_run
from docvqa.reports.summary import summarise
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.tables.rows import rows_of, setting
from docvqa.reports.viewer.figures import run_figures, sweep_tables
from docvqa.storage import Manifest, Result, Run
from docvqa.storage.early_stop import by_question, ranked, winner
from docvqa.storage.locks import is_running
from docvqa.util.files import safe_name

_SEARCHED_CHARACTERS = 200
_STOPPED = "This run has stopped. Its command resumes it."


def episode_name(result: Result) -> str:
    return f"episodes/{safe_name(result.item.id)}/{result.outcome.trial}"


def prefix(number: int) -> str:
    """What the names of a run's episodes and images start with. A run that joins changes no other's."""
    return f"runs/{number}/" if number else ""


def is_session(manifest: Manifest) -> bool:
    """Whether the run is the record of an MCP client, which answers no question."""
    return bool(setting(manifest.parts, "solver._type_") == "McpClient")


def verdict(result: Result, manifest: Manifest) -> str:
    if is_session(manifest):
        return "session"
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


def reason_of(run: Run, result: Result) -> dict[str, str] | None:
    """Says why an episode missed. That takes its record, so it is no part of the first screen."""
    with suppress(OSError, ValidationError):
        if miss := miss_in(run, result):
            return {"reason": miss.reason, "words": miss.words}
    return None


def first_screen(runs: Mapping[str, Run]) -> tuple[dict[str, Any], dict[str, list[Result]]]:
    """Returns what the page opens on, and each run's results. The runs go by their prefixes.

    Several runs come with the configurations that they pool into, which are the rows of a report.
    """
    rows = rows_of(runs.values()) if len(runs) > 1 else []
    alone = {row.group.runs[0].path: row.group for row in rows if len(row.group.runs) == 1}
    groups = {key: alone.get(run.path) or RunGroup.of(run) for key, run in runs.items()}
    numbers = {run.path: number for number, run in enumerate(runs.values())}
    root = os.path.commonpath([run.path.absolute().parent for run in runs.values()])
    content: dict[str, Any] = {
        "runs": [
            listing(groups[key]) | {"name": os.path.relpath(run.path, root), "prefix": key}
            for key, run in runs.items()
        ]
    }
    if rows:
        several = len({row.group.benchmark for row in rows}) > 1
        columns = [
            {
                "name": f"{row.name} on {row.group.benchmark}" if several else row.name,
                "runs": [numbers[run.path] for run in row.group.runs],
                "value": row.group.score and row.group.score.value,
                "is_imported": row.group.manifest.is_imported,
            }
            for row in rows
        ]
        content |= {"name": Path(root).name, "columns": columns, "tables": sweep_tables(rows)}
    content["version"] = hashlib.sha256(to_json(content)).hexdigest()
    return content, {key: group.read[0][1] for key, group in groups.items()}


def listing(group: RunGroup) -> dict[str, Any]:
    """Describes a group of one run."""
    [(run, results)] = group.read
    manifest, summary, trials = run.manifest, summarise(run, results), by_question(results)
    pending = Counter(item.id for item in not_run(group.read))
    stopped = bool(summary.pending) and not is_running(run.path)
    is_asked = manifest.benchmark == "ask"
    notes = [] if is_session(manifest) else summary.notes
    return {
        "summary": summary,
        "figures": run_figures(group, summary),
        "stopped": stopped,
        "is_asked": is_asked,
        "has_evidence": any(run.items[key].evidence for key in manifest.wanted),
        "created": manifest.created,
        "labels": _labels(run),
        "setup": manifest.setup,
        "notes": [_STOPPED, *notes] if stopped else notes,
        "questions": [
            {
                "key": safe_name(item.id),
                "id": item.id,
                "doc_id": item.doc_id,
                "text": item.text,
                "category": item.category,
                "gold": item.gold and item.gold.answers,
                "trials": [_trial(result, manifest) for result in trials.get(item.id, ())],
                "pending": pending[item.id],
                "vote": _vote(trials.get(item.id, ())) if is_asked or manifest.early_stop else None,
            }
            for item in (run.items[key] for key in manifest.wanted)
        ],
    }


def _trial(result: Result, manifest: Manifest) -> dict[str, Any]:
    """`seconds` tells the page that a record has been replaced or has grown."""
    outcome = result.outcome
    return {
        "trial": outcome.trial,
        "verdict": verdict(result, manifest),
        "score": None if result.awaits or not outcome.final else result.score,
        "answer": outcome.answer and _clipped(outcome.answer),
        "label": result.label,
        "seconds": outcome.seconds,
    }


def _vote(trials: Sequence[Result]) -> dict[str, Any] | None:
    if len(trials) < 2 or not (tallies := ranked(trials)):
        return None
    return {
        "trial": winner(trials).outcome.trial,
        "tally": [{"answer": _clipped(one.answer), "votes": one.votes} for one in tallies],
    }


def _clipped(answer: str) -> str:
    return answer if len(answer) <= _SEARCHED_CHARACTERS else answer[: _SEARCHED_CHARACTERS - 1] + "…"


def _labels(run: Run) -> dict[str, Any]:
    """Names the parts that a run used. A model goes by its own name, since its config may be overridden."""
    manifest, grading = run.manifest, run.manifest.grading
    parts, diagnostic = manifest.parts, manifest.setup.get("diagnostic", "none")
    unused = {part for part in ("lm", "vlm", "ocr") if not parts.get(part)}
    labels = {key: name for key, name in manifest.labels.items() if key not in unused}
    labels |= {role: model for role in parts if (model := setting(parts, f"{role}.model"))}
    labels |= {role: who.model for role in ("extractor", "judge") if (who := getattr(grading, role))}
    others = {
        "protocol": run.protocol,
        "diagnostic": diagnostic != "none" and diagnostic,
        "answers": manifest.is_imported and "imported from a file of predictions",
    }
    return labels | {key: value for key, value in others.items() if value}

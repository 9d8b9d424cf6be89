"""Tells that a run is finished and its derived files are current, without scoring its answers again."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from docvqa.reports.summary import Summary
from docvqa.scoring import is_shipped
from docvqa.storage import Run
from docvqa.storage.directory import MANIFEST, QUESTIONS
from docvqa.util.files import write_atomic

_STAMP = ".derived"
# Every start writes these again, so their content counts and not their time.
_DESCRIPTIONS = (MANIFEST, QUESTIONS)
_RECORDS = ("episodes", "set_aside", "reviews", "labels", "scores", "spending")
_DERIVED = ("results.jsonl", "summary.json", "answers.csv", "submission.json")


def sources_of(run: Run) -> str:
    """Returns a hash that changes with anything that the derived files are made from, docvqa included."""
    digest = hashlib.sha256(ascii(run.protocol).encode())
    for name in _DESCRIPTIONS:
        digest.update((run.path / name).read_bytes())
    stamps = [stamp for name in _RECORDS for stamp in _stamps(run.path / name)]
    stamps += _stamps(Path(__file__).parents[1])
    digest.update(os.fsencode("\n".join(sorted(stamps))))
    return digest.hexdigest()


def mark_derived(run: Run, sources: str) -> None:
    """Notes that the derived files were just written. Take `sources` before reading the results."""
    write_atomic(run.path / _STAMP, _with_derived(run, sources))


def finished_summary(run: Run) -> Summary | None:
    """Returns the stored summary, if it is current and leaves nothing to run or to judge."""
    with suppress(OSError, ValueError):
        stamp = (run.path / _STAMP).read_text(encoding="utf-8")
        summary = Summary.model_validate_json((run.path / "summary.json").read_bytes())
        # What a user's own scorer depends on cannot be known.
        is_finished = summary.complete and not summary.unjudged and is_shipped(summary.scorer)
        if is_finished and stamp == _with_derived(run, sources_of(run)):
            return summary
    return None


def _with_derived(run: Run, sources: str) -> str:
    files = [path.stat() for name in _DERIVED if (path := run.path / name).exists()]
    return f"{sources} {[(file.st_size, file.st_mtime_ns) for file in files]}"


def _stamps(folder: Path) -> Iterator[str]:
    # Another shard may move a record away meanwhile. The hash then matches no later state.
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                status = entry.stat()
                yield f"{entry.path} {status.st_size} {status.st_mtime_ns}"
            elif entry.name != "__pycache__":
                yield from _stamps(Path(entry.path))

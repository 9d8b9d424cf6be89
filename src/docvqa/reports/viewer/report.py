"""`report.html`: the viewer and a run in one file, which is never larger than its budget."""

import hashlib
import json
import logging
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import to_json

from docvqa.core.errors import SetupError
from docvqa.reports.viewer.episode import EpisodeView
from docvqa.reports.viewer.images import embedded_images, embedded_size, stored_images
from docvqa.reports.viewer.listing import episode_name, first_screen, prefix, reason_of
from docvqa.reports.viewer.page import blob, opening, page
from docvqa.storage import Result, Run
from docvqa.storage.locks import running_shards, shared_files_lock
from docvqa.util.files import write_atomic
from docvqa.util.strings import pluralise

REPORT = "report.html"
DEFAULT_MEGABYTES = 50

_NOTES_BYTES = 1000
_IMAGES_SHARE = 0.25
_CHEAP_EPISODES = 2000
_CHEAP_RECORD_BYTES = 30_000_000
_CHEAP_IMAGE_BYTES = 40_000_000
log = logging.getLogger(__name__)


class _Episode(NamedTuple):
    run: Run
    prefix: str
    result: Result

    @property
    def name(self) -> str:
        return self.prefix + episode_name(self.result)


def write_report(runs: Run | Sequence[Run], target: Path, megabytes: float = DEFAULT_MEGABYTES) -> list[str]:
    """Writes the runs as one HTML file, and returns notes on what had to give way to its budget."""
    runs = [runs] if isinstance(runs, Run) else runs
    named = {prefix(number): run for number, run in enumerate(runs)}
    stamp, (listed, results) = _stamp(runs[0]), first_screen(named)
    episodes = [_Episode(run, key, result) for key, run in named.items() for result in results[key]]
    reasons = _packed(
        "reasons", {one.name: reason for one in episodes if (reason := reason_of(one.run, one.result))}
    )
    needed = len(page([_packed("run", listed), reasons], stamp=stamp).encode()) + _NOTES_BYTES
    room = int(megabytes * 1e6) - needed
    if room < 0:
        raise SetupError(
            f"The list of questions alone takes {needed / 1e6:.2f} MB, and the budget is {megabytes:g} MB. "
            "Raise --max-mb, or leave out --html to serve the run."
        )
    # An image is named by its content, so runs on the same pages share theirs.
    stored = {name: path for run in runs for name, path in stored_images(run).items()}
    for_images = min(int(room * _IMAGES_SHARE), sum(map(embedded_size, stored.values())))
    steps, files = _steps(episodes, room - for_images)
    room -= sum(len(one) + 1 for one in steps)
    images, reduced = embedded_images({name: stored[name] for name in files & stored.keys()}, room)
    notes = []
    if reduced:
        notes.append(f"To fit {megabytes:g} MB, {pluralise(reduced, 'image')} had to shrink or be left out.")
    if left_out := len(episodes) - len(steps):
        notes.append(f"To fit {megabytes:g} MB, the steps of {pluralise(left_out, 'episode')} were left out.")
    listed["notes"] = notes
    write_atomic(target, page([_packed("run", listed), reasons, *steps, *images], stamp=stamp))
    return notes


def refresh_report(run: Run) -> Path | None:
    """Brings a run's own report up to date. Returns None if that would keep the user waiting."""
    target = run.path / REPORT
    if target.exists():
        expected = opening(_stamp(run)).encode()
        with target.open("rb") as file:
            if file.read(len(expected)) == expected:
                return target
        discard_report(run)
    if not _is_cheap(run):
        return None
    write_report(run, target)
    return target


def discard_report(run: Run) -> None:
    """Removes a run's own report before the run changes, so that no interruption leaves a stale one."""
    (run.path / REPORT).unlink(missing_ok=True)


def _is_cheap(run: Run) -> bool:
    if len(run.manifest.wanted) > _CHEAP_EPISODES:
        return False
    records = list(run.episodes.path.glob("*.json"))
    return (
        len(records) <= _CHEAP_EPISODES
        and sum(path.stat().st_size for path in records) <= _CHEAP_RECORD_BYTES
        and sum(map(embedded_size, stored_images(run).values())) <= _CHEAP_IMAGE_BYTES
    )


def _stamp(run: Run) -> str:
    """Returns a hash that changes with any episode, score or question. It reads no record."""
    digest = hashlib.sha256()
    for path in (run.path / name for name in ("summary.json", "results.jsonl", "questions.jsonl")):
        digest.update(path.read_bytes() if path.exists() else b"")
    return digest.hexdigest()


def _steps(episodes: Sequence[_Episode], room: int) -> tuple[list[str], set[str]]:
    """Packs the episodes that fit, and names their images. Early trials and then misses go first."""
    blobs: list[str] = []
    files: set[str] = set()
    for one in sorted(episodes, key=lambda one: (one.result.outcome.trial, one.result.score == 1)):
        try:
            episode = EpisodeView(one.run, one.result)
            packed, used = _packed(one.name, episode.described), episode.image_files
        except (OSError, ValidationError):
            packed, used = _packed(one.name, {"message": "This record cannot be read."}), set()
        room -= len(packed) + 1
        if room < 0:
            break
        blobs.append(packed)
        files |= used
    return blobs, files


def _packed(name: str, content: dict[str, Any]) -> str:
    return blob(name, zlib.compress(to_json(content, inf_nan_mode="null")))


def closing_report(run: Run) -> Path | None:
    """Writes a run's report when its last shard has ended. A failure is only logged.

    Call it with the shard's lock released.
    """
    try:
        with shared_files_lock(run.path):
            # From the file, since another shard may have closed after this one did.
            pending = json.loads((run.path / "summary.json").read_bytes())["pending"]
            if pending or running_shards(run.path):
                return None
        return refresh_report(run)
    except (OSError, SetupError) as error:
        log.warning("The report was not written: %s", error)
        return None

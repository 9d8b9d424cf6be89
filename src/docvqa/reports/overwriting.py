"""Where a command may write: to a new file, or over its own earlier output, and never into a run's files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import ValidationError

from docvqa.core.errors import SetupError
from docvqa.storage import Run
from docvqa.storage.directory import MANIFEST, PROMPTS, QUESTIONS

_STORED = {
    *(MANIFEST, PROMPTS, QUESTIONS, "config.yaml", "index.json", "run.log"),
    *("results.jsonl", "summary.json", "submission.json", "answers.csv"),
    *("episodes", "set_aside", "images", "documents", "reviews", "locks"),
}


def check_output(target: Path, runs: Sequence[Run], is_ours: Callable[[bytes], bool]) -> None:
    """Raises `SetupError` unless `target` may be written.

    `runs` are those being read, and `is_ours` tells the command's own output by its content.
    """
    check_not_stored(target)
    if not target.is_file():
        return
    for run in runs:
        if any(path.is_file() and path.samefile(target) for path in _inputs(run)):
            raise SetupError(f"{target} is an input of the run {run.path}. Write to another file.")
    if (content := target.read_bytes()) and not is_ours(content):
        raise SetupError(
            f"{target} exists, and this command did not write it. Write to another file, or remove it first."
        )


def check_not_stored(target: Path) -> None:
    """Refuses the place of any run's own files, even of one that it has yet to write."""
    place = target.resolve()
    for part in (place, *place.parents):
        if part.name.lower() in _STORED and all(
            (part.parent / name).is_file() for name in (MANIFEST, QUESTIONS)
        ):
            raise SetupError(f"{target} belongs to the run {part.parent}. Write somewhere else.")


def _inputs(run: Run) -> Iterator[Path]:
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        data = yaml.safe_load((run.path / "config.yaml").read_bytes())["data"]
        yield from (Path(data[key]).expanduser() for key in ("path", "evidence_file") if data.get(key))
    opened = (outcome for outcome in run.episodes.outcomes() if outcome.page_count)
    for key in {outcome.document or outcome.question_id: outcome.key for outcome in opened}.values():
        with suppress(OSError, ValidationError):
            yield from map(Path, run.episodes.read(key).files)

"""Reading a run directory, which may be in use, copied from elsewhere or read-only."""

import logging
import os
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from docvqa.core.errors import SetupError
from docvqa.core.models import Usage, total_of
from docvqa.core.questions import Item
from docvqa.prompts import PromptText
from docvqa.scoring import Scorer
from docvqa.storage import upgrade
from docvqa.storage.cost import spending_in
from docvqa.storage.early_stop import skipped
from docvqa.storage.format import FORMAT_VERSION, EpisodeKey, FileList, Manifest, Outcome, Record
from docvqa.storage.results import Grader, Result, Reviews, scorer_for_reading
from docvqa.util.files import safe_name, write_atomic

log = logging.getLogger(__name__)

_Index = dict[str, tuple[int, int, Outcome]]
MANIFEST = "manifest.json"
QUESTIONS = "questions.jsonl"
PROMPTS = "prompts.json"
KeptPrompts = TypeAdapter(dict[str, PromptText])


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


def check_version(data: bytes, path: Path) -> None:
    try:
        version = _Versioned.model_validate_json(data).format_version
    except ValidationError:
        return
    if version > FORMAT_VERSION:
        raise SetupError(
            f"{path} is in format {version}, and this docvqa reads up to format {FORMAT_VERSION}. "
            "Upgrade docvqa to open it."
        )


class EpisodeFolder:
    """`index.json` only saves reading every episode's file, and is checked against each."""

    def __init__(self, path: Path, index_path: Path | None = None) -> None:
        self.path = path
        self._index_path = index_path
        self._index: _Index | None = None
        self._stored: _Index = {}
        self._damaged: set[tuple[str, int]] = set()
        self._file_list = lru_cache(1)(lambda path: FileList.model_validate_json(path.read_bytes()))

    def file(self, key: EpisodeKey) -> Path:
        question_id, trial = key
        return self.path / f"{safe_name(question_id)}.t{trial}.json"

    def read(self, key: EpisodeKey) -> Record:
        return self.with_files(Record.model_validate_json(self.file(key).read_bytes()))

    def with_files(self, record: Record) -> Record:
        if not record.listing:
            return record
        path = self.listing(record.listing)
        try:
            return record.model_copy(update=dict(self._file_list(path)))
        except (OSError, ValidationError):
            log.warning("%s is missing or damaged, so the files of a document cannot be named.", path)
            return record

    def listing(self, name: str) -> Path:
        return self.path.with_name("documents") / f"{safe_name(name)}.json"

    def outcomes(self) -> list[Outcome]:
        """Of every whole file. A damaged one is reported and counts as not there."""
        if self._index is None:
            self._index = self._stored = self._stored_index()
        known = self._index
        index: _Index = {}
        for entry in self._entries():
            try:
                stat = entry.stat()
                stamp = stat.st_size, stat.st_mtime_ns
                cached = known.get(entry.name)
                outcome = cached[2] if cached and cached[:2] == stamp else self._outcome(Path(entry.path))
            except FileNotFoundError:
                continue  # A running job has just set it aside.
            if outcome:
                index[entry.name] = (*stamp, outcome)
        self._index = index
        return [outcome for *_, outcome in index.values()]

    def save_index(self) -> None:
        if self._index_path and self._index and self._index != self._stored:
            write_atomic(self._index_path, TypeAdapter(_Index).dump_json(self._index, exclude_defaults=True))

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        if self.path.is_dir():
            with os.scandir(self.path) as entries:
                yield from (e for e in entries if e.name.endswith(".json") and not e.name.startswith("."))

    def _outcome(self, path: Path) -> Outcome | None:
        data = path.read_bytes()
        try:
            outcome = Outcome.model_validate_json(data)
        except ValidationError:
            outcome = None
        if outcome and outcome.format_version <= FORMAT_VERSION:
            return outcome
        check_version(data, path)
        if (path.name, len(data)) not in self._damaged:
            self._damaged.add((path.name, len(data)))
            log.warning("%s is damaged, so that episode counts as not yet run.", path)
        return None

    def _stored_index(self) -> _Index:
        try:
            return (
                TypeAdapter(_Index).validate_json(self._index_path.read_bytes()) if self._index_path else {}
            )
        except (OSError, ValidationError):
            return {}


class Run:
    """A run's folder. Only its writer gives it a `loaded_scorer`, so reading it runs no code of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.loaded_scorer: Scorer | None = None
        self.spending = path / "spending"
        self.images = path / "images"
        self.episodes = EpisodeFolder(path / "episodes", path / "index.json")
        self.set_aside = EpisodeFolder(path / "set_aside")

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @cached_property
    def manifest(self) -> Manifest:
        path = self.path / MANIFEST
        if not self.exists:
            raise SetupError(f"{self.path} is not a run: it has no {MANIFEST}.")
        data = path.read_bytes()
        check_version(data, path)
        try:
            return upgrade.manifest(Manifest.model_validate_json(data))
        except ValidationError as error:
            raise _damaged(path) from error

    @cached_property
    def items(self) -> dict[str, Item]:
        """Every question that the run has ever wanted, with its gold."""
        path = self.path / QUESTIONS
        try:
            items = [Item.model_validate_json(line) for line in path.read_bytes().splitlines()]
        except (FileNotFoundError, ValidationError) as error:
            raise _damaged(path) from error
        return {item.id: item for item in items}

    def prompts(self) -> dict[str, PromptText]:
        path = self.path / PROMPTS
        try:
            return KeptPrompts.validate_json(path.read_bytes()) if path.exists() else {}
        except ValidationError as error:
            raise _damaged(path) from error

    def config(self) -> dict[str, Any]:
        """The config of the latest invocation. It is empty if the file is missing or damaged."""
        try:
            stored = yaml.safe_load((self.path / "config.yaml").read_bytes())
        except (OSError, yaml.YAMLError):
            return {}
        return upgrade.config(stored, self.manifest.format_version) if isinstance(stored, dict) else {}

    @property
    def protocol(self) -> str | None:
        """The name of its protocol, with every way in which it departs from that."""
        protocol, grading = self.manifest.protocol, self.manifest.grading
        if protocol is None:
            return None
        config = self.config()
        config["data"] = config.get("data", {}) | {"scorer": grading.scorer}
        return protocol.title(config, [role for role in ("extractor", "judge") if getattr(grading, role)])

    def grader(self) -> Grader:
        return Grader(self.manifest.grading, self.path, self.loaded_scorer)

    def results(self) -> list[Result]:
        """The wanted episodes that have a record, in the order of the questions."""
        manifest = self.manifest
        if any(question_id not in self.items for question_id in manifest.wanted):
            raise _damaged(self.path / QUESTIONS)
        grader = self.grader()
        outcomes = {outcome.key: outcome for outcome in self.episodes.outcomes()}
        results = [
            grader.result(self.items[question_id], outcome)
            for question_id in manifest.wanted
            for trial in range(1, manifest.trials + 1)
            if (outcome := outcomes.get((question_id, trial)))
        ]
        unwanted = skipped(results, manifest)
        return [result for result in results if result.outcome.key not in unwanted]

    def spent(self) -> Usage:
        """All that the run has paid for: every model's calls, also in episodes that were interrupted."""
        if self.spending.exists():
            return total_of(one.paid for one in spending_in(self.spending).values())
        outcomes = [*self.episodes.outcomes(), *self.set_aside.outcomes()]
        return upgrade.spent(outcomes, (Reviews(folder).usage() for folder in self.path.glob("reviews/*")))


def scorer_of(*runs: Run) -> Scorer:
    """The scorer that these runs share, for reading them. It runs none of their code."""
    return scorer_for_reading(runs[0].manifest.grading.scorer, (run.path for run in runs))


def _damaged(path: Path) -> SetupError:
    return SetupError(
        f"{path} is missing or damaged. Restore it from a copy of the run, or use a new run_id."
    )

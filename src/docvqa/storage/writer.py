"""Writing to a run directory. Nothing that cost a model call is ever overwritten."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from docvqa.core.errors import SetupError
from docvqa.core.protocol import Protocol
from docvqa.core.questions import Grading, Item
from docvqa.prompts import PromptText
from docvqa.scoring import is_shipped, scorer
from docvqa.storage.cost import Account
from docvqa.storage.directory import MANIFEST, PROMPTS, QUESTIONS, KeptPrompts, Run
from docvqa.storage.format import EpisodeKey, Manifest, Record, storable
from docvqa.storage.locks import shared_files_lock
from docvqa.storage.stored_scores import StoringScorer
from docvqa.util.files import PARTIAL_SUFFIX, make_folder, short_hash, write_atomic
from docvqa.util.secrets import Redactor

log = logging.getLogger(__name__)

_MOST_FILES_IN_A_RECORD = 100


class RunWriter:
    """For the holder of a shard's lock."""

    def __init__(self, run: Run, redact: Redactor) -> None:
        self.run = run
        self._redact = redact
        self._kept_prompts: set[str] = set()

    def describe(self, manifest: Manifest, items: Mapping[str, Item], config: Mapping[str, object]) -> None:
        """Call it with the shared lock held. The manifest goes last, since it makes the folder a run."""
        self._write_items(items)
        text = yaml.safe_dump(self._redact.config(dict(config)), sort_keys=False, allow_unicode=True)
        self._write(self.run.path / "config.yaml", text)
        self._write_manifest(manifest)
        self._load_scorer()

    def replace_items(self, items: Mapping[str, Item]) -> None:
        """Replaces the questions, and sets the earlier ones aside."""
        if items != self.run.items:
            earlier = (self.run.path / QUESTIONS).read_bytes()
            write_atomic(self.run.set_aside.path / f"questions.{time.time_ns()}.jsonl", earlier, durable=True)
            self._write_items(items)

    def _write_items(self, items: Mapping[str, Item]) -> None:
        lines = [item.model_dump_json(exclude_defaults=True) + "\n" for item in items.values()]
        self._write(self.run.path / QUESTIONS, "".join(lines))
        self.run.items = dict(items)

    def regrade(self, grading: Grading, protocol: Protocol | None) -> None:
        self.amend(grading=grading, protocol=protocol)
        self._load_scorer()

    def _load_scorer(self) -> None:
        name = self.run.manifest.grading.scorer
        rule = scorer(name)
        self.run.loaded_scorer = (
            rule if is_shipped(name) else StoringScorer(name=name, paths=(self.run.path,), rule=rule)
        )

    def amend(self, **fields: object) -> None:
        """Changes these fields of the manifest, and keeps what other shards have changed."""
        with shared_files_lock(self.run.path):
            self._write_manifest(Run(self.run.path).manifest.model_copy(update=fields))

    def count_trial(self, trial: int) -> None:
        """Raises the manifest's number of trials to this one, since reports read no more than it names."""
        with shared_files_lock(self.run.path):
            self.run.manifest = stored = Run(self.run.path).manifest
            if trial > stored.trials:
                self._write_manifest(stored.model_copy(update={"trials": trial}))

    def reserve(self, key: EpisodeKey) -> Path | None:
        """Takes an episode that no process has saved or reserved, until the file returned is removed."""
        saved = self.run.episodes.file(key)
        mark = saved.with_name(f".{saved.name}{PARTIAL_SUFFIX}")
        make_folder(mark.parent)
        try:
            mark.touch(exist_ok=False)
        except FileExistsError:
            return None
        if not saved.exists():
            return mark
        mark.unlink()
        return None

    def _write_manifest(self, manifest: Manifest) -> None:
        self._write(self.run.path / MANIFEST, manifest.model_dump_json(indent=2))
        self.run.manifest = manifest

    def note_served(self, model: str, name: str) -> None:
        """Records the name that a model's server gave in a reply, and raises if it gave another before."""
        if not name or self.run.manifest.served.get(model) == (name := self._redact(name)):
            return
        with shared_files_lock(self.run.path):
            stored = Run(self.run.path).manifest
            self._write_manifest(stored.model_copy(update={"served": {model: name} | stored.served}))
        if (earlier := self.run.manifest.served[model]) != name:
            raise SetupError(
                f"The replies of {model.partition('-')[0]} came from the model {earlier!r}, and now one "
                f"comes from {name!r}. Serve the earlier model again, or use a new run_id. "
                "If the reply cache holds the other model's replies, also use another cache_dir."
            )

    def open_account(self, limit: float | None, shared: bool = False) -> Account:
        with shared_files_lock(self.run.path):
            return Account.open(self.run.spending, limit, self.run.spent, shared)

    def keep_prompts(self, used: Mapping[str, PromptText]) -> None:
        if used.keys() <= self._kept_prompts:
            return
        with shared_files_lock(self.run.path):
            kept = {**used, **self.run.prompts()}
            self._write(self.run.path / PROMPTS, KeptPrompts.dump_json(kept, indent=2).decode())
        self._kept_prompts = set(kept)

    def forget_prompts(self) -> None:
        (self.run.path / PROMPTS).unlink(missing_ok=True)

    def save(self, record: Record, keep_earlier: bool = True) -> Record:
        """Returns the record as it was stored, without secrets."""
        text, stored = self._serialise(record)
        if keep_earlier:
            self.set_aside([record.key])
        self._write(self.run.episodes.file(record.key), text)
        return self.run.episodes.with_files(stored)

    def save_aside(self, record: Record) -> None:
        self._write(self._aside(record.key), self._serialise(record)[0])

    def set_aside(self, keys: Iterable[EpisodeKey]) -> None:
        for key in keys:
            if (path := self.run.episodes.file(key)).exists():
                make_folder(self.run.set_aside.path)
                path.rename(self._aside(key))

    def remove_partial_files(self) -> None:
        """What a killed process was writing. Call it only when no other shard is running."""
        run = self.run
        for folder in (run.path, run.episodes.path, run.set_aside.path, run.images, run.spending):
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink(missing_ok=True)

    def _serialise(self, record: Record) -> tuple[str, Record]:
        """It is read back, since a file that cannot be read would be paid for again on every resume."""
        if len(record.files) > _MOST_FILES_IN_A_RECORD:
            record = record.model_copy(update={"files": (), "sources": (), "listing": self._listing(record)})
        try:
            text = record.as_json(self._redact, self._redact.result)
            return text, Record.model_validate_json(text)
        except (ValueError, TypeError, RecursionError):
            log.exception("%s, trial %d, is saved without its events:", *record.key)
            text = record.model_copy(update={"events": []}).as_json(self._redact, self._redact.result)
            return text, Record.model_validate_json(text)

    def _listing(self, record: Record) -> str:
        """Stores the record's list of files, unless the run has it, and returns its name."""
        name = short_hash([record.files, record.sources])
        if not (path := self.run.episodes.listing(name)).exists():
            files = storable({"files": record.files, "sources": record.sources}, self._redact)
            self._write(path, json.dumps(files, ensure_ascii=False))
        return name

    def _aside(self, key: EpisodeKey) -> Path:
        return self.run.set_aside.file(key).with_suffix(f".{time.time_ns()}.json")

    def _write(self, path: Path, text: str) -> None:
        write_atomic(path, text, durable=True)


class RedactingFormatter(logging.Formatter):
    def __init__(self, pattern: str, redact: Callable[[str], str]) -> None:
        super().__init__(pattern, datefmt="%Y-%m-%d %H:%M:%S")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return self._redact(super().format(record))


class _QuietFileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the runner."""


@contextmanager
def logging_to(path: Path, redact: Callable[[str], str]) -> Iterator[None]:
    make_folder(path.parent)
    handler = _QuietFileHandler(path, encoding="utf-8", errors="replace")
    handler.setFormatter(RedactingFormatter("%(asctime)s %(levelname)s %(message)s", redact))
    logger = logging.getLogger("docvqa")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()

"""Finding a split in the Hugging Face cache without the network, whichever program downloaded it.

That cache does not say which files make a split. A note in `cache_dir` does, and so does the dataset's card.
"""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import astuple, replace
from glob import has_magic
from pathlib import Path

from pydantic import BaseModel, ValidationError

from docvqa.benchmarks.sources import Source
from docvqa.util.files import short_hash, write_atomic

_SHARD = re.compile(r"(.*)-\d+-of-(\d+)\b")


class Resolved(BaseModel, defer_build=True):
    """The files of a split at one commit."""

    commit: str
    names: list[str]


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", revision or ""))


class HubCache:
    def __init__(self, source: Source, cache_dir: Path) -> None:
        from huggingface_hub import constants

        self._source, self._notes, self._offline = source, cache_dir / "hub-v1", constants.HF_HUB_OFFLINE
        self._folder = Path(constants.HF_HUB_CACHE, f"datasets--{source.dataset.replace('/', '--')}")
        self._ref = self._folder / "refs" / (source.revision or "main")

    def snapshot(self, commit: str) -> Path:
        return self._folder / "snapshots" / commit

    def downloaded(self, names: list[str] | None) -> Resolved | None:
        """Returns the split if all of it is here. `names` are its files, if the benchmark knows them."""
        for commit in self._commits():
            found = names or self._noted_names(commit) or self._names_by_card(commit)
            if found and all((self.snapshot(commit) / name).exists() for name in found):
                return Resolved(commit=commit, names=found)
        return None

    def remember(self, resolved: Resolved) -> None:
        """Notes where a split's files are, if the caches can be written. It can be found without that."""
        for revision in {self._source.revision, resolved.commit}:
            if self._noted(revision) != resolved:
                with suppress(OSError):
                    write_atomic(self._note(revision), resolved.model_dump_json())
        # The library records no branch for a file that was asked for by its commit.
        if not is_commit(self._source.revision) and not self._ref.exists():
            with suppress(OSError):
                self._ref.parent.mkdir(parents=True, exist_ok=True)
                write_atomic(self._ref, resolved.commit)

    def _commits(self) -> list[str]:
        """Lists what the revision has stood for on this machine, the latest first."""
        revision = self._source.revision
        if revision and is_commit(revision):
            return [revision]
        dated = []
        if noted := self._noted(revision):
            dated.append((self._note(revision).stat().st_mtime_ns, noted.commit))
        with suppress(OSError):
            dated.append((self._ref.stat().st_mtime_ns, self._ref.read_text().strip()))
        if dated or revision or not self._offline:
            return [commit for _, commit in sorted(dated, reverse=True)]
        snapshots = [path.name for path in self._folder.glob("snapshots/*")]
        return snapshots if len(snapshots) == 1 else []

    def _note(self, revision: str | None) -> Path:
        return self._notes / f"{short_hash(astuple(replace(self._source, revision=revision)))}.json"

    def _noted(self, revision: str | None) -> Resolved | None:
        with suppress(OSError, ValidationError):
            return Resolved.model_validate_json(self._note(revision).read_bytes())
        return None

    def _noted_names(self, commit: str) -> list[str] | None:
        notes = map(self._noted, (commit, self._source.revision, None))
        return next((note.names for note in notes if note and note.commit == commit), None)

    def _names_by_card(self, commit: str) -> list[str] | None:
        """Lists a split's files by the card's patterns, if the download is known to be complete."""
        snapshot = self.snapshot(commit)
        if not snapshot.is_dir():
            return None
        from datasets.data_files import resolve_pattern

        try:
            patterns = self._patterns(snapshot)
        except FileNotFoundError:
            return None
        matches: dict[str, list[str]] = {}
        for pattern in patterns:
            with suppress(FileNotFoundError):
                matches[pattern] = resolve_pattern(pattern, str(snapshot))
        paths = [path for some in matches.values() for path in some]
        names = [Path(os.path.relpath(path, snapshot)).as_posix() for path in dict.fromkeys(paths)]
        is_counted = not any(map(has_magic, patterns)) or _are_all_shards(names)
        is_all = is_counted and matches.keys() == set(patterns)
        return names if is_all or self._was_loaded(commit) else None

    def _patterns(self, snapshot: Path) -> list[str]:
        from datasets.data_files import get_data_patterns, sanitize_patterns
        from datasets.utils.metadata import MetadataConfigs
        from huggingface_hub import DatasetCard, DatasetCardData

        card = snapshot / "README.md"
        data = DatasetCard.load(card).data if card.exists() else DatasetCardData()
        configs = MetadataConfigs.from_dataset_card_data(data)
        subset = self._source.subset or (configs and configs.get_default_config_name())
        if configs and "data_files" in configs.get(subset, {}) and "data_dir" not in configs[subset]:
            splits = sanitize_patterns(configs[subset]["data_files"])
        elif not configs and not subset:
            splits = get_data_patterns(str(snapshot))
        else:
            return []
        return next((list(splits[name]) for name in self._source.split_names if name in splits), [])

    def _was_loaded(self, commit: str) -> bool:
        """Whether `load_dataset` has left the file that says it has downloaded every split of a subset."""
        from datasets import config

        pattern = f"*/{self._source.subset or '*'}/*/{commit}/dataset_info.json"
        return any(Path(config.HF_DATASETS_CACHE).glob(pattern))


def _are_all_shards(names: list[str]) -> bool:
    shards = [shard.groups() for name in names if (shard := _SHARD.match(name))]
    counts = Counter(shards).items()
    return len(shards) == len(names) and all(count == int(total) for (_, total), count in counts)

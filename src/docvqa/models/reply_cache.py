"""The reply cache: a request that was answered before is answered from `cache_dir`.

A reply's key is the model's settings, the request, the trial, and which repeat of that request it is
within the episode. Whoever stores a key first decides it for everyone, so a run can always be replayed.
"""

import asyncio
import hashlib
import itertools
import json
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from pydantic import TypeAdapter, ValidationError

from docvqa.core.concurrency import Branch, branches
from docvqa.core.episode import Episode
from docvqa.core.fingerprint import describe
from docvqa.core.models import Reply, Request, Role, Usage
from docvqa.models import ModelConfig
from docvqa.models.cache_folder import CacheFolder

_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}>")
# The keys that are already stored spell the shipped cue in this way. Any other cue is keyed as it is.
_STORED_SPELLING = (" looks left)", " at the start)")


@dataclass(frozen=True)
class _Entry:
    """A stored reply. `origin` is a random name of the episode that paid for it, and `asker` who asked."""

    reply: Reply
    origin: str
    asker: str


class ReplyCache:
    """Keeps the replies of `models` in a folder, for all episodes."""

    def __init__(self, folder: CacheFolder, models: Mapping[Role, ModelConfig]) -> None:
        self.folder, self.models = folder, models
        self.identities = {
            role: [describe(model), self._local_files(model.name) if model.provider == "embedded" else []]
            for role, model in models.items()
        }
        self.in_flight: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._entries = TypeAdapter(_Entry)

    def seed(self, own: str, question_id: str, trial: int) -> str:
        """Returns the first run's seed for this episode, since other draws would make other requests."""
        return str(self.folder.setdefault(_digest(["seed", question_id, trial]), own))

    def get(self, key: str) -> _Entry | None:
        return self._entry(self.folder.get(key))

    def setdefault(self, key: str, entry: _Entry) -> _Entry:
        stands = self.folder.setdefault(key, json.loads(_json(entry)), usable=self._entry)
        return self._entry(stands) or entry

    def _entry(self, stored: object) -> _Entry | None:
        try:
            entry = self._entries.validate_python(stored)
        except ValidationError:
            return None
        return entry if _is_worth_keeping(entry.reply) else None

    def _local_files(self, name: str) -> list[dict[str, str]]:
        """Digests each file of a model that is loaded from a folder, and of an adapter's base."""
        folders = [Path(name).expanduser()]
        # An adapter that cannot be read is reported when the model is loaded.
        with suppress(OSError, ValueError, LookupError, TypeError):
            adapter = json.loads((folders[0] / "adapter_config.json").read_bytes())
            folders.append(Path(adapter["base_model_name_or_path"]))
        return [{f.name: self._file_digest(f) for f in folder.glob("*") if f.is_file()} for folder in folders]

    def _file_digest(self, file: Path) -> str:
        stat = file.stat()
        key = _digest(["file", str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
        if (digest := self.folder.get(key)) is None:
            with file.open("rb") as content:
                digest = self.folder.setdefault(key, hashlib.file_digest(content, "sha256").hexdigest())
        return str(digest)


class EpisodeReplies:
    """One episode's use of the cache. `origins` are those of the replies that it stored or reused.

    With a `salt`, it shares no reply with an episode that has another, or none.
    """

    def __init__(self, cache: ReplyCache, trial: int, salt: str | None = None) -> None:
        self._cache = cache
        self._draw = f"{trial}/{salt}" if salt else trial
        self._alike: dict[str, str] = {}
        self._origin = secrets.token_hex(8)
        self.origins: set[str] = set()
        self._taken: set[str] = set()
        self._asked: Counter[str] = Counter()
        self._waits: list[tuple[Sequence[Branch], float]] = []

    @property
    def seconds_saved(self) -> float:
        return _longest_path(self._waits)

    def treat_as(self, text: str, other: str) -> None:
        if text:
            self._alike[_inside_json(text)] = _inside_json(other.replace(*_STORED_SPELLING))

    async def complete(self, episode: Episode, role: Role, request: Request) -> Reply:
        cache, model = self._cache, episode.model(role)
        if role not in cache.models:
            return await model.complete(request)
        digest = self._request_digest(role, request)
        place = _digest([digest, episode.question.id, episode.agent, [b.position for b in branches.get()]])
        self._asked[place] += 1
        asker = f"{place[:16]}/{self._asked[place]}"
        key = self._repeat_for(digest, asker)
        self._taken.add(key)
        async with cache.in_flight.setdefault(key, asyncio.Lock()):
            if entry := cache.get(key):
                paid = Usage()
                self._waits.append((branches.get(), entry.reply.seconds))
            else:
                reply = await model.complete(request)
                if not _is_worth_keeping(reply):
                    return reply
                entry, paid = cache.setdefault(key, _Entry(reply, self._origin, asker)), reply.usage
        if entry.asker != asker:
            cache.folder.setdefault(_claim(asker), key)
        self.origins.add(entry.origin)
        # Prices are not in the key, and a budget must count what the call would cost now.
        return replace(entry.reply, usage=cache.models[role].at_prices(entry.reply.usage), paid=paid)

    def _request_digest(self, role: Role, request: Request) -> str:
        """Digests a request, without what can differ between two by chance alone."""
        text = _json(
            [self._cache.identities[role], request.messages, request.options, self._draw, *request.pdfs]
        )
        text = _MEMORY_ADDRESS.sub(">", text)
        if self._alike:
            pattern = "|".join(map(re.escape, sorted(self._alike, key=len, reverse=True)))
            text = re.sub(pattern, lambda found: self._alike[found[0]], text)
        return _digest(text)

    def _repeat_for(self, digest: str, asker: str) -> str:
        """Returns the key of the repeat that this very asker got before, or else of the first that is free.

        Equal requests that run side by side may arrive in any order, and each must get its own reply again.
        """
        claimed = self._cache.folder.get(_claim(asker))
        if claimed and claimed not in self._taken:
            return str(claimed)
        repeats = (_digest([digest, repeat]) for repeat in itertools.count())
        free = (key for key in repeats if key not in self._taken)
        first = key = next(free)
        while (entry := self._cache.get(key)) and entry.asker != asker:
            key = next(free)
        return key if entry else first


def _claim(asker: str) -> str:
    """Returns the key under which an asker notes the reply that it took from another."""
    return _digest(["claim", asker])


def _is_worth_keeping(reply: Reply) -> bool:
    """Whether to store a reply. One that is blocked, empty or uncounted comes from a passing fault."""
    said = [
        choice.text.strip() or choice.tool_calls or choice.first_token_logprobs or choice.cut_off
        for choice in reply.choices
    ]
    return all(said) and reply.usage.input_tokens > 0 and reply.usage.output_tokens > 0


def _inside_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _longest_path(waits: Sequence[tuple[Sequence[Branch], float]]) -> float:
    """Returns the time that the waits took. Of branches that ran side by side, only the longest counts."""
    forks: defaultdict[object, dict[int, list[tuple[Sequence[Branch], float]]]] = defaultdict(dict)
    for path, seconds in waits:
        if path:
            forks[path[0].fork].setdefault(path[0].position, []).append((path[1:], seconds))
    own = sum(seconds for path, seconds in waits if not path)
    return own + sum(max(map(_longest_path, fork.values())) for fork in forks.values())


def _digest(value: object) -> str:
    return hashlib.sha256(_json(value).encode()).hexdigest()


def _json(value: object) -> str:
    def plain(part: Any) -> object:
        if is_dataclass(part):
            return {field.name: getattr(part, field.name) for field in fields(part)}
        return hashlib.sha256(part).hexdigest() if isinstance(part, bytes) else dict(part)

    return json.dumps(value, sort_keys=True, default=plain)

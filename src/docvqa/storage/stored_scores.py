"""What a scorer of the user's own made of each answer, kept in the run so that reading it runs no code."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from docvqa.core.questions import Item
from docvqa.scoring import Scorer
from docvqa.storage import upgrade
from docvqa.util.files import short_hash, write_atomic


class NoStoredScore(LookupError):
    """The scorer has not been run on this answer."""


class _Entry(BaseModel, defer_build=True):
    question_id: str
    gold: tuple[str, ...] | None
    answer: str
    score: float | None
    vote_key: str | None = None
    abstains: bool | None = None
    needs_judge: bool = False

    @property
    def key(self) -> "_Key":
        return self.question_id, self.gold, self.answer


_Key = tuple[str, tuple[str, ...] | None, str]


def _key(answer: str, item: Item) -> _Key:
    return item.id, item.gold.answers if item.gold else None, answer


class StoredScorer(Scorer):
    """Answers for the scorer `name` from what the runs in `paths` have stored."""

    name: str
    paths: tuple[Path, ...]

    def score(self, answer: str, item: Item) -> float:
        entry = self._entry(answer, item)
        if entry is None or entry.score is None:
            raise NoStoredScore
        return entry.score

    def vote_key(self, answer: str, item: Item) -> str:
        entry = self._entry(answer, item)
        return super().vote_key(answer, item) if entry is None or entry.vote_key is None else entry.vote_key

    def knows_vote(self, answer: str, item: Item) -> bool:
        entry = self._entry(answer, item)
        return entry is not None and entry.vote_key is not None

    def abstains(self, answer: str) -> bool:
        stored = self._abstentions.get(answer)
        return super().abstains(answer) if stored is None else stored

    def needs_judge(self, answer: str, item: Item) -> bool:
        entry = self._entry(answer, item)
        return entry is not None and entry.needs_judge

    def _entry(self, answer: str, item: Item) -> _Entry | None:
        return self._entries.get(_key(answer, item))

    def _folder(self, run_path: Path) -> Path:
        return run_path / "scores" / short_hash(self.name)

    @cached_property
    def _entries(self) -> dict[_Key, _Entry]:
        entries: dict[_Key, _Entry] = {}
        for path in self.paths:
            if not self._folder(path).exists():
                earlier = map(_Entry.model_validate, upgrade.scores(path, self.name))
                entries |= {entry.key: entry for entry in earlier}
            for file in self._folder(path).glob("*.json"):
                with suppress(ValidationError):
                    entry = _Entry.model_validate_json(file.read_bytes())
                    entries[entry.key] = entry
        return entries

    @cached_property
    def _abstentions(self) -> dict[str, bool | None]:
        return {entry.answer: entry.abstains for entry in self._entries.values()}


class StoringScorer(StoredScorer):
    """Runs the user's scorer, and stores what it says in the one run of `paths`."""

    rule: Scorer

    def abstains(self, answer: str) -> bool:
        return self.rule.abstains(answer)

    def _entry(self, answer: str, item: Item) -> _Entry:
        if (key := _key(answer, item)) not in self._fresh:
            self._fresh[key] = entry = self._computed(answer, item)
            file = self._folder(self.paths[0]) / f"{short_hash(key)}.json"
            text = entry.model_dump_json()
            if not file.exists() or file.read_bytes() != text.encode():
                write_atomic(file, text)
        return self._fresh[key]

    def _computed(self, answer: str, item: Item) -> _Entry:
        question_id, gold, _ = _key(answer, item)
        return _Entry(
            question_id=question_id,
            gold=gold,
            answer=answer,
            score=checked(self.rule.score(answer, item)) if item.gold else None,
            vote_key=self.rule.vote_key(answer, item),
            abstains=self.rule.abstains(answer),
            needs_judge=item.gold is not None and self.rule.needs_judge(answer, item),
        )

    @cached_property
    def _fresh(self) -> dict[_Key, _Entry]:
        return {}


def checked(score: float) -> float:
    if not 0 <= float(score) <= 1:
        raise ValueError(f"it gave {float(score)}, and a score runs from 0 to 1")
    return float(score)

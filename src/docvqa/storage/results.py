"""Episodes with their scores. These are derived from the answers and the judge's stored replies when read."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from docvqa.core.errors import SetupError
from docvqa.core.models import Usage
from docvqa.core.questions import Grading, Item, Reviewer
from docvqa.scoring import Scored, Scorer, is_shipped, scorer
from docvqa.storage.format import Outcome
from docvqa.storage.stored_scores import NoStoredScore, StoredScorer, checked
from docvqa.util.files import safe_name, write_atomic

T = TypeVar("T")
ReviewerRole = Literal["extractor", "judge"]


class Review(BaseModel, defer_build=True):
    """What was said of one answer.

    `verdict` is whether it is right, from a judge or a person, or its short form, from an extractor.
    `declined` is whether it says that the document does not tell, if the judge was asked that.
    """

    question_id: str
    answer: str
    reply: str
    verdict: bool | str
    declined: bool | None = None
    usage: Usage = Usage()


class Reviews:
    """Keyed by all that the reviewer is shown, so equal answers share one and a changed gold gets another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def file(self, item: Item, answer: str) -> Path:
        shown = [item.id, item.text, item.gold and item.gold.answers, answer]
        return self._folder / f"{hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:24]}.json"

    def get(self, item: Item, answer: str) -> Review | None:
        try:
            return Review.model_validate_json(self.file(item, answer).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, item: Item, review: Review) -> None:
        write_atomic(self.file(item, review.answer), review.model_dump_json())

    def usage(self) -> Usage:
        total = Usage()
        for path in self._folder.glob("*.json"):
            try:
                total += Review.model_validate_json(path.read_bytes()).usage
            except ValidationError:
                continue
        return total


@dataclass(frozen=True)
class Result:
    """`score` is None for a question with no gold answer, and 0 for an episode with no answer.

    `answer` is what was scored: the episode's own, or the extractor's short form of it. `verdict` is the
    judge's, if it was asked. While the result `awaits` a reviewer, its score is only the rule's. It awaits
    the scorer if that is the user's own and the run holds no score of it for this answer. `label` is a
    person's verdict. The score is `by_label` only where a judge is needed and the run has none.
    """

    item: Item
    outcome: Outcome
    answer: str | None
    score: float | None
    rule_score: float | None
    verdict: bool | None = None
    awaits: ReviewerRole | Literal["scorer"] | None = None
    label: bool | None = None
    by_label: bool = False
    declined: bool | None = None
    rule: Scorer = field(kw_only=True, compare=False, repr=False)

    @property
    def scored(self) -> Scored:
        return Scored(self.item, self.answer, self.score or 0.0, self.declined)


def scorer_for_reading(name: str, run_paths: Iterable[Path]) -> Scorer:
    """A shipped scorer, or what these runs have stored of a user's own. No code of theirs is run."""
    return scorer(name) if is_shipped(name) else StoredScorer(name=name, paths=tuple(run_paths))


class Grader:
    """Scores episodes: by the extractor first, then the rule, then the judge if the rule gave no pass."""

    def __init__(self, grading: Grading, run_path: Path, rule: Scorer | None = None) -> None:
        self._grading = grading
        self._rule = rule or scorer_for_reading(grading.scorer, [run_path])
        self._scores: dict[tuple[str, str], float | None] = {}
        reviewers: dict[ReviewerRole, Reviewer | None] = {
            "extractor": grading.extractor,
            "judge": grading.judge,
        }
        self.reviews = {
            role: Reviews(run_path / "reviews" / safe_name(who.id)) for role, who in reviewers.items() if who
        }
        self.labels = Reviews(run_path / "labels")
        self._has_labels = (run_path / "labels").is_dir()

    def result(self, item: Item, outcome: Outcome) -> Result:
        labelled = self.labels.get(item, outcome.answer or "") if self._has_labels and outcome.final else None
        label = labelled.verdict is True if labelled else None
        result = partial(Result, item, outcome, rule=self._rule, label=label)
        answer = outcome.answer if outcome.status in ("answered", "forced") else None
        if answer is not None and isinstance(self._rule, StoredScorer):
            # Readers will want the vote of the answer as it was given, with or without a gold.
            self._guarded(self._rule.vote_key, answer, item)
        if item.gold is None:
            return result(answer, None, None)
        if answer is None:
            return result(None, 0.0, 0.0)
        extraction = None
        needs_extraction = "extractor" in self.reviews and bool(answer.strip())
        if needs_extraction and (extraction := self.reviews["extractor"].get(item, answer)):
            answer = str(extraction.verdict)
        if (score := self._score(answer, item)) is None:
            return result(answer, 0.0, 0.0, awaits="scorer")
        if needs_extraction and extraction is None:
            return result(answer, score, score, awaits="extractor")
        if score >= 1 or not self._is_for_a_judge(answer, item):
            return result(answer, score, score)
        if label is not None and "judge" not in self.reviews:
            return result(answer, float(label), score, by_label=True)
        review = self.reviews["judge"].get(item, answer) if "judge" in self.reviews else None
        if review is None:
            return result(answer, score, score, awaits="judge")
        if review.verdict is True:
            return result(answer, 1.0, score, verdict=True, declined=review.declined)
        is_official = self._grading.scorer == self._grading.official_scorer
        return result(answer, score if is_official else 0.0, score, verdict=False, declined=review.declined)

    def _score(self, answer: str, item: Item) -> float | None:
        """Trials often agree, so each answer to a question is scored once."""
        if (key := (item.id, answer)) not in self._scores:
            self._scores[key] = self._guarded(lambda *case: checked(self._rule.score(*case)), answer, item)
        return self._scores[key]

    def _guarded(self, method: Callable[[str, Item], T], answer: str, item: Item) -> T | None:
        try:
            return method(answer, item)
        except NoStoredScore:
            return None
        except OSError:
            raise
        except Exception as error:
            name = self._grading.scorer.partition(" ")[0].rpartition(".")[2]
            raise SetupError(
                f"The scorer {name} failed on the answer {answer[:80]!r} to "
                f"{item.id}: {error!r}. Correct it and repeat the command: no answer is lost."
            ) from error

    def _is_for_a_judge(self, answer: str, item: Item) -> bool:
        if not answer.strip() or not ("judge" in self.reviews or self._rule.needs_judge(answer, item)):
            return False
        key = self._rule.vote_key(answer, item)
        wrong = item.gold.wrong if item.gold else ()
        return all(self._rule.vote_key(other, item) != key for other in wrong)

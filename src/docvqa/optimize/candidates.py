"""Scoring a candidate, which is a text for each section. An error says nothing of the text, and is no 0."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from docvqa.core.models import Usage, total_of
from docvqa.core.questions import Sample
from docvqa.optimize.folder import Journal, SearchFolder, SearchStopped
from docvqa.optimize.plan import CANDIDATES, ORIGINAL
from docvqa.optimize.sections import Section
from docvqa.prompts.tuned import question_digest, tuned_template
from docvqa.storage import Result, Run
from docvqa.storage.results import Grader
from docvqa.util.files import short_hash
from docvqa.util.strings import join_truncated, pluralise

log = logging.getLogger(__name__)

Candidate = Mapping[str, str]
_TRIES = 2


@dataclass
class Candidates:
    """Runs and scores a search's candidates, and counts what that has cost.

    The counts are of what has been asked for so far, stored or not, so a resumed search repeats them.
    `dropped` are the questions that the search goes on without. `paid` leaves out what the reply cache saved,
    and `full_price` does not.
    """

    folder: SearchFolder
    sections: Mapping[str, Section]
    journal: Journal
    parents: dict[str, str] = field(default_factory=dict)
    scores: dict[tuple[str, str], float] = field(default_factory=dict)
    results: dict[tuple[str, str], Result] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    paid: float = 0
    full_price: float = 0

    def __post_init__(self) -> None:
        plan = self.folder.plan
        self._samples = {sample.item.id: sample for sample in (*plan.train, *plan.validation)}
        self._digests = {question_digest(sample.item) for sample in self._samples.values()}

    def changed(self, candidate: Candidate) -> dict[str, str]:
        return {name: text for name, text in candidate.items() if text != self.sections[name].text}

    def name(self, candidate: Candidate) -> str:
        return short_hash(changed)[:8] if (changed := self.changed(candidate)) else ORIGINAL

    def templates(self, candidate: Candidate) -> dict[str, str]:
        return {
            name: tuned_template(text, self._digests | self.sections[name].tuned_on)
            for name, text in self.changed(candidate).items()
        }

    def run(self, candidate: Candidate) -> Run:
        return Run(self.folder.path / CANDIDATES / self.name(candidate))

    async def score(self, candidate: Candidate, samples: Sequence[Sample]) -> list[float]:
        """Returns the candidate's score on each sample, and runs the episodes that it lacks.

        After an error a question keeps the parent's score. Lacking that, it is 0 for every candidate.
        """
        name, ids = self.name(candidate), [sample.item.id for sample in samples]
        new = [
            key for key in dict.fromkeys(ids) if (name, key) not in self.scores and key not in self.dropped
        ]
        settled = await self._settle(candidate, new)
        for key in new:
            if result := settled.get(key):
                self.results[name, key], self.scores[name, key] = result, result.score or 0
                self._charge(self.run(candidate), result)
            elif (inherited := self.scores.get((self.parents.get(name, ""), key))) is not None:
                self.scores[name, key] = inherited
            else:
                self.scores[name, key] = 0
                self.dropped.add(key)
        return [0 if key in self.dropped else self.scores[name, key] for key in ids]

    async def _settle(self, candidate: Candidate, ids: Sequence[str]) -> dict[str, Result]:
        name = self.name(candidate)
        given_up = self.journal.given_up.get(name, [])
        ids = [key for key in ids if key not in given_up]
        # The first evaluation is never skipped, since it refuses a run whose settings have changed.
        settled = _settled(self.run(candidate)) if self.scores else {}
        for _ in range(_TRIES):
            if settled.keys() >= set(ids):
                break
            earlier = _settled(self.run(candidate))
            samples = [sample for key, sample in self._samples.items() if key in earlier or key in ids]
            await self.folder.evaluate(f"{CANDIDATES}/{name}", samples, self.templates(candidate), trials=1)
            settled = _settled(self.run(candidate))
        if failing := [key for key in ids if key not in settled]:
            self._give_up(candidate, failing, mostly=len(failing) > max(1, len(ids) / 2))
        return {key: settled[key] for key in ids if key in settled}

    def _give_up(self, candidate: Candidate, ids: Sequence[str], mostly: bool) -> None:
        """Records the questions that keep ending in errors, and stops the search if they are the most.

        A resumed search goes on past such a batch, but cannot rank a candidate without its validation.
        """
        errors = (r.outcome.error for r in self.run(candidate).results() if r.item.id in ids)
        cause = next(filter(None, errors), "The judge gave no verdict.")
        said = f"{pluralise(len(ids), 'question')} ended in an error twice ({join_truncated(ids)}): {cause}"
        in_validation = any(sample.item.id == ids[0] for sample in self.folder.plan.validation)
        if not (mostly and in_validation):
            self.journal.given_up.setdefault(self.name(candidate), []).extend(ids)
            self.folder.save(self.journal)
        if mostly:
            raise SearchStopped(said)
        log.warning("%s That counts neither for nor against any prompt.", said)

    def _charge(self, run: Run, result: Result) -> None:
        judging = _judging(run, result).cost or 0
        self.paid += (result.outcome.paid.cost or 0) + judging
        self.full_price += (result.outcome.total.cost or 0) + judging


def _settled(run: Run) -> dict[str, Result]:
    results = run.results() if run.exists else []
    return {result.item.id: result for result in results if result.outcome.final and not result.awaits}


def _judging(run: Run, result: Result) -> Usage:
    answers = {"extractor": result.outcome.answer, "judge": result.answer}
    reviews = Grader(run.manifest.grading, run.path).reviews
    found = (stored.get(result.item, answers[role] or "") for role, stored in reviews.items())
    return total_of(review.usage for review in found if review)

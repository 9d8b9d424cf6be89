"""The search itself, which is GEPA's. This is its adapter, and the rule for when it ends.

GEPA's checkpoints are not used: they are pickles, made only between rounds and without its random state.
A resumed search starts over with the same seed instead, and finds every episode and reflection stored.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from statistics import fmean
from typing import Any, TypeAlias, TypeVar

import gepa
from gepa.core.callbacks import CandidateRejectedEvent, ValsetEvaluatedEvent
from gepa.core.state import GEPAState

from docvqa.core.questions import Sample
from docvqa.optimize.candidates import Candidate, Candidates
from docvqa.optimize.folder import SearchStopped
from docvqa.optimize.plan import ORIGINAL
from docvqa.optimize.reflector import Reflector
from docvqa.storage import Result
from docvqa.util.files import short_hash

T = TypeVar("T")
Batch: TypeAlias = gepa.EvaluationBatch[Result | None, None]
Dataset = Mapping[str, Sequence[Mapping[str, Any]]]
_REFLECTION_TRIES = 2
_LEAST_IDLE_ROUNDS = 10
# Tuned prompts are usually longer, and so are dearer than the episodes so far.
_PRICE_MARGIN = 1.25


class _Abort(BaseException):
    """Carries an error through GEPA, which would log an `Exception` from a reflection and go on."""


class Search:
    """Runs GEPA over the candidates, and is its adapter, callback and logger.

    GEPA blocks, so it runs in a thread and hands each piece of work to the event loop.
    """

    def __init__(self, candidates: Candidates, reflector: Reflector) -> None:
        self.candidates, self.reflector = candidates, reflector
        self.plan, self._say = candidates.folder.plan, candidates.folder.hooks.say
        self._loop = asyncio.get_running_loop()
        self._working: Future[Any] | None = None
        self._round = self._last_busy_round = self._episodes = 0
        self._best = 0.0

    async def best(self) -> Candidate:
        """Runs the search, and returns the first candidate to reach the highest validation score."""
        try:
            best = await asyncio.to_thread(self._optimize)
        finally:
            if self._working:
                self._working.cancel()
        self.reflector.check_working(ended=True)
        return best

    def _optimize(self) -> Candidate:
        adapter: Any = self
        try:
            found: gepa.GEPAResult[None, int] = gepa.optimize(
                {name: section.text for name, section in self.candidates.sections.items()},
                self.plan.train,
                self.plan.validation,
                adapter,
                reflection_minibatch_size=self.plan.batch,
                stop_callbacks=self._should_stop,
                callbacks=[adapter],
                logger=adapter,
                use_wandb=False,
                use_mlflow=False,
                track_best_outputs=False,
                seed=self.plan.options.seed,
            )
        except _Abort as abort:
            raise abort.args[0] from None
        return dict(found.candidates[found.best_idx])

    def _wait_for(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            self._working = working = asyncio.run_coroutine_threadsafe(work(), self._loop)
            return working.result()
        except Exception as error:
            raise _Abort(error) from None

    def evaluate(self, batch: list[Sample], candidate: Candidate, capture_traces: bool = False) -> Batch:
        scores = self._wait_for(lambda: self.candidates.score(candidate, batch))
        name = self.candidates.name(candidate)
        results = [self.candidates.results.get((name, sample.item.id)) for sample in batch]
        return gepa.EvaluationBatch([None] * len(batch), scores, results)

    def make_reflective_dataset(self, candidate: Candidate, batch: Batch, sections: list[str]) -> Dataset:
        results = {result.item.id: result for result in batch.trajectories or () if result}
        return {name: [{"result": result} for result in results.values()] for name in sections}

    def propose_new_texts(self, candidate: Candidate, dataset: Dataset, sections: list[str]) -> Candidate:
        (template,) = sections
        results = [row["result"] for row in dataset[template]]
        if all(result.score >= 1 for result in results):
            return {}
        return self._wait_for(lambda: self._revise(candidate, template, results))

    async def _revise(self, candidate: Candidate, template: str, results: Sequence[Result]) -> Candidate:
        candidates, rejection = self.candidates, None
        parent, section = candidates.name(candidate), candidates.sections[template]
        shown = short_hash([parent, template, [result.item.id for result in results]])
        for attempt in range(1, _REFLECTION_TRIES + 1):
            candidates.folder.allowance()
            name, run = f"{self._round:03}-{attempt}-{shown}", candidates.run(candidate)
            reflection = await self.reflector.revise(
                name, section, candidate[template], run, results, rejection
            )
            if not (rejection := reflection.rejection):
                break
            self._say(f"Round {self._round}: a new {template} was rejected, because {rejection}.")
            self.reflector.check_working()
        else:
            return {}
        if reflection.text == candidate[template]:
            self._say(f"Round {self._round}: the reflecting model left {template} as it was.")
            return {}
        candidates.parents[candidates.name({**candidate, template: reflection.text})] = parent
        return {template: reflection.text}

    def log(self, message: str) -> None:
        """Drops GEPA's own log, which would go to standard output."""

    def on_candidate_rejected(self, event: CandidateRejectedEvent) -> None:
        scores = f"{event['new_score']:.3g} against {event['old_score']:.3g}"
        self._say(f"Round {self._round}: the revision did no better on its batch, with {scores}.")

    def on_valset_evaluated(self, event: ValsetEvaluatedEvent) -> None:
        name, candidates = self.candidates.name(event["candidate"]), self.candidates
        ids = [sample.item.id for sample in self.plan.validation if sample.item.id not in candidates.dropped]
        score = fmean([candidates.scores[name, key] for key in ids] or [0])
        self._best = max(self._best, score)
        who = (
            "The original scores" if name == ORIGINAL else f"Round {self._round}: {name} is kept, and scores"
        )
        self._say(f"{who} {score:.1%} on validation. The best is {self._best:.1%}.")

    def _should_stop(self, gepa_state: GEPAState[Any, Any]) -> bool:
        """Tells GEPA, before each round, whether to end the search."""
        if len(self.candidates.scores) > self._episodes:
            self._episodes, self._last_busy_round = len(self.candidates.scores), self._round
        if reason := self._reason_to_stop():
            self._say(f"The search ends, since {reason}.")
        self._round += 1
        return reason is not None

    def _reason_to_stop(self) -> str | None:
        plan, candidates = self.plan, self.candidates
        if self._best >= 1:
            return "no candidate can score higher"
        idle = self._round - self._last_busy_round
        if idle >= max(_LEAST_IDLE_ROUNDS, 2 * math.ceil(len(plan.train) / plan.batch)):
            return f"{idle} rounds in a row found nothing new to try"
        ahead = plan.round_episodes + plan.closing_episodes
        if plan.options.max_episodes and self._episodes + ahead > plan.options.max_episodes:
            return "another round and the held-out comparison might pass --max-episodes"
        reflecting = self.reflector.usage.cost or 0
        price = (candidates.full_price + reflecting) / max(1, len(candidates.results))
        needed = candidates.paid + reflecting + _PRICE_MARGIN * price * ahead
        if (ceiling := plan.job.config.max_cost) is None or needed <= ceiling:
            return None
        if not self._round:
            raise SearchStopped(
                f"An episode costs about ${price:.2g}, so one round and the held-out comparison need a "
                f"max_cost of {math.ceil(needed * 100) / 100:g}. Raise it, or use fewer questions."
            )
        return "another round and the held-out comparison might pass max_cost"

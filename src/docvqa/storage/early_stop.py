"""Each question's winning trial, and the trials that are skipped once its vote is settled."""

from collections.abc import Iterable, Sequence

from docvqa.scoring.voting import Tally, settled, tally
from docvqa.storage.format import EpisodeKey, Manifest
from docvqa.storage.results import Result
from docvqa.util.groups import group_by


def by_question(results: Iterable[Result]) -> dict[str, list[Result]]:
    return group_by(results, lambda result: result.item.id)


def ranked(trials: Sequence[Result]) -> list[Tally]:
    answers = [t.outcome.answer for t in trials if t.outcome.answer is not None and t.answer is not None]
    return tally(answers, trials[0].item, trials[0].rule)


def winner(trials: Sequence[Result]) -> Result:
    """A trial that gave the winning answer, or the first trial if none answered."""
    tallies = ranked(trials)
    return next(
        t for t in trials if not tallies or (t.outcome.answer == tallies[0].answer and t.answer is not None)
    )


def is_settled(trials: Sequence[Result], manifest: Manifest) -> bool:
    if manifest.early_stop is None or not trials:
        return False
    left = manifest.trials - sum(trial.outcome.final for trial in trials)
    return settled(ranked(trials), left, manifest.early_stop)


def skipped(results: Iterable[Result], manifest: Manifest) -> set[EpisodeKey]:
    """The episodes that are no longer wanted, because their question's vote is settled."""
    keys: set[EpisodeKey] = set()
    for question_id, trials in by_question(results if manifest.early_stop else ()).items():
        if is_settled(trials, manifest):
            done = {trial.outcome.trial for trial in trials if trial.outcome.final}
            keys |= {(question_id, n) for n in range(1, manifest.trials + 1) if n not in done}
    return keys


def counted(results: Sequence[Result], manifest: Manifest) -> Sequence[Result]:
    """Stopping early leaves more trials of the hard questions, so only each vote's winner counts then."""
    return [winner(trials) for trials in by_question(results).values()] if manifest.early_stop else results

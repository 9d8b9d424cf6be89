"""The size of a job and, from the pilot runs that have its settings, what it will use."""

from collections.abc import Callable, Iterator, Sequence

from pydantic import BaseModel

from docvqa.config.schema import RunConfig
from docvqa.core.fingerprint import describe, fingerprint
from docvqa.core.questions import Item
from docvqa.reports.forecast import FEWEST_CLUSTERS, Range, extrapolate
from docvqa.runner.changes import in_words
from docvqa.storage import Outcome, Result, Run
from docvqa.storage.early_stop import by_question, skipped
from docvqa.storage.experiment import TO_FORECAST, Experiment
from docvqa.storage.find import find_runs

_WIDE = 10


class Forecast(BaseModel):
    """`amounts` holds the calls, tokens, dollars and hours, as far as the pilot tells them."""

    name: str
    episodes: int
    pilot_episodes: int = 0
    amounts: dict[str, Range] = {}
    notes: list[str] = []


def forecast(config: RunConfig, wanted: Sequence[Item]) -> Forecast:
    name = config.run_id + (f" {config.shard.slug}" if config.shard.total > 1 else "")
    job = Forecast(name=name, episodes=len(wanted) * config.trials)
    if config.pilot is None or not wanted:
        return job
    beside = config.output_dir / config.pilot
    found = find_runs([str(beside) if beside.is_dir() else config.pilot])
    differences = {run: _differences(run, config) for run in found}
    pilots = {run: _final(run) for run, differing in differences.items() if not differing}
    if not pilots:
        nearest = min(differences, key=lambda run: len(differences[run]))
        job.notes.append(f"no pilot has its settings: in {nearest.path}, {differences[nearest][0]}")
        return job
    job.notes += (f"its pilot {run.path} is unfinished" for run in pilots if _unfinished(run, pilots[run]))
    if results := [result for own in pilots.values() for result in own]:
        stopping = [(run.manifest.early_stop, run.manifest.trials) for run in pilots]
        stops_alike = bool(config.early_stop) and stopping == [(config.early_stop, config.trials)]
        job.pilot_episodes = len(results)
        job.amounts = _amounts(config, wanted, results, stops_alike)
        job.notes += _caveats(config, job, stops_alike)
    return job


def _differences(run: Run, config: RunConfig) -> list[str]:
    """Another split of the same benchmark will do, since a test split is often piloted on another."""
    described = describe(config.setup)
    job = Experiment(described, fingerprint(described), config.setup)
    mismatches = Experiment.of_manifest(run.manifest).mismatches(job, TO_FORECAST)
    return [in_words(mismatch) for mismatch in mismatches if mismatch.key != "data.split"]


def _final(run: Run) -> list[Result]:
    return [result for result in run.results() if result.outcome.final]


def _unfinished(run: Run, final: Sequence[Result]) -> bool:
    manifest = run.manifest
    return len(final) + len(skipped(final, manifest)) < len(manifest.wanted) * manifest.trials


def _amounts(
    config: RunConfig, wanted: Sequence[Item], results: Sequence[Result], stops_alike: bool
) -> dict[str, Range]:
    """With `stops_alike`, the pilot's trials of a question are as many as the job's will be."""

    def total(amount: Callable[[Outcome], float]) -> Range:
        pilot = [
            (
                own[0].item,
                sum(amount(r.outcome) for r in own) * (1 if stops_alike else config.trials / len(own)),
            )
            for own in by_question(results).values()
        ]
        return extrapolate(pilot, wanted)

    def costs(outcome: Outcome) -> list[float | None]:
        return [config.used_models[role].at_prices(used).cost for role, used in outcome.usage.items()]

    amounts = {"calls": total(lambda o: o.total.calls), "tokens": total(lambda o: o.total.tokens)}
    if not any(None in costs(result.outcome) for result in results):
        amounts["dollars"] = total(lambda outcome: sum(filter(None, costs(outcome))))
    at_once = min(config.max_concurrency, len(wanted) * (1 if config.early_stop else config.trials))
    hours = total(lambda outcome: outcome.uncached_seconds).times(1 / 3600 / at_once)
    # The last episode may begin when all the others have ended.
    longest = max(result.outcome.uncached_seconds for result in results) / 3600
    return amounts | {"hours": hours._replace(high=hours.high and hours.high + longest)}


def _caveats(config: RunConfig, job: Forecast, stops_alike: bool) -> Iterator[str]:
    _, low, high = job.amounts["tokens"]
    if low is None or high is None:
        yield f"a range needs a pilot on at least {FEWEST_CLUSTERS} documents"
    elif high > _WIDE * low:
        yield "a pilot on more documents would narrow its range"
    if "dollars" not in job.amounts:
        yield "for dollars, set each model's input_price and output_price"
    if config.early_stop and not stops_alike:
        yield "every trial is counted, since its pilot did not stop early in the same way"
    if config.reviewers:
        yield f"the {' and the '.join(config.reviewers)} will add to this"

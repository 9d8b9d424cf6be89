"""A search's folder. Every candidate is an ordinary run in it, so episodes are saved and resumed as usual."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from docvqa.config.schema import Job
from docvqa.core.errors import DocvqaError, SetupError
from docvqa.core.fingerprint import describe
from docvqa.core.models import Usage
from docvqa.core.questions import Sample
from docvqa.optimize.plan import CANDIDATES, Plan
from docvqa.optimize.sections import Section
from docvqa.reports.overwriting import check_not_stored
from docvqa.runner.evaluation import RunReport, evaluate_on
from docvqa.runner.runtime import Runtime
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Run
from docvqa.storage.cost import Account, spending_in
from docvqa.storage.find import runs_under
from docvqa.util.files import PARTIAL_SUFFIX, short_hash, write_atomic

JOURNAL = "search.json"
REFLECTIONS = "reflections"
_SPENDING = "spending"


class SearchHooks(RunHooks):
    """Receives a search's progress, as well as that of each of its evaluations."""

    def say(self, line: str) -> None: ...

    def spent(self, episodes: int, cost: float | None) -> None: ...


class SearchStopped(DocvqaError):
    """The search is unfinished, and the same command resumes it."""

    def __init__(self, message: str, by_signal: bool = False) -> None:
        super().__init__(message)
        self.by_signal = by_signal


class Journal(BaseModel):
    """What a search stores in order to resume.

    `settings` steer the search. `given_up` are the questions on which a candidate had only errors.
    """

    settings: dict[str, str]
    given_up: dict[str, list[str]] = {}


@dataclass
class SearchFolder:
    """The runs, journal and spending of one search. Only the holder of the folder's lock may use it."""

    plan: Plan
    runtime: Runtime
    hooks: SearchHooks

    def __post_init__(self) -> None:
        self.path = self.plan.job.config.run_path
        runs = [*runs_under(self.path), *runs_under(self.path / CANDIDATES)]
        self._spent = {run.path: _spent_by(run) for run in runs}

    @property
    def episodes(self) -> int:
        return sum(episodes for episodes, _ in self._spent.values())

    @property
    def cost(self) -> float:
        return _charged_to(self.path / _SPENDING) + sum(cost for _, cost in self._spent.values())

    def open_account(self, stored: Callable[[], Usage]) -> Account:
        """Opens the reflector's account. `stored` gives what its stored replies cost."""
        return Account.open(self.path / _SPENDING, self.plan.job.config.max_cost, stored)

    def open_journal(self, sections: Sequence[Section], any_reflector: bool) -> Journal:
        """Starts or reads the journal, and refuses settings other than those that the search began with.

        Until a reflection has been made, other settings lose nothing and are accepted. With `any_reflector`,
        so is another reflector, in place of one that did not work.
        """
        plan, path = self.plan, self.path / JOURNAL
        sets = [[s.item.id for s in samples] for samples in (plan.train, plan.validation, plan.held_out)]
        steering = {
            "--section": [section.template for section in sections],
            "--reflector": describe(plan.reflector),
            "--batch": plan.batch,
            "--seed": plan.options.seed,
            "--validation or choice of questions": sets,
        }
        journal = Journal(settings={key: short_hash(value) for key, value in steering.items()})
        if any((self.path / REFLECTIONS).glob("*.json")):
            now, journal = journal.settings, _read_journal(path)
            if any_reflector:
                journal.settings["--reflector"] = now["--reflector"]
            if changed := [key for key in now if now[key] != journal.settings.get(key)]:
                raise SetupError(
                    f"{self.path} was started with another {changed[0]}. Go back to it, or use a new run_id."
                )
        self.save(journal)
        return journal

    def save(self, journal: Journal) -> None:
        write_atomic(self.path / JOURNAL, journal.model_dump_json(indent=2), durable=True)

    def allowance(self) -> float | None:
        """Returns the dollars that are left, and raises `SearchStopped` if there are none."""
        ceiling = self.plan.job.config.max_cost
        if ceiling is not None and self.cost >= ceiling:
            raise SearchStopped(
                f"The search has cost ${self.cost:.4g} and max_cost is {ceiling:g}. Raise it."
            )
        return None if ceiling is None else ceiling - self.cost

    async def evaluate(
        self, name: str, samples: Sequence[Sample], prompts: Mapping[str, str] | None = None, **settings: Any
    ) -> RunReport:
        """Runs what the run `name` lacks of `samples`. `prompts` and `settings` are in place of the job's."""
        base, run = self.plan.job, Run(self.path / name)
        left = self.allowance()
        settings["run_id"] = f"{base.config.run_id}/{name}"
        settings["max_cost"] = None if left is None else left + _cost_of(run)
        data = {**base.composed["data"], "ids": [sample.item.id for sample in samples], "indices": None}
        written = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
        job = Job(
            base.config.model_copy(update=settings), {**base.composed, **written, "data": data}, base.labels
        )
        selection = replace(self.plan.listing, samples=list(samples))
        report = await evaluate_on(self.runtime, job, selection, self.hooks, prompts)
        self._spent[run.path] = _spent_by(Run(run.path))
        self.hooks.spent(self.episodes, self.cost)
        if report.stop and report.stop.cause == "setup":
            raise SetupError(report.stop.message)
        if report.stop:
            self.allowance()
            raise SearchStopped(report.stop.message, report.stop.cause == "signal")
        if report.summary.unjudged and not job.config.reviewers:
            raise SetupError(
                "Some gold answers are whole sentences, which only a judge can rule on. Add judge=NAME and "
                f"run_id={base.config.run_id}: no episode is lost."
            )
        return report


def check_folder(path: Path) -> None:
    """Refuses a folder that is neither new nor a search's. One that stopped at once has only its lock."""
    check_not_stored(path)
    if (path / JOURNAL).exists():
        _read_journal(path / JOURNAL)
    elif path.is_file() or any(
        entry.name != "locks" and entry.suffix != PARTIAL_SUFFIX for entry in path.glob("*")
    ):
        raise SetupError(f"{path} holds other files, and no search. Use a new run_id.")


def _read_journal(path: Path) -> Journal:
    try:
        return Journal.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise SetupError(f"{path} is missing or damaged. Restore it, or use a new run_id.") from None


def _spent_by(run: Run) -> tuple[int, float]:
    return len(run.episodes.outcomes()), _cost_of(run)


def _cost_of(run: Run) -> float:
    return _charged_to(run.spending) if run.spending.exists() else run.spent().cost or 0


def _charged_to(account: Path) -> float:
    """Returns an account's dollars, with the likely cost of the calls that never returned."""
    return sum((one.paid.cost or 0) + one.unanswered for one in spending_in(account).values())

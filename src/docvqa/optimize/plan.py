"""What a prompt search is asked to do: its job, its budget and its three sets of questions."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from docvqa.benchmarks import Selection
from docvqa.benchmarks.filters import lot_of
from docvqa.config.begun import as_begun
from docvqa.config.schema import Job, RunConfig
from docvqa.core.errors import SetupError
from docvqa.core.models import RETRIEVER
from docvqa.core.questions import Sample
from docvqa.models import ModelConfig
from docvqa.reports.trials import cluster_of
from docvqa.storage import Run
from docvqa.storage.locks import Shard
from docvqa.util.strings import pluralise

REFLECTOR = "reflector"
# Hidden, so that a report on the folder has the held-out runs alone.
CANDIDATES = ".candidates"
ORIGINAL = "original"


@dataclass(frozen=True)
class SearchOptions:
    """The options of `docvqa optimize`.

    `reflector` is a model's name in the config. The models in `cache_as_given` keep their own `cache`.
    """

    sections: Sequence[str]
    reflector: str
    max_episodes: int | None
    batch: int
    validation: int
    seed: int
    cache_as_given: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Plan:
    """A search's job and its three sets of questions, no two of which share a document.

    The reflecting model reads episodes of `train`, and `validation` ranks its candidates. `listing` describes
    the whole split.
    """

    job: Job
    options: SearchOptions
    reflector: ModelConfig
    listing: Selection
    train: list[Sample]
    validation: list[Sample]
    held_out: list[Sample]

    @classmethod
    def of(cls, job: Job, options: SearchOptions) -> "Plan":
        config = job.config
        _check_settings(config, options)
        reflector = {"lm": config.lm, "vlm": config.vlm, **config.models}[options.reflector]
        job = as_begun(_for_search(job, options), Run(config.run_path / CANDIDATES / ORIGINAL))
        dev, held_out = (_part(job.config, part) for part in ("dev", "held_out"))
        train, validation = _divided(dev.samples, options)
        plan = cls(job, options, reflector, dev, train, validation, held_out.samples)
        least = len(validation) + plan.round_episodes + plan.closing_episodes
        if options.max_episodes is not None and options.max_episodes < least:
            raise SetupError(
                f"--max-episodes must be at least {least}: {len(validation)} to score the original prompts, "
                f"{plan.round_episodes} for one round and {plan.closing_episodes} for the held-out "
                "comparison. Raise it, or lower --validation, data.held_out_share or trials."
            )
        return plan

    @property
    def batch(self) -> int:
        return min(self.options.batch, len(self.train))

    @property
    def round_episodes(self) -> int:
        """The most that a round takes: a batch for a candidate and for its revision, which is then ranked."""
        return 2 * self.batch + len(self.validation)

    @property
    def closing_episodes(self) -> int:
        return 2 * len(self.held_out) * self.job.config.trials


def _check_settings(config: RunConfig, options: SearchOptions) -> None:
    if options.max_episodes is None and config.max_cost is None:
        raise SetupError("A search needs a budget: add --max-episodes N, max_cost=USD or both.")
    unfit = {
        "data.part": config.data.part,
        "shard": config.shard != Shard(),
        "redo": config.redo,
        "early_stop": config.early_stop,
        "pilot": config.pilot,
    }
    if given := [key for key, value in unfit.items() if value]:
        raise SetupError(f"A search chooses its own episodes, so leave out {given[0]}.")


def _part(config: RunConfig, part: str) -> Selection:
    data = config.data.model_copy(update={"part": part})
    selection = config.model_copy(update={"data": data}).load_data()
    scored = [sample for sample in selection.samples if sample.item.gold]
    if (count := len({cluster_of(sample.item) for sample in scored})) < 2:
        raise SetupError(
            f"The {part} part has gold answers on {pluralise(count, 'document')}, and a search needs 2 "
            "or more in each part. Use more documents, or change data.held_out_share or data.part_seed."
        )
    return replace(selection, samples=scored)


def _divided(dev: Sequence[Sample], options: SearchOptions) -> tuple[list[Sample], list[Sample]]:
    """Divides the questions into training and validation, by whole documents.

    Validation takes documents until it has half the questions, or as many as were asked for.
    """
    documents: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in sorted(dev, key=lambda sample: lot_of(sample.item, f"validation/{options.seed}")):
        documents[cluster_of(sample.item)].append(sample)
    left, validation = list(documents.values()), list[Sample]()
    while len(left) > 1 and len(validation) < min(options.validation, len(dev) // 2):
        validation += left.pop()
    return [sample for document in left for sample in document], validation[: options.validation]


def _for_search(job: Job, options: SearchOptions) -> Job:
    """Returns the job with the reply cache on and without the reflector, which no episode uses."""
    composed: dict[str, Any] = deepcopy(dict(job.composed))
    for role in job.config.used_models.keys() - options.cache_as_given - {RETRIEVER}:
        model = composed["models"].get(role) or composed[role]
        model["cache"] = True
    if REFLECTOR not in job.config.used_models:
        composed["models"].pop(REFLECTOR, None)
    return Job.of(composed, job.labels)

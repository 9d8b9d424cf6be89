"""The checked form of `configs/config.yaml`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from docvqa.benchmarks import Benchmark, Selection
from docvqa.config.instantiate import build, construct
from docvqa.core.budget import Budget
from docvqa.core.errors import SetupError
from docvqa.core.models import RETRIEVER, Role
from docvqa.core.protocol import Protocol
from docvqa.core.settings import Added, Settings, parts_of
from docvqa.core.solver import Feature, Solver, Use, roles_in
from docvqa.models import ModelConfig
from docvqa.pages import PagesConfig
from docvqa.retrieval import Bm25, Retriever, Served
from docvqa.sandbox import SandboxConfig
from docvqa.scoring.voting import EarlyStop
from docvqa.solvers.diagnostics import Diagnostic, solver_under
from docvqa.storage.locks import Shard
from docvqa.storage.results import ReviewerRole
from docvqa.text import TextEngine
from docvqa.tools.crop_policies import CropPolicy
from docvqa.tools.crop_probes import Probe
from docvqa.util.secrets import Redactor

Folder = Annotated[Path, AfterValidator(Path.expanduser)]

# A report names a row by these and by its models, side by side.
_REPORTED_SETTINGS = (
    "scorer",
    "metric",
    "answer_rules",
    "prompts",
    "run",
    "experiment",
    "launcher",
    "vision",
)


class Setup(Settings):
    """What decides a run's results, and so its fingerprint. A part that the solver does not use is None."""

    solver: Solver
    lm: ModelConfig | None = None
    vlm: ModelConfig | None = None
    models: Added[dict[Role, ModelConfig]] = {}
    budget: Budget = Budget()
    pages: PagesConfig = PagesConfig()
    ocr: TextEngine | None = None
    retriever: Added[Retriever | None] = None
    data: Benchmark
    answer_rules: str
    diagnostic: Diagnostic = "none"


class RuntimeConfig(Settings):
    """What it takes to run an episode: the models, the solver and their limits."""

    lm: ModelConfig
    vlm: ModelConfig
    models: dict[Role, ModelConfig] = {}
    solver: Solver
    ocr: TextEngine
    retriever: Retriever = Bm25()
    diagnostic: Diagnostic = "none"
    # Solver configs refer to these two, so that one override reaches them wherever they are nested.
    policy: CropPolicy | None = None
    probe: Probe | None = None
    budget: Budget = Budget()
    overflow_is_wrong: bool = False
    sandbox: SandboxConfig = SandboxConfig()
    pages: PagesConfig = PagesConfig()
    cache_dir: Folder = Path("data")
    reply_cache_mb: int = Field(4096, ge=16)
    prompt_dir: Folder | None = None

    @field_validator("models")
    @classmethod
    def _have_free_names(cls, models: dict[Role, ModelConfig]) -> dict[Role, ModelConfig]:
        for name in models:
            if not name.isidentifier() or name in (*cls.model_fields, *Feature, *_REPORTED_SETTINGS):
                raise ValueError(
                    f"{name!r} cannot name a model: choose a plain word that is no other setting"
                )
        return models

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.policy and not (Feature.CROPS in self.solver.uses and self.policy in parts_of(self.solver)):
            raise ValueError(
                "a policy refines the crops of `crop` or `batch_look`, and this solver makes none"
            )
        for role in roles_in(self.solver.uses):
            if role not in self._all_models:
                raise ValueError(
                    f"the solver uses a model {role!r}, and there are only {', '.join(self._all_models)}. "
                    f"Add it with +vlm@models.{role}=CONFIG or +lm@models.{role}=CONFIG"
                )
        for role in roles_in(self.uses, "logprobs"):
            if not (model := self._all_models[role]).supports_logprobs:
                raise ValueError(f"{model.model} gives no log-probabilities: use probe=votes")
        return self

    @cached_property
    def acting_solver(self) -> Solver:
        return solver_under(self.diagnostic, self.solver)

    @property
    def uses(self) -> frozenset[Use]:
        return self.acting_solver.uses

    @property
    def _all_models(self) -> dict[Role, ModelConfig]:
        return {"lm": self.lm, "vlm": self.vlm, **self.models}

    @property
    def used_models(self) -> dict[Role, ModelConfig]:
        models = {role: self._all_models[role] for role in roles_in(self.uses)}
        retriever = self.used_retriever
        return models | {RETRIEVER: retriever} if isinstance(retriever, Served) else models

    @property
    def used_retriever(self) -> Retriever | None:
        """The retriever, unless it is BM25 or the solver searches for no pages."""
        is_used = Feature.PAGE_SEARCH in self.uses and type(self.retriever) is not Bm25
        return self.retriever if is_used else None

    @property
    def text_folder(self) -> Path:
        return self.cache_dir / "ask" / "all"

    @property
    def private_paths(self) -> list[Path]:
        """Where keys, gold answers and runs are kept, which no outside program may read."""
        return [Path(".env"), Path.home(), self.cache_dir]

    def load_data(self) -> Selection:
        raise SetupError("This config names no dataset. `docvqa.load_config(data=NAME)` gives one that does.")


class RunConfig(RuntimeConfig):
    """What a run adds to a runtime: its questions, how they are scored and scheduled, and its folder."""

    data: Benchmark
    protocol: Protocol | None = None
    judge: ModelConfig | None = None
    extractor: ModelConfig | None = None
    run_id: str = Field(coerce_numbers_to_str=True)
    output_dir: Folder = Path("output/runs")
    dry_run: bool = False
    pilot: str | None = Field(None, coerce_numbers_to_str=True)
    report_html: bool = True
    trials: PositiveInt = Field(1, le=10_000)
    early_stop: EarlyStop | None = None
    max_concurrency: PositiveInt = 16
    max_cost: PositiveFloat | None = None
    shard: Shard = Shard()
    redo: tuple[str, ...] = ()
    allow_code_change: bool = False
    trace_text: tuple[Literal["otlp", "langfuse"], ...] = ()

    @field_validator("run_id")
    @classmethod
    def _stays_inside(cls, run_id: str) -> str:
        path = PurePosixPath(run_id)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError("a run_id is a name under output_dir; set output_dir to put runs elsewhere")
        return str(path)

    @field_validator("shard", mode="before")
    @classmethod
    def _read_shard(cls, shard: object) -> Shard:
        if read := Shard() if shard is None else Shard.parse(str(shard)):
            return read
        raise ValueError("write I/N, with I from 0 to N-1 and N at most 10,000, such as 0/4")

    @field_validator("redo", "trace_text", mode="before")
    @classmethod
    def _read_names(cls, given: object) -> list[str]:
        return [
            str(one) for one in (given if isinstance(given, list | tuple) else [given]) if one is not None
        ]

    @model_validator(mode="after")
    def _run_fits(self) -> Self:
        for role, model in self.reviewers.items():
            if model.cache:
                raise ValueError(f"what a {role} says is kept with its run: leave out {role}.cache=true")
        if self.pilot and not self.dry_run:
            raise ValueError("a pilot is for a forecast: add dry_run=true, or leave out pilot to run")
        if protocol := self.protocol:
            if protocol.benchmarks and self.data.name not in protocol.benchmarks:
                raise ValueError(
                    f"protocol={protocol.name} is for data={' or data='.join(protocol.benchmarks)}"
                )
            for role in set(protocol.reviewers).difference(self.reviewers):
                raise ValueError(
                    f"protocol={protocol.name} needs a model: add {role}=NAME, with any lm config"
                )
        if self.data.scorer == "judge" and self.judge is None:
            raise ValueError("data.scorer=judge needs a model: add judge=NAME, with any lm config")
        return self

    @property
    def run_path(self) -> Path:
        return self.output_dir / self.run_id

    @property
    def private_paths(self) -> list[Path]:
        of_data = [path.expanduser() for _, path in self.data if isinstance(path, Path)]
        return [*super().private_paths, self.output_dir, *of_data]

    def load_data(self, with_documents: bool = True) -> Selection:
        """Lists the questions to ask. An oracle has nothing to hand over for one without evidence."""
        selection = self.data.load(self.cache_dir, self.output_dir, with_documents)
        if self.diagnostic != "oracle":
            return selection
        with_evidence = [sample for sample in selection.samples if sample.item.evidence]
        if not with_evidence:
            raise SetupError(
                "diagnostic=oracle hands over the gold evidence, and these questions have none. "
                "Supply it with data.evidence_file=FILE."
            )
        others = sorted(sample.item.id for sample in selection.samples if not sample.item.evidence)
        return replace(selection, samples=with_evidence, without_evidence=tuple(others))

    @property
    def reviewers(self) -> dict[ReviewerRole, ModelConfig]:
        both: dict[ReviewerRole, ModelConfig | None] = {"extractor": self.extractor, "judge": self.judge}
        return {role: model for role, model in both.items() if model}

    @property
    def setup(self) -> Setup:
        used = self.used_models
        used.pop(RETRIEVER, None)
        return Setup(
            solver=self.solver,
            lm=used.pop("lm", None),
            vlm=used.pop("vlm", None),
            models=used,
            budget=self.budget,
            pages=self.pages,
            ocr=self.ocr if Feature.TEXT in self.uses else None,
            retriever=self.used_retriever,
            data=self.data,
            diagnostic=self.diagnostic,
            answer_rules=self.data.rules.template,
        )


@dataclass(frozen=True)
class Job:
    """A config as checked and as composed, and the names of the configs that were chosen for it."""

    config: RunConfig
    composed: Mapping[str, Any]
    labels: Mapping[str, str]

    @classmethod
    def of(cls, composed: Mapping[str, Any], labels: Mapping[str, str]) -> "Job":
        config = construct(RunConfig, build(composed))
        unused = config.models.keys() - config.used_models
        if not any(isinstance(part, Probe) for part in parts_of(config.solver)):
            unused.add("probe")
        if not config.used_retriever:
            unused.add("retriever")
        return cls(config, composed, {group: name for group, name in labels.items() if group not in unused})

    def redactor(self, more: Iterable[str] = ()) -> Redactor:
        return Redactor(dict(self.composed), more)

"""The templates to be tuned, each with the one text that it renders as for every question."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docvqa.config.schema import RunConfig
from docvqa.core.errors import EpisodeError, SetupError
from docvqa.core.questions import Sample
from docvqa.core.settings import Settings, parts_of
from docvqa.core.solver import Solver
from docvqa.prompts import Prompts
from docvqa.prompts.tuned import tuned_on
from docvqa.runner.first_request import first_request
from docvqa.solvers.prompt import prompt_uses
from docvqa.tools.look import LookTool

# The template variables that follow from the config alone.
_FIXED = {"tools", "uses", "reasoning", "max_output", "name", "tool", "boxes", "instructions"}
Variables = Mapping[str, Any]


@dataclass(frozen=True)
class Section:
    """A template to be tuned, and its text. `tuned_on` are the questions of a search that made it."""

    template: str
    text: str
    for_vision: bool
    tuned_on: frozenset[str]


async def find_sections(config: RunConfig, wanted: Sequence[str], samples: Sequence[Sample]) -> list[Section]:
    """Finds the sections to tune, each by a key of the solver's `sections` or a template's name.

    No model is called.
    """
    rendered = await _first_renders(config, samples)
    parts = list(parts_of(config.acting_solver))
    keys = {key: name for part in parts[::-1] for key, name in getattr(part, "sections", {}).items() if name}
    owners: defaultdict[str, list[Settings]] = defaultdict(list)
    for part in parts:
        for name in _templates_of(part):
            owners[name].append(part)
    known = [name for name in (*rendered.used, *owners) if name != getattr(parts[0], "examples", None)]
    questions = [sample.question() for sample in samples]

    def section(template: str) -> Section | None:
        solvers = [part for part in owners[template] if isinstance(part, Solver)]
        settings = [{k: v for k, v in given.items() if k in _FIXED} for given in rendered.given[template]]
        cases = [{**fixed, "question": question} for fixed in settings[:1] for question in questions]
        if len(solvers) > 1 or not settings:
            cases += map(_variables_of, solvers)
        prompts = Prompts(config.prompt_dir)
        try:
            (text,) = {prompts.render(template, **case) for case in cases or [{}]}
        except (SetupError, ValueError):
            return None
        earlier = frozenset(one for kept in prompts.used.values() for one in tuned_on(kept.text))
        return Section(template, text, any(isinstance(p, LookTool) for p in owners[template]), earlier)

    found = []
    for template in dict.fromkeys(keys.get(name, name) for name in wanted):
        if template in known and (one := section(template)):
            found.append(one)
            continue
        problem = (
            f"'{template}' varies with the question, the document, the turn or the agent that reads it, "
            "so no one text can replace it"
            if template in known
            else f"This solver uses no section or template '{template}'"
        )
        short = {name: key for key, name in keys.items()}
        tunable = ", ".join(short.get(name, name) for name in dict.fromkeys(known) if section(name))
        raise SetupError(f"{problem}. These can be tuned: {tunable or 'none'}.")
    return found


def _templates_of(part: Settings) -> Iterator[str]:
    yield from filter(None, getattr(part, "sections", {}).values())
    if isinstance(part, LookTool) and part.instructions:
        yield part.instructions


def _variables_of(solver: Solver) -> dict[str, Any]:
    """Returns the template variables of a solver that are known without running it."""
    own = {name: value for name, value in solver if name in ("reasoning", "max_output")}
    return {"uses": prompt_uses(solver.uses), **own}


class _Recording(Prompts):
    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)
        self.given: defaultdict[str, list[Variables]] = defaultdict(list)

    def render(self, template: str, /, **variables: object) -> str:
        self.given[template].append(variables)
        return super().render(template, **variables)


async def _first_renders(config: RunConfig, samples: Sequence[Sample]) -> _Recording:
    """Records what an episode renders before its first request, on the first document that can be read."""
    recording, cause = _Recording(config.prompt_dir), "the solver renders no template."
    for sample in samples:
        try:
            await first_request(config, sample, recording)
        except EpisodeError as error:
            cause = str(error)
        if recording.given:
            return recording
    raise SetupError(f"No episode got as far as its prompt: {cause}")

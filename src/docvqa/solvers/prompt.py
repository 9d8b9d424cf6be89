"""What an agent is told before its first turn."""

from collections.abc import Sequence
from itertools import groupby

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from docvqa.core.episode import Episode
from docvqa.core.errors import SetupError
from docvqa.core.events import Event, Observation, Prompt, Step
from docvqa.core.messages import Message, assistant, user
from docvqa.core.solver import Use, roles_in
from docvqa.core.views import Picture
from docvqa.solvers.history import History

_MOST_SIZE_GROUPS = 8


def prompt_uses(uses: frozenset[Use]) -> frozenset[Use]:
    """Returns `uses` as templates are given it: there, `vlm` stands for a vision model of any name."""
    return uses | {"vlm"} if roles_in(uses, "vision") else uses


def task_text(episode: Episode, template: str, uses: frozenset[Use]) -> str:
    return episode.render(
        template,
        question=episode.question,
        page_count=len(episode.views),
        page_sizes=describe_sizes(episode.views),
        uses=uses,
    )


def describe_sizes(pages: Sequence[Picture]) -> str:
    runs = [(size, [i for i, _ in run]) for size, run in groupby(enumerate(pages), key=lambda p: p[1].size)]
    if len(runs) > _MOST_SIZE_GROUPS:
        by_area = sorted((size for size, _ in runs), key=lambda size: size[0] * size[1])
        return "from {}x{} to {}x{}".format(*by_area[0], *by_area[-1])
    if len(runs) == 1:
        return "{}x{}".format(*runs[0][0])
    return ", ".join(
        f"{w}x{h} (page {run[0]})" if len(run) == 1 else f"{w}x{h} (pages {run[0]}-{run[-1]})"
        for (w, h), run in runs
    )


class _ExampleStep(BaseModel, extra="forbid"):
    reply: str
    output: str = ""


class _Example(BaseModel, extra="forbid"):
    question: str
    steps: list[_ExampleStep]


_EXAMPLES = TypeAdapter(list[_Example])


def read_examples(episode: Episode, template: str) -> list[_Example]:
    try:
        return _EXAMPLES.validate_python(yaml.safe_load(episode.render(template)))
    except (yaml.YAMLError, ValidationError) as error:
        raise SetupError(
            f"The examples in '{template}' must be a YAML list, each with a `question` and `steps` of "
            "`reply` and `output`."
        ) from error


def example_turns(
    episode: Episode, example: _Example, task: str, history: History, cues: Sequence[str]
) -> list[Message]:
    """Writes a worked example as earlier turns, each in just the form that a real turn has."""
    events: list[Event] = [Prompt(messages=(user(task),))]
    turns: list[Message] = []
    for turn, (step, cue) in enumerate(zip(example.steps, cues, strict=True), start=1):
        reply = assistant(step.reply.strip())
        turns += [history.messages(events, cue, episode.prompts)[-1], reply]
        output = user(episode.render("loop/output", output=step.output))
        events += [
            Step(turn=turn, cue=cue, raw="", message=reply),
            Observation(turn=turn, messages=(output,)),
        ]
    return turns

"""`docvqa optimize`: tunes prompt sections, and prints the result on held-out documents."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import Annotated

from rich.progress import Progress
from typer import Argument, Option

from docvqa.cli.commands import ConfigDir
from docvqa.cli.errors import UNFINISHED, Reported, print_error
from docvqa.cli.output import console, dollars, printable
from docvqa.cli.output.progress import logging_to_screen, progress_bar
from docvqa.cli.output.tables import deliver
from docvqa.config.compose import job_from
from docvqa.core.errors import DocvqaError, SetupError
from docvqa.core.questions import Sample
from docvqa.optimize import SearchReport, run_search
from docvqa.optimize.folder import SearchHooks, SearchStopped
from docvqa.optimize.plan import REFLECTOR, Plan, SearchOptions
from docvqa.reports.trials import cluster_of
from docvqa.runner.blocking import run_blocking
from docvqa.storage import Result
from docvqa.util.strings import pluralise

_CACHE_KEY = re.compile(r"\+*(?:models\.)?(\w+)\.cache=")
_DIFF_STYLES = {"+": "green", "-": "red"}


def optimize(
    section: Annotated[
        list[str], Option(help="A section or template to tune, such as approach or vlm/look.")
    ],
    reflector: Annotated[str, Option(help="The model that rewrites them: an lm config, or lm or vlm.")],
    overrides: Annotated[list[str] | None, Argument(help="Those of eval. max_cost=USD is a budget.")] = None,
    max_episodes: Annotated[int | None, Option(min=1, help="A budget, with the final comparison.")] = None,
    batch: Annotated[int, Option(min=1, max=50, help="The episodes that one reflection reads.")] = 4,
    validation: Annotated[int, Option(min=1, help="The most questions that rank the candidates.")] = 40,
    seed: Annotated[int, Option(help="For the validation set and the order of the batches.")] = 0,
    config_dir: ConfigDir = None,
) -> None:
    overrides = overrides or []
    own_model = reflector not in ("lm", "vlm")
    job = job_from([*([f"+lm@models.{REFLECTOR}={reflector}"] if own_model else []), *overrides], config_dir)
    decided = frozenset(found[1] for one in overrides if (found := _CACHE_KEY.match(one)))
    role = REFLECTOR if own_model else reflector
    screen, redact = console(stderr=True), job.redactor()
    try:
        with logging_to_screen(screen, redact, logging.WARNING), progress_bar(screen) as bar:
            hooks = _Progress(bar, max_episodes, redact)
            plan = Plan.of(job, SearchOptions(section, role, max_episodes, batch, validation, seed, decided))
            hooks.say(_introduction(plan))
            report = run_blocking(run_search(plan, hooks))
    except SetupError as error:
        raise SetupError(redact(str(error))) from None
    except DocvqaError as error:
        print_error(redact(f"{error} To resume, repeat the command with run_id={job.config.run_id}."))
        if isinstance(error, SearchStopped) and error.by_signal:
            raise KeyboardInterrupt from None
        raise Reported(UNFINISHED) from None
    _print_report(plan, report)


class _Progress(SearchHooks):
    """Prints a line for each round and, on a terminal, shows a bar of the episodes."""

    def __init__(self, bar: Progress, most: int | None, redact: Callable[[str], str]) -> None:
        self._bar, self._redact, self._spent = bar, redact, ""
        self._task = bar.add_task("episodes", total=most, status="")

    def say(self, line: str) -> None:
        self._bar.console.print(printable(self._redact(self._spent + line)), soft_wrap=True)

    def finished(self, result: Result) -> None:
        self._bar.advance(self._task)

    def spent(self, episodes: int, cost: float | None) -> None:
        self._spent = f"[{_spending(episodes, cost)}] "
        self._bar.update(self._task, completed=episodes, status=dollars(cost) if cost else "")


def _spending(episodes: int, cost: float | None) -> str:
    return pluralise(episodes, "episode") + (f", {dollars(cost)}" if cost else "")


def _introduction(plan: Plan) -> str:
    def size(samples: Sequence[Sample]) -> str:
        documents = len({cluster_of(sample.item) for sample in samples})
        return f"{pluralise(len(samples), 'question')} on {pluralise(documents, 'document')}"

    return (
        f"run_id={plan.job.config.run_id}. To learn from: {size(plan.train)}. For validation: "
        f"{size(plan.validation)}. Held out: {size(plan.held_out)}.\nA round takes up to "
        f"{plan.round_episodes} episodes, and the held-out comparison {plan.closing_episodes}."
    )


def _print_report(plan: Plan, report: SearchReport) -> None:
    screen, path = console(), plan.job.config.run_path

    def show(text: str, style: str | None = None) -> None:
        screen.print(printable(text), style=style, soft_wrap=True)

    if plan.job.config.dry_run:
        for section in report.sections:
            show(f"{section.template} starts as:", "bold")
            show(f"{section.text}\n")
        return
    if tuned := report.tuned:
        for line in tuned.diff.splitlines():
            show(line, _DIFF_STYLES.get(line[:1]))
        show("\nA is the tuned prompts and B the original.\n")
        deliver([table for table in tuned.tables if table.name != "flipped"], None, None)
        show(tuned.verdict, "bold")
        show(f"To use them: docvqa eval prompt_dir={tuned.prompt_dir} ...")
    else:
        show("No candidate beat the original prompts on validation, so there is no prompt_dir.", "bold")
    show(f"The search took {_spending(report.episodes, report.cost)}, and is saved in {path}")

"""`docvqa ask`: the steps as they happen on stderr, and the answer on stdout."""

import json
import logging
import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.api.ask import answer_of, new_run_id, question_job
from docvqa.cli.commands import ConfigDir
from docvqa.cli.output import console, dollars, one_line, printable, tokens
from docvqa.cli.output.progress import logging_to_screen
from docvqa.cli.output.steps import LiveSteps, place_text
from docvqa.config.arguments import model_choices, share_address
from docvqa.config.compose import compose_config, load_env_file
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.reports.evidence import SOURCES
from docvqa.runner.ask import Asked
from docvqa.runner.evaluation import run_evaluation
from docvqa.runner.scheduler import RunHooks


def _job(
    documents: Sequence[Path],
    question: str,
    named: dict[str, str | None],
    overrides: Sequence[str],
    config_dir: Path | None,
) -> Job:
    """Composes the run of one question. `named` holds the options `lm`, `vlm`, `solver` and `trials`."""
    load_env_file()
    if words := [override for override in overrides if "=" not in override and override[:1] != "~"]:
        raise SetupError(f"{words[0]!r} is no KEY=VALUE override. Put the whole question in quotes.")
    given = {key: value for key, _, value in (override.partition("=") for override in overrides)}
    keys = list(given)
    models = model_choices(named["lm"] or given.get("lm"), named["vlm"] or given.get("vlm"), keys)
    options = [f"{key}={named[key]}" for key in ("solver", "trials") if named[key]]
    composed = compose_config([*models, f"run_id={new_run_id()}", *options, *overrides], config_dir)
    share_address(composed[0])
    return question_job(*composed, documents, question)


def _split(words: Sequence[str]) -> tuple[list[Path], Sequence[str]]:
    """Splits the arguments into the leading ones that are paths, and the question with its overrides."""
    count = len(list(takewhile(os.path.exists, words[:-1])))
    return [Path(word) for word in words[:count]], words[count:]


def ask(
    document: Annotated[Path, Argument(help="A PDF, an image, an Office file, or a folder or glob.")],
    question: str,
    overrides: Annotated[list[str] | None, Argument(help="As for eval: KEY=VALUE ...")] = None,
    lm: Annotated[str | None, Option(help="The reasoner's config, or PROVIDER/NAME.")] = None,
    vlm: Annotated[str | None, Option(help="The vision model's config, if not the same.")] = None,
    solver: Annotated[str | None, Option(help="By default, rvlm.")] = None,
    trials: Annotated[int | None, Option(min=1, help="Ask this many times, and vote.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print only the result, as JSON.")] = False,
    config_dir: ConfigDir = None,
) -> None:
    named = {"lm": lm, "vlm": vlm, "solver": solver, "trials": str(trials) if trials else None}
    # A shell turns a glob into its files, so the question is the first argument that is none.
    documents, (question, *overrides) = _split([question, *(overrides or [])])
    job = _job([document, *documents], question, named, overrides, config_dir)
    screen, redact = console(stderr=True), job.redactor()
    hooks = RunHooks() if as_json else LiveSteps(screen, redact, job.config.trials)
    with logging_to_screen(screen, redact, logging.WARNING if as_json else logging.INFO):
        report = run_evaluation(job, hooks)
    report.raise_if_broken_off()
    asked = answer_of(report, job.config)
    if as_json:
        fields = asdict(asked)
        for place in fields["evidence"]:
            if place["file"] is None:
                del place["file"], place["file_page"]
        print(json.dumps(fields, default=str))
    else:
        _print_answer(asked, job.config.trials)


def _print_answer(asked: Asked, trials: int) -> None:
    lines = [f"Caveat: {caveat}" for caveat in asked.caveats]
    if trials > 1:
        others = ", ".join(
            f"{one_line(answer, 40)} ({votes})" for answer, votes in list(asked.votes.items())[1:]
        )
        lines.append(
            f"Agreement: {asked.votes[asked.answer]} of {trials} trials"
            + (f"; also {others}" if others else "")
        )
    if asked.evidence:
        lines.append(f"Evidence ({SOURCES[asked.evidence[0].source]}):")
        lines += [f"  {place_text(place)}" for place in asked.evidence]
    else:
        lines.append("Evidence: none was cited, and the answer cannot be traced to a look or to text.")
    cost = f", {dollars(asked.cost)}" if asked.cost else ""
    lines.append(
        f"{tokens(asked.tokens)} tokens{cost}. To see every look: docvqa view {shlex.quote(str(asked.run))}"
    )
    screen = console()
    screen.print(f"\nAnswer: {printable(asked.answer)}", style="bold", soft_wrap=True)
    for line in lines:
        screen.print(printable(line), soft_wrap=True)

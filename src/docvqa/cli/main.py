"""The `docvqa` command."""

import os
import sys
from collections.abc import Container
from importlib import import_module
from typing import Annotated

import typer

from docvqa.cli.collector import collect_rarely
from docvqa.cli.errors import reporting_failures

COMMANDS = {
    "eval": "Run a solver on a benchmark. Takes Hydra overrides: see `docvqa eval --help`.",
    "ask": "Answer one question about your own document, with the evidence for it.",
    "mcp": "Serve a document's search and reading tools to any MCP client. Needs no model.",
    "doctor": "Check keys, endpoints, vision, the sandbox, OCR and disk space, before a long run.",
    "runs": "List runs with their progress, errors and score.",
    "report": "Tables and figures of scores, with intervals, costs and why questions were missed.",
    "compare": "Is A better than B? The paired difference, its interval, p-value and what flipped.",
    "iter-stats": "Turns, looks, and the share of episodes that hit their own cap.",
    "ocr": "Fill the text cache ahead of a run. The same command resumes.",
    "index": "Read and index a folder ahead of questions about it. The same command updates it.",
    "needles": "Write dense pages with known answers, for data=local.",
    "score": "Score a finished run again, or someone else's submission, without solving anything.",
    "submit": "Vote across trials, runs and files, and write the benchmark's submission.",
    "view": "Show a run in the browser, look by look. It may still be running.",
    "export": "Write chat transcripts with their rewards and images, for fine-tuning.",
    "optimize": "Tune prompt sections with GEPA, and test the result on held-out documents.",
}
_MODULES = {"compare": "report", "iter-stats": "report"}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"docvqa {version('docvqa')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Run, score and compare methods for document question answering."""


def application(loaded: Container[str] = COMMANDS) -> typer.Typer:
    """The commands that are not `loaded` are only listed."""
    app = typer.Typer(
        callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name, summary in COMMANDS.items():
        if name in loaded and name != "eval":
            module = import_module(f"docvqa.cli.commands.{_MODULES.get(name, name)}")
            app.command(name, help=summary)(getattr(module, name.replace("-", "_")))
        else:
            app.command(name, help=summary)(lambda: None)
    return app


def _complete() -> None:
    """Answers Hydra's completion script, which calls `docvqa -sc` whichever command is being typed."""
    from docvqa.cli.evaluation import evaluate

    if sys.argv[-1].startswith("query="):
        typed = os.environ.get("COMP_LINE", "").lstrip().partition(" ")[2].lstrip()
        command, space, overrides = typed.partition(" ")
        if not space:
            print(*(name for name in COMMANDS if name.startswith(command)), sep="\n")
        if not space or command != "eval":
            return
        os.environ["COMP_LINE"] = f"docvqa {overrides}"
    evaluate(sys.argv[1:], command=["docvqa", "eval"])


def main() -> None:
    # Hydra reads its own arguments, which Typer would take for options.
    if sys.argv[1:2] == ["eval"]:
        from docvqa.cli.evaluation import evaluate

        evaluate(sys.argv[2:], command=["docvqa", "eval"])
    elif sys.argv[1:2] == ["-sc"]:
        _complete()
    else:
        collect_rarely()
        with reporting_failures():
            application(sys.argv[1:3])(prog_name="docvqa")

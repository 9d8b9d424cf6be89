"""What this checkout offers to users' programs, as a flat list of names.

`python -m tests.release.interface` prints it. `interface-0.1.txt` is that output at commit 360bc9f.
"""

import inspect
from importlib import import_module

import typer
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from pydantic import BaseModel

from docvqa.cli.main import application
from docvqa.core.settings import Settings
from tests.support.lab import ROOT

PACKAGES = """
    docvqa docvqa.api.public docvqa.benchmarks docvqa.benchmarks.needles docvqa.benchmarks.userfiles
    docvqa.models docvqa.pages docvqa.prompts docvqa.storage docvqa.sandbox docvqa.scoring docvqa.solvers
    docvqa.text docvqa.tools
"""
DOCUMENTED = """
    docvqa.benchmarks.base.Listing docvqa.benchmarks.sources.Layout docvqa.benchmarks.table_files.Columns
    docvqa.benchmarks.tabular.Tabular docvqa.cli.evaluation.evaluate docvqa.cli.launching.BeforeLaunch
    docvqa.cli.main.main docvqa.core.errors.SolverFailure docvqa.core.errors.ToolError
    docvqa.core.geometry.Box docvqa.core.messages.user docvqa.core.solver.Answer docvqa.core.solver.Solver
    docvqa.pages.layout.Block docvqa.pages.store.OpenDocument docvqa.solvers.direct.ask_once
    docvqa.core.episode.Episode.ask docvqa.core.budget.Ledger.take_looks
    docvqa.core.budget.Ledger.take_last_looks
"""
NEVER_STORED = ("RunConfig", "Looking", "LookTool")
GROUPS = ("solver", "data", "ocr", "policy", "probe")


def commands():
    group = typer.main.get_command(application())
    for name, command in {"": group, **group.commands}.items():
        yield f"command {name}".rstrip()
        for parameter in command.params:
            yield from (f"flag {name} {flag}" for flag in parameter.opts)
    for script in (ROOT / "evals.py", *(ROOT / "scripts").glob("*.py")):
        yield f"script {script.name}"


def _keys(node, path=""):
    for key, value in node.items():
        yield f"{path}{key}"
        if isinstance(value, dict):
            yield from _keys(value, f"{path}{key}.")


def configs():
    for folder in (ROOT / "configs", ROOT / "archive"):
        yield from (f"config {path.relative_to(folder).with_suffix('')}" for path in folder.rglob("*.yaml"))
    with initialize_config_dir(str(ROOT / "configs"), version_base="1.3"):

        def composed(*overrides):
            return OmegaConf.to_container(compose("config", ["hydra.searchpath=[]", *overrides]))

        yield from (f"key {key}" for key in _keys(composed()))
        for group in GROUPS:
            for path in (ROOT / "configs" / group).glob("*.yaml"):
                keys = _keys(composed(f"{group}={path.stem}")[group] or {})
                yield from (f"key {group}={path.stem} {key}" for key in keys)


def templates():
    folder = ROOT / "src/docvqa/prompts/templates"
    yield from (f"template {path.relative_to(folder).with_suffix('')}" for path in folder.rglob("*.md"))


def _arguments(name, function):
    """A positional argument keeps its place as well as its name."""
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if argument.kind is argument.KEYWORD_ONLY else place
        yield f"argument {name} {where} {argument.name}"


def _described(name, value):
    yield f"import {name}"
    if inspect.isfunction(value):
        yield from _arguments(name, value)
    elif inspect.isclass(value):
        own = [base for base in value.__mro__ if base.__module__.startswith("docvqa")]
        members = {*(key for base in own for key in (*vars(base), *vars(base).get("__annotations__", ())))}
        for member in members - set(dir(BaseModel)):
            if not member.startswith("_"):
                yield f"member {name} {member}"
        if (
            inspect.isfunction(value.__init__)
            and not issubclass(value, BaseModel)
            and not value.__dict__.get("_is_protocol")
        ):
            yield from _arguments(name, value.__init__)


def _found(name):
    module, _, member = name.rpartition(".")
    if module.rpartition(".")[2][0].isupper():
        return getattr(_found(module), member)
    return getattr(import_module(module), member)


def imports():
    exported = [
        f"{package}.{name}" for package in PACKAGES.split() for name in import_module(package).__all__
    ]
    for name in (*exported, *DOCUMENTED.split()):
        yield from _described(name, _found(name))


def settings_classes(base=Settings):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("docvqa."):
            yield kind
            yield from settings_classes(kind)


def stored_settings():
    """A manifest names each part's class, and its fields that decide results."""
    for package in PACKAGES.split():
        import_module(package)
    for kind in settings_classes():
        if not inspect.isabstract(kind) and kind.__name__ not in NEVER_STORED:
            yield from (
                f"setting {kind.__name__} {name}" for name in set(kind.model_fields) - kind.operational
            )


def offered():
    return {*commands(), *configs(), *templates(), *imports(), *stored_settings()}


if __name__ == "__main__":
    print(*sorted(offered()), sep="\n")

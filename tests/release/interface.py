"""What this checkout offers to users' programs, in the form of the lines of `released.txt`."""

import inspect
import pkgutil
from importlib import import_module

import typer
import yaml

from docvqa.cli.main import application
from docvqa.config.compose import compose_config
from docvqa.core.settings import ADDED, Settings
from tests.support.lab import ROOT

PACKAGES_WITH_PARTS = ("api.public", "benchmarks", "models", "pages", "sandbox", "solvers", "text", "tools")
NEVER_STORED = ("RunConfig", "Looking", "LookTool")
GROUPS = ("solver", "data", "ocr", "policy", "probe")


def commands():
    group = typer.main.get_command(application())
    for name, command in {"docvqa": group, **group.commands}.items():
        yield f"command {name}"
        for parameter in command.params:
            yield from (f"flag {name} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for script in (ROOT / "evals.py", *(ROOT / "scripts").glob("*.py")):
        yield f"script {script.name}"


def configs():
    for folder in (ROOT / "configs", ROOT / "archive"):
        yield from (f"config {path.relative_to(folder).with_suffix('')}" for path in folder.rglob("*.yaml"))


def _keys(node, path):
    for key, value in node.items():
        yield f"key {path}{key}"
        if isinstance(value, dict):
            yield from _keys(value, f"{path}{key}.")


def keys():
    """The keys of the default config, and those that any config of a group sets."""
    yield from _keys(compose_config([])[0], "")
    for group in GROUPS:
        for path in ROOT.glob(f"configs/{group}/**/*.yaml"):
            written = yaml.safe_load(path.read_bytes()) or {}
            # Composing is slow, and needed only where a solver takes in other configs as its parts.
            if path.parent.name == "solver" and "@" in str(written.get("defaults")):
                written = compose_config([f"solver={path.stem}"])[0]["solver"]
            yield from _keys(written, f"{group}.")


def templates():
    folder = ROOT / "src/docvqa/prompts/templates"
    yield from (f"template {path.relative_to(folder).with_suffix('')}" for path in folder.rglob("*.md"))


def _subclasses(base):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("docvqa."):
            yield kind
            yield from _subclasses(kind)


def stored_settings():
    """A manifest names each part's class, and its fields that decide results."""
    for package in PACKAGES_WITH_PARTS:
        import_module(f"docvqa.{package}")
    for kind in _subclasses(Settings):
        if inspect.isabstract(kind) or kind.__name__ in NEVER_STORED:
            continue
        for name, field in kind.model_fields.items():
            if name not in kind.operational:
                yield f"setting {kind.__name__} {name}" + (" added" if ADDED in field.metadata else "")


def stored_fields():
    storage = import_module("docvqa.storage")
    for kind in (storage.Manifest, storage.Record):
        yield from (f"field {kind.__name__} {name}" for name in kind.model_fields)


def has_member(kind, name):
    """Also for a field without a default, and for an attribute that `__init__` sets."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("docvqa.")]
    declared = any(name in inspect.get_annotations(base) for base in own)
    initialisers = [base.__init__ for base in own if inspect.isfunction(base.__init__)]
    return hasattr(kind, name) or declared or any(name in one.__code__.co_names for one in initialisers)


def takes(function, arguments):
    """Whether it can be called with these. The names before a `*` must also keep their places."""
    positional, _, keywords = (part.split() for part in arguments.partition("*"))
    parameters = inspect.signature(function).parameters
    places = [name for name, one in parameters.items() if one.kind is not one.KEYWORD_ONLY and name != "self"]
    return places[: len(positional)] == positional and set(keywords) <= set(parameters)


def missing_from_python(line):
    """What has gone of a line `name NAME`, `members CLASS NAME...` or `arguments FUNCTION NAME...`."""
    kind, name, *rest = line.split()
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return [name]
    if kind == "members":
        return [f"{name}.{member}" for member in rest if not has_member(found, member)]
    return [line] if kind == "arguments" and not takes(found, " ".join(rest)) else []

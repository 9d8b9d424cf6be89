"""Digests of the user's own code: the modules that define a run's parts, and those that they import."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from docvqa.core.settings import Settings, parts_of
from docvqa.util.files import short_hash


class _Source(NamedTuple):
    spec: ModuleSpec
    digest: str
    imports: list[str]


_sources: dict[str, _Source] = {}


def code_digests(*parts: Settings | None) -> dict[str, str]:
    """Maps each of the user's files, as `package/module.py`, to a digest that ignores comments and layout."""
    kinds = {kind for part in parts_of(parts) for kind in type(part).__mro__ if issubclass(kind, Settings)}
    digests = {kind.__name__: _methods_digest(kind) for kind in kinds if kind.__module__ == "__main__"}
    pending = [kind.__module__ for kind in kinds if _package(kind.__module__) not in ("docvqa", "__main__")]
    own, seen = set(map(_package, pending)), set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if (spec := _find(name)) and (_package(name) in own or not _is_library(spec)):
            source = _read(spec)
            suffix = "/__init__.py" if spec.submodule_search_locations else ".py"
            digests[name.replace(".", "/") + suffix] = source.digest
            pending += source.imports
    return dict(sorted(digests.items()))


def _package(module: str) -> str:
    return module.partition(".")[0]


def _methods_digest(kind: type) -> str:
    """Digests only the methods of a class, since the rest of its script or notebook keeps changing."""
    texts = []
    for member in vars(kind).values():
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        if inspect.isfunction(function) and function.__module__ == kind.__module__:
            with suppress(OSError):
                texts.append(inspect.getsource(function))
    return short_hash(texts)


def _find(name: str) -> ModuleSpec | None:
    """Finds a module's Python source without importing it, which the user's code may put off on purpose."""
    if _package(name) in ("docvqa", "__main__", *sys.stdlib_module_names):
        return None
    spec = None
    for module in accumulate(name.split("."), "{}.{}".format):
        if module in sys.modules:
            spec = getattr(sys.modules[module], "__spec__", None)
        elif "." not in module:
            spec = find_spec(module)
        else:
            folders = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(module.rpartition(".")[2], list(folders)) if folders else None
            if spec:
                spec.name = module
    return spec if spec and (spec.origin or "").endswith(".py") else None


def _is_library(spec: ModuleSpec) -> bool:
    path = Path(str(spec.origin))
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or path.is_relative_to(sysconfig.get_path("stdlib"))


def _read(spec: ModuleSpec) -> _Source:
    """Reads a module once for each load, since a process goes on running old code after a file is edited."""
    if (known := _sources.get(spec.name)) and known.spec is spec:
        return known
    try:
        tree = ast.parse(Path(str(spec.origin)).read_bytes())
    except (OSError, SyntaxError):
        return _Source(spec, "unreadable", [])
    _sources[spec.name] = _Source(spec, short_hash(ast.unparse(tree)), list(_imports(tree, spec.parent)))
    return _sources[spec.name]


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))

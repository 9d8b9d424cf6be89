"""From what a user types to the runs that are meant."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from docvqa.core.errors import SetupError
from docvqa.storage.directory import MANIFEST, Run

RUNS = Path("output/runs")
_OWN_FOLDERS = {"episodes", "images", "labels", "set_aside", "locks", "reviews", "scores", "spending"}


def find_runs(arguments: Sequence[str]) -> list[Run]:
    """Each argument is a run, a folder of runs or a glob, here or under `output/runs`. No run comes twice."""
    if not arguments:
        raise SetupError("Name at least one run. `docvqa runs` lists them.")
    found: dict[Path, Run] = {}
    for argument in arguments:
        for run in _matching(argument):
            found.setdefault(run.path.resolve(), run)
    return list(found.values())


def _matching(argument: str) -> list[Run]:
    if not argument.strip():
        raise SetupError("The name of a run is empty. `docvqa runs` lists them.")
    for path in (Path(argument).expanduser(), RUNS / argument):
        # A sweep's folder names can hold brackets, so a path that exists is no pattern.
        matches = [str(path)] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if runs := [run for match in matches for run in runs_under(Path(match))]:
            return runs
    raise SetupError(
        f"No run matches {argument!r}, here or under {RUNS}. "
        "Give a run's folder, a folder of runs, a glob or a run id. `docvqa runs` lists them."
    )


def runs_under(folder: Path) -> list[Run]:
    """The run in `folder` and those below it, such as the jobs of a sweep."""
    found = []
    for parent, children, files in os.walk(folder):
        if MANIFEST in files:
            found.append(Run(Path(parent)))
            children[:] = set(children) - _OWN_FOLDERS
        children[:] = sorted(name for name in children if not name.startswith("."))
    return found

"""The Hydra application behind `evals.py` and `docvqa eval`."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from string import Template

import yaml

from docvqa.cli.collector import collect_rarely
from docvqa.cli.errors import reporting_failures
from docvqa.config import CONFIGS


def evaluate(arguments: Sequence[str], command: Sequence[str]) -> None:
    """Runs `eval` with these arguments. `command` is how the user started it, for the hint on resuming."""
    if list(arguments) in (["--help"], ["-h"]):
        print(_help())
    else:
        with reporting_failures():
            _run_hydra(arguments, command)


def _run_hydra(arguments: Sequence[str], command: Sequence[str]) -> None:
    collect_rarely()
    import hydra

    from docvqa.cli.launching import Task, plain_launcher_errors, quiet_reported_failures
    from docvqa.cli.overrides import for_hydra, hide_secrets
    from docvqa.config.compose import expand_shorthands, load_env_file, register_resolvers
    from docvqa.config.errors import plain_config_errors
    from docvqa.config.model_names import register_models

    load_env_file()
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_resolvers()
    quiet_reported_failures()
    hidden = hide_secrets(expand_shorthands(arguments))
    register_models(hidden)
    if "COMP_LINE" in os.environ:
        # Hydra composes the words before the one that it completes.
        *words, last = os.environ["COMP_LINE"].split(" ")
        register_models(words)
        os.environ["COMP_LINE"] = " ".join([*expand_shorthands(words), last])
    task = Task(command, hidden, Path.cwd())

    sys.argv[1:] = for_hydra(hidden)
    with plain_config_errors(), plain_launcher_errors():
        hydra.main(config_path=str(CONFIGS), config_name="config", version_base="1.3")(task)()


def _help() -> str:
    """What Hydra prints for a bare `--help`, without the seconds in which it copies its schemas."""
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for path in CONFIGS.glob("*/**/*.yaml"):
        groups[path.parent.relative_to(CONFIGS).as_posix()].add(path.stem)
    listed = "".join(f"{group}: {', '.join(sorted(groups[group]))}\n" for group in sorted(groups))
    template = yaml.safe_load((CONFIGS / "config.yaml").read_bytes())["hydra"]["help"]["template"]
    return Template(template).substitute(APP_CONFIG_GROUPS=listed)

"""Connecting to Ray before Hydra's launcher does, so that Ray contacts no host but the user's cluster."""

import os
import re
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from docvqa.util.files import make_folder

# Ray reads these as it is imported.
_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working folder, .env included, and install the project again.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DEDUP_LOGS": "0",
}
_OF_ONE_MACHINE = re.compile(
    r"(RAY|CUDA|NVIDIA|ROCR|HIP|OMP|LD|XDG|SLURM|SSH|CONDA|KUBERNETES)_.*|PYTHON.*"
    r"|HOME|PATH|PWD|TMPDIR|USER|LOGNAME|HOSTNAME|VIRTUAL_ENV"
)


def connect(init: DictConfig, sweep_folder: Path, task_type: type) -> None:
    """Starts or joins Ray, and has its copies of a task carry this process's environment variables.

    They travel in memory, so no key is written to a file.
    """
    options = cast(dict[str, Any], OmegaConf.to_container(init, resolve=True))
    # Without an address, Ray would join whichever cluster was last started on this machine.
    address = options.pop("address", None) or os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise ValueError("run the command on a node of the cluster, with the address HOST:PORT or auto.")
    variables = {name: value for name, value in os.environ.items() if not _OF_ONE_MACHINE.fullmatch(name)}
    os.environ.update(_DEFAULTS | dict(os.environ))
    if address == "local":
        variables["HOME"] = str(Path.home())
        _start(options, sweep_folder / "ray-home")
    else:
        import ray

        ray.init(address, **options)
    from ray.util import register_serializer

    register_serializer(
        task_type,
        serializer=lambda task: vars(task) | {"variables": variables},
        deserializer=lambda fields: task_type(**fields),
    )


def _start(options: dict[str, Any], home: Path) -> None:
    # Despite its name, this is what keeps Ray on loopback on Linux too.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Some versions report that statistics are off. This leaves them no address to report to.
    os.environ.setdefault("RAY_USAGE_STATS_REPORT_URL", "")
    # If Ray wants a token and has none, it writes one into HOME.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    # On finding a TPU, Ray asks the cloud's metadata service about it.
    resources = {"TPU": 0, **(options.pop("resources", None) or {})}
    defaults = {"include_dashboard": False, "object_store_memory": 100_000_000}
    with _bootstrapped_home(home):
        ray.init("local", resources=resources, **defaults | options)


@contextmanager
def _bootstrapped_home(home: Path) -> Iterator[None]:
    """Gives Ray a HOME with a bootstrap file, without which it probes cloud metadata addresses.

    It does so even with statistics off. The file stays, since Ray may read it after `ray.init` has returned.
    """
    make_folder(home)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    real = str(Path.home())
    os.environ.update(HOME=str(home), PYTHONUSERBASE=site.getuserbase())
    try:
        yield
    finally:
        os.environ["HOME"] = real

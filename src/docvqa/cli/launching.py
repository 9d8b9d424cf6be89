"""Jobs that a Hydra launcher runs in other processes. What is pickled into a file holds no key."""

import atexit
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from docvqa.cli.errors import BAD_SETUP, INTERRUPTED, UNFINISHED, Reported, print_error
from docvqa.config.compose import load_env_file
from docvqa.core.errors import DocvqaError
from docvqa.util.files import make_folder
from docvqa.util.secrets import Redactor

_RAY = "hydra_plugins.hydra_ray_launcher.ray_launcher."
_SUBMITIT = "hydra_plugins.hydra_submitit_launcher."
# Slurm follows its SIGTERM with the warning or with SIGKILL, perhaps after a grace time of minutes.
_WARNING_WAIT_SECONDS = {"slurm": 600, "local": 5}


@dataclass(frozen=True)
class Task:
    """The function that Hydra calls for each job.

    `variables` are environment variables for a Ray job. submitit's jobs inherit theirs.
    """

    command: Sequence[str]
    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __call__(self, config: DictConfig) -> float | None:
        hydra = HydraConfig.get()
        launcher = hydra.launcher._target_
        if hydra.mode != RunMode.MULTIRUN or not launcher.startswith((_RAY, _SUBMITIT)):
            return self._run(config)
        os.chdir(self.folder)
        os.environ.update(self.variables)
        load_env_file()
        try:
            with _requeuing() if launcher.startswith(_SUBMITIT) else nullcontext():
                return self._run_elsewhere(config)
        except Reported as failure:
            failure.unseen = True
            raise

    def _run(self, config: DictConfig) -> float | None:
        from docvqa.cli.job import run_job

        return run_job(config, self.command, self.arguments)

    def _run_elsewhere(self, config: DictConfig) -> float | None:
        """Runs a launched job, and turns every failure into `Reported`.

        Launchers take any ending but an exception for a lost job, and stop waiting for the others.
        """
        # Both launchers have a handler of their own, and submitit's ignores the signal.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return self._run(config)
        except Reported:
            raise
        except KeyboardInterrupt as stop:
            raise Reported(INTERRUPTED, str(stop) or "A job was interrupted.") from None
        except Exception:
            # The exception itself would be pickled with whatever it quotes, and without its traceback.
            raise Reported(UNFINISHED, Redactor()(traceback.format_exc())) from None
        finally:
            signal.signal(signal.SIGTERM, earlier)


@contextmanager
def _requeuing() -> Iterator[None]:
    """Stops a Slurm job cleanly before it is requeued.

    submitit's own handler requeues and exits at once, so it is given its signal only afterwards.
    """
    from submitit import JobEnvironment
    from submitit.core.utils import UncompletedJobError

    number, warned = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"], False

    def stop(*_: object) -> None:
        nonlocal warned
        warned = True
        signal.raise_signal(signal.SIGTERM)

    requeue = signal.signal(number, stop)
    try:
        yield
    except Reported as failure:
        if failure.status != INTERRUPTED:
            raise
        # On pre-emption SIGTERM comes first, and only the warning tells that from a cancellation.
        deadline = time.monotonic() + _WARNING_WAIT_SECONDS.get(JobEnvironment().cluster, 0)
        while not warned and time.monotonic() < deadline:
            time.sleep(0.1)
        if warned and callable(requeue):
            # It raises when the job has used up its requeues.
            with suppress(UncompletedJobError):
                requeue(number, None)
        raise
    finally:
        signal.signal(number, requeue)


class BeforeLaunch(Callback):
    """Prepares a sweep: removes its secrets, makes its folder and connects to Ray.

    It is named in `config.yaml`, so that it also serves a launcher chosen as `hydra/launcher=NAME`.
    """

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _redact(config)
        _maximise(config)
        launcher, folder = config.hydra.launcher, Path(config.hydra.sweep.dir)
        # Before Hydra makes it for anyone to read: a launcher keeps its jobs' output there.
        # Hydra would make a warning of an error here, and then meets that error itself.
        with suppress(OSError):
            make_folder(folder)
        if config.dry_run:
            from docvqa.cli.output.forecast import print_sweep

            # Hydra calls no `on_multirun_end` after a job has failed.
            atexit.register(print_sweep, folder)
        if launcher._target_.startswith(_SUBMITIT):
            print(f"Each job's output is under {folder}", file=sys.stderr)
        elif launcher._target_.startswith(_RAY):
            from docvqa.cli.ray_cluster import connect

            try:
                connect(launcher.ray.init, folder, Task)
            except Exception as error:
                # Hydra would make a warning of it, and the launcher would then start Ray in its own way.
                print_error(f"Cannot start or reach Ray: {' '.join(str(error).split())}")
                sys.exit(BAD_SETUP)


def _maximise(config: DictConfig) -> None:
    """Has an optimising sweeper seek the highest score. Optuna's would by default seek the lowest."""
    is_chosen = any("hydra.sweeper.direction=" in override for override in config.hydra.overrides.hydra)
    if "direction" in config.hydra.sweeper and not is_chosen:
        with read_write(config.hydra.sweeper):
            config.hydra.sweeper.direction = "maximize"


def _redact(config: DictConfig) -> None:
    """Removes secrets from the sweep's config, which Hydra saves and submitit pickles.

    Each job composes its own config afresh, so it still has them.
    """
    written = cast(dict[str, Any], OmegaConf.to_container(config))
    redact = Redactor()
    with read_write(config):
        for key, node in written.items():
            if key != "hydra" and isinstance(node, dict):
                config[key] = redact.config(node)


def quiet_reported_failures() -> None:
    """Keeps Hydra from adding "Error executing job" to a failure that the job has explained.

    Hydra writes that line wherever a failed job's value is read, and has no setting for it.
    """
    original = vars(JobReturn)["return_value"]

    def value(job: JobReturn) -> Any:
        if isinstance(job._return_value, Reported):
            raise job._return_value
        return original.fget(job)

    JobReturn.return_value = original.getter(value)  # type: ignore[method-assign]


@contextmanager
def plain_launcher_errors() -> Iterator[None]:
    """Turns a launcher's exception into one line that says how to go on."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("submitit", "ray"):
            raise
        # submitit goes on to quote the job's whole output.
        cause = " ".join(str(error).split("\nError stream")[0].split("\nNo error stream")[0].split())
        raise DocvqaError(
            f"A job was lost or could not be launched: {cause[:600]} "
            "When the others have ended, the same command with the same run_id runs what is missing."
        ) from None

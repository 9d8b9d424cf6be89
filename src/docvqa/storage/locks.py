"""One process per run, or per shard of it. The kernel frees these locks however their holder ends."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from docvqa.core.errors import SetupError
from docvqa.util.files import make_folder

_MAX_SHARDS = 10_000
_SHARD_LOCK = re.compile(r"shard-(\d+)-of-(\d+)\.lock")
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


class Shard(NamedTuple):
    """An unsharded run is shard 0 of 1. A total of 0 is for processes of which any number may join a run."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard | None":
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if match and int(match[1]) < int(match[2]) <= _MAX_SHARDS:
            return cls(int(match[1]), int(match[2]))
        return None

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @property
    def slug(self) -> str:
        return f"shard-{self.number}-of-{self.total}"

    @property
    def log_name(self) -> str:
        return "run.log" if self.total == 1 else f"run.{self.slug}.log"


def shared_files_lock(run_path: Path) -> FileLock:
    """Held briefly, to change the files that all shards write."""
    make_folder(run_path / "locks")
    # filelock's fallback is a marker file, which outlives a killed job and would block its resume.
    return FileLock(run_path / "locks" / "shared.lock", fallback_to_soft=False)


def _check_locks_work(run_path: Path) -> None:
    try:
        with shared_files_lock(run_path):
            pass
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        raise SetupError(
            f"The file system of {run_path} has no file locks ({error.strerror}). Choose another output_dir, "
            "or have it mounted with them: `flock` on Lustre, and a running lock service on NFS."
        ) from None


def running_shards(run_path: Path) -> list[Shard]:
    """Call it with the shared lock held: it tries each lock, and might keep its rightful owner out."""
    running = []
    for path in sorted((run_path / "locks").glob("shard-*.lock")):
        if match := _SHARD_LOCK.fullmatch(path.name):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                running.append(Shard(int(match[1]), int(match[2])))
    return running


def is_running(run_path: Path) -> bool:
    """For a reader. A run whose folder it may not write to is taken to have stopped."""
    with suppress(OSError):
        if any((run_path / "locks").glob("shard-*.lock")):
            with shared_files_lock(run_path):
                return bool(running_shards(run_path))
    return False


@contextmanager
def claim(run_path: Path, shard: Shard | None) -> Iterator[None]:
    """Holds a shard's lock or, without a shard, a place beside the other processes that have none."""
    _check_locks_work(run_path)
    with shared_files_lock(run_path):
        running = running_shards(run_path)
        shard = shard or Shard(1 + max((other.number for other in running), default=0), 0)
        lock = FileLock(run_path / "locks" / f"{shard.slug}.lock", timeout=0, thread_local=False)
        for other in running:
            if other == shard or other.total != shard.total:
                holder = "another process" if other.total <= 1 else f"another process (shard={other})"
                raise SetupError(f"{run_path} is in use by {holder}. Wait for it, or use a new run_id.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

"""What a worker uses, as seen from outside it.

A cell's own time is its CPU time, the host's CPU time on the pixels that it reads, and the time it sleeps
while the host owes it nothing. Waiting for a tool or for a free core is not counted. Without /proc, only
the wait for tools is left out.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docvqa.core.concurrency import cpu_account

MAX_SCRATCH_FILES = 20_000


class Meter:
    def __init__(self, pid: int) -> None:
        self.seconds = 0.0
        self.threads = 0
        self._proc = Path("/proc", str(pid))
        self._cpu = self._cpu_time()
        self._owed = 0
        self._free = 0.0
        self._since = time.monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Leaves out the time in which the host works for the cell."""
        self._settle()
        self._owed += 1
        try:
            yield
        finally:
            self._settle()
            self._owed -= 1

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Charges the host's CPU time on the cell's pixels, but not the wait for them."""
        account: list[float] = []
        token = cpu_account.set(account)
        try:
            with self.waiting():
                yield
        finally:
            cpu_account.reset(token)
            self.seconds += sum(account)

    def sample(self, interval: float) -> None:
        """Charges the time since the last sample. Sleep past `interval` is free, since the host was busy."""
        self._settle()
        free, self._free = min(self._free, interval), 0
        before, self._cpu = self._cpu, self._cpu_time()
        if before is None or self._cpu is None:
            self.seconds += free
        else:
            computed = self._cpu - before
            self.seconds += computed if free <= computed or self._runnable() else free

    def _settle(self) -> None:
        now = time.monotonic()
        if not self._owed:
            self._free += now - self._since
        self._since = now

    def _cpu_time(self) -> float | None:
        if not (fields := _stat(self._proc)):
            return None
        self.threads = int(fields[17])
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _runnable(self) -> bool:
        with suppress(OSError):
            return any(_stat(task)[:1] == [b"R"] for task in (self._proc / "task").iterdir())
        return False


def _stat(process: Path) -> list[bytes]:
    """Returns the fields after the command's name, as in proc_pid_stat(5)."""
    with suppress(OSError):
        return (process / "stat").read_bytes().rpartition(b")")[2].split()
    return []


def overfull(folder: Path, max_bytes: int) -> bool:
    """Whether a folder holds too many bytes or files, or cannot be measured."""
    pending, files, size = [str(folder)], 0, 0
    try:
        while pending:
            with suppress(FileNotFoundError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    files += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if files > MAX_SCRATCH_FILES or size > max_bytes:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    except OSError:
        return True
    return False

"""The cores and the memory that this process may use, which a container or a cluster's job may limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def core_count() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([visible, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def memory_bytes() -> int:
    limits = [*_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """Reads files of this process's control group and of those above it. cgroup v2 names no controller."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (_GROUPS / controller / place for place in (own, *own.parents)):
                # Where there is no limit, the file is missing or says "max".
                with suppress(OSError, ValueError):
                    yield [int(word) for name in files for word in (group / name).read_text().split()]

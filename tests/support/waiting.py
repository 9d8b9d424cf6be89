"""Waiting for a state, and looking at processes that may end while they are looked at."""

import asyncio
import time
from contextlib import suppress

import psutil

_SECONDS, _POLL_SECONDS = 120, 0.02


def wait_until(condition, seconds=_SECONDS):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(_POLL_SECONDS)
    return value


async def until(condition):
    async with asyncio.timeout(_SECONDS):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
    return value


def descendants(pid=None):
    with suppress(psutil.NoSuchProcess):
        return set(psutil.Process(pid).children(recursive=True))
    return set()


def alive(processes):
    return _those(processes, lambda one: one.is_running() and one.status() != psutil.STATUS_ZOMBIE)


def started_by(pid, program):
    """The living descendants that have `program` in their command line."""
    return _those(alive(descendants(pid)), lambda one: program in " ".join(one.cmdline()))


def kill(processes):
    _those(processes, psutil.Process.kill)


def _those(processes, condition):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if condition(process):
                found.append(process)
    return found

"""What a command and all its descendants use."""

import json
import os
import stat
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / "data" / "bench-v1"
SAMPLE_SECONDS = 0.1


@dataclass
class Cost:
    """Seconds and MB. `unnamed` is the most that the command held in files without a name."""

    started: float
    cpu: float = 0
    wall: float = 0
    memory: float = 0
    unnamed: float = 0
    load: float = 0
    tally: dict = field(default_factory=dict)

    @property
    def first_call(self):
        return self.tally["first_call"] - self.started


def module(name, *arguments, python=sys.executable):
    return [str(part) for part in (python, "-m", name, *arguments)]


def measure(command, env=None):
    """CPU time is the kernel's count. Memory is the sampled PSS, or one process's peak RSS if more."""
    cost, ended = Cost(time.monotonic()), threading.Event()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log)
        sampler = threading.Thread(target=_sample, args=(process.pid, cost, ended), daemon=True)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        cost.wall, cost.cpu = time.monotonic() - cost.started, usage.ru_utime + usage.ru_stime
        process.returncode = os.waitstatus_to_exitcode(status)
        ended.set()
        sampler.join()
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()[-3000:]}")
    cost.memory, cost.load = max(cost.memory, usage.ru_maxrss * 1024 / 1e6), os.getloadavg()[0]
    return cost


def _sample(pid, cost, ended):
    pause = SAMPLE_SECONDS
    while not ended.wait(pause):
        before = time.thread_time()
        cost.memory = max(cost.memory, sum(megabytes(each, "Pss") for each in tree(pid)))
        cost.unnamed = max(cost.unnamed, _unnamed(pid))
        # Reading hundreds of processes must not take a core from them.
        pause = max(SAMPLE_SECONDS, 10 * (time.thread_time() - before))


def tree(pid):
    found = [pid]
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += [p for child in (task / "children").read_text().split() for p in tree(int(child))]
    return found


def megabytes(pid, *kinds):
    with suppress(OSError):
        rows = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
        return sum(int(row[1]) for row in rows if row[0].rstrip(":") in kinds) * 1024 / 1e6
    return 0


def _unnamed(pid):
    sizes = {}
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                status = descriptor.stat()
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values()) / 1e6


@contextmanager
def serving(latency):
    """Gives the URL of a fresh server, and a dict that holds its tally once the block has ended."""
    with subprocess.Popen(module("bench.speed.server", latency), cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            port, tally = int(server.stdout.readline()), {}
            yield f"http://127.0.0.1:{port}/v1", tally
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/tally")
            tally.update(json.load(connection.getresponse()))
        finally:
            server.kill()

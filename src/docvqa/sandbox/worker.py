"""A worker's life: it limits and confines itself, and only then hears from the host."""

import ctypes
import os
import resource
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NoReturn

from docvqa.sandbox.channel import WorkerChannel
from docvqa.sandbox.config import MB, SandboxConfig
from docvqa.sandbox.confine import Confinement
from docvqa.sandbox.interpreter import Interpreter
from docvqa.sandbox.lazy_image import PageImage

MAX_OPEN_FILES = 256
PR_SET_PDEATHSIG = 1
NEW_PROCESS = {"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "os.exec", "subprocess.Popen"}


def serve(sock: socket.socket, scratch: Path, config: SandboxConfig, confinement: Confinement) -> NoReturn:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.chdir(scratch)
    os.environ.clear()
    tempfile.tempdir = str(scratch)
    _limit_resources(config)
    confinement.apply(scratch)
    if not confinement.seccomp:
        sys.addaudithook(_refuse_processes)

    channel = PageImage.channel = WorkerChannel(sock, config)
    _limit_threads(config.max_threads)
    interpreter = Interpreter(channel, channel.orders.get()[0])
    channel.send({"type": "ready"})
    while True:
        order, _ = channel.orders.get()
        interpreter.run(order["code"], order["number"])


def _limit_resources(config: SandboxConfig) -> None:
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: config.max_file_mb * MB,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
    }
    if sys.platform == "linux":  # macOS does not enforce it.
        limits[resource.RLIMIT_AS] = config.max_memory_mb * MB
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        allowed = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(kind, (allowed, allowed))


def _limit_threads(limit: int) -> None:
    """Makes one thread too many raise a clear error. The host counts too: the kernel's limit is per user."""
    start, ours = threading.Thread.start, threading.active_count()

    def start_within_limit(self: threading.Thread) -> None:
        if threading.active_count() - ours >= limit:
            raise RuntimeError(f"At most {limit} threads may run at once (sandbox.max_threads).")
        start(self)

    thread: Any = threading.Thread
    thread.start = start_within_limit


def _refuse_processes(event: str, arguments: tuple[object, ...]) -> None:
    """Stops an accidental fork bomb where the kernel cannot."""
    if event in NEW_PROCESS:
        raise PermissionError("The REPL cannot start processes.")

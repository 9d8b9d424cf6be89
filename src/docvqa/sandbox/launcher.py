"""The host's handle on the fork server. Its methods block, and are called from one thread."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from docvqa.core.errors import EpisodeError, SetupError
from docvqa.sandbox.config import SandboxConfig
from docvqa.sandbox.fork_server import NUMBER, SPAWN, remove

REPLY_TIMEOUT = 120
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Each further arena would reserve 64 MB of the address space that is limited.
    "MALLOC_ARENA_MAX": "2",
    "PYTHONHASHSEED": "0",
}


@dataclass(frozen=True)
class Layers:
    landlock: int
    seccomp: bool


class ForkServerProcess:
    def __init__(self, config: SandboxConfig) -> None:
        self.root = Path(tempfile.gettempdir()).resolve() / f"docvqa-sandbox-{secrets.token_hex(8)}"
        self._control, theirs = socket.socketpair()
        self._control.settimeout(REPLY_TIMEOUT)
        command = [sys.executable, "-BPu", "-Xutf8", "-m", "docvqa.sandbox", str(self.root)]
        with theirs, tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                [*command, config.model_dump_json()],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                cwd="/",
                env=_environment(),
                start_new_session=True,
            )
            try:
                self.layers = Layers(self._receive(), bool(self._receive()))
            except OSError as error:
                self.close()
                log.seek(0)
                reason = log.read().decode(errors="replace")[-2000:] or error
                raise SetupError(f"The sandbox did not start: {reason}") from error

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def spawn(self, channel: int, output: int) -> int:
        socket.send_fds(self._control, [NUMBER.pack(SPAWN)], [channel, output])
        return self._receive()

    def reap(self, pid: int) -> int:
        """Ends a worker and returns its exit code, which is minus the signal that ended it."""
        try:
            self._control.sendall(NUMBER.pack(pid))
            return self._receive()
        except OSError:
            self.close()
            return -signal.SIGKILL

    def close(self) -> None:
        if self._control.fileno() < 0:
            return
        # A process forked from the host may hold the socket too, so closing it is not enough.
        with self._control, suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        if self._process.returncode != 0:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        remove(self.root)

    def _receive(self) -> int:
        reply = self._control.recv(NUMBER.size)
        if len(reply) < NUMBER.size:
            raise ConnectionError("its fork server process ended")
        return int(NUMBER.unpack(reply)[0])


class Launcher:
    """Keeps one fork server running, with the confinement that the first one found."""

    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        self._server: ForkServerProcess | None = None

    def start(self) -> Layers:
        self._server = ForkServerProcess(self._config)
        self._layers = self._server.layers
        return self._layers

    def spawn(self, channel: int, output: int) -> tuple[ForkServerProcess, int]:
        assert self._server is not None
        with suppress(OSError):
            return self._server, self._server.spawn(channel, output)
        self._server.close()
        self._server = ForkServerProcess(self._config)
        if self._server.layers != self._layers:
            self._server.close()
            raise SetupError("The confinement that this machine offers changed during the run. Resume it.")
        try:
            return self._server, self._server.spawn(channel, output)
        except OSError as error:
            raise EpisodeError(f"No REPL could be started ({error}). Lower max_concurrency.") from error

    def close(self) -> None:
        if self._server is not None:
            self._server.close()


def _environment() -> dict[str, str]:
    """Returns the fork server's variables: nothing of the host's but where its code and libraries are."""
    environment = {
        **ENVIRONMENT,
        "PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in sys.path if p),
    }
    if "LD_LIBRARY_PATH" in os.environ:
        environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    return environment

"""The process that workers are forked from. It never sees a key, a document or an answer.

It has a session of its own, so it outlives a signal to the host's process group. When the host's
end of its socket closes, for whatever reason, it ends every worker and removes their folders.
"""

import gc
import importlib
import os
import signal
import socket
import struct
import subprocess
import traceback
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn

from docvqa.sandbox.config import SandboxConfig

# A request is a process id to reap, or SPAWN with two descriptors. Its reply is a status, or an id.
NUMBER = struct.Struct("!q")
SPAWN = 0
PRELOADED = "collections json math re statistics concurrent.futures.thread PIL.ImageDraw PIL.ImageFilter"


def main(root: Path, config: SandboxConfig) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, _leave)
    server = ForkServer(socket.socket(fileno=os.dup(0)), root, config)
    root.mkdir(mode=0o700)
    try:
        with suppress(ConnectionError):
            server.serve()
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        for pid in list(server.workers):
            server.reap(pid)
        remove(root)


class ForkServer:
    def __init__(self, control: socket.socket, root: Path, config: SandboxConfig) -> None:
        self.workers: set[int] = set()
        self._control, self._root, self._config = control, root, config

    def serve(self) -> None:
        self._prepare()
        self._control.sendall(
            NUMBER.pack(self._confinement.landlock) + NUMBER.pack(self._confinement.seccomp)
        )
        while True:
            request, descriptors, _, _ = socket.recv_fds(self._control, NUMBER.size, 2)
            if not request:
                return
            (pid,) = NUMBER.unpack(request)
            self._control.sendall(NUMBER.pack(self._spawn(*descriptors) if pid == SPAWN else self.reap(pid)))

    def reap(self, pid: int) -> int:
        """Ends a worker and returns its exit code. Only this frees its id, so no stranger is signalled."""
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        self.workers.remove(pid)
        remove(self._root / str(pid))
        return os.waitstatus_to_exitcode(status)

    def _prepare(self) -> None:
        # Imported here, because the host imports this module too and has no use for them.
        from PIL import Image

        from docvqa.sandbox import confine, lazy_image, worker

        for name in PRELOADED.split():
            importlib.import_module(name)
        Image.preinit()
        Image.MAX_IMAGE_PIXELS = None
        lazy_image.track_origins()
        self._serve_cells = worker.serve
        self._confinement = confine.Confinement(self._config.isolation != "none", self._root)
        gc.collect()
        gc.freeze()

    def _spawn(self, channel: int, output: int) -> int:
        if (pid := os.fork()) == 0:
            self._become_worker(channel, output)
        self.workers.add(pid)
        os.close(channel)
        os.close(output)
        return pid

    def _become_worker(self, channel: int, output: int) -> NoReturn:
        try:
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            self._control.close()
            null = os.open(os.devnull, os.O_RDONLY)
            for source, target in ((null, 0), (output, 1), (output, 2)):
                os.dup2(source, target)
            os.close(null)
            os.close(output)
            scratch = self._root / str(os.getpid())
            scratch.mkdir()
            self._serve_cells(socket.socket(fileno=channel), scratch, self._config, self._confinement)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


def remove(folder: Path) -> None:
    """Removes a folder, also one that is too deep or unreadable for `shutil.rmtree`."""
    with suppress(OSError):
        folder.rmdir()
    if folder.exists():
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)


def _leave(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit

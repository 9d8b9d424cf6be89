"""The host's end of one worker: its socket, its output and its process."""

import asyncio
import codecs
import os
import signal
import socket
from concurrent.futures import Executor
from contextlib import suppress

from docvqa.sandbox import pixels, wire
from docvqa.sandbox.config import MB, SandboxConfig
from docvqa.sandbox.launcher import ForkServerProcess, Launcher

PIPE_BYTES = 1 << 16


class Dropped(Exception):
    """The worker must be replaced. The message tells the model why; it is empty if the worker died."""


class WorkerConnection:
    """A worker's process, socket and output. `close` undoes as much of `open` as was done."""

    def __init__(self, launcher: Launcher, thread: Executor, config: SandboxConfig) -> None:
        self.output = Output(2000)
        self._launcher, self._thread, self._config = launcher, thread, config
        self._server: ForkServerProcess | None = None
        self._socket: socket.socket | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._pipe = -1

    async def open(self) -> None:
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._thread, self._spawn)
        loop.add_reader(self._pipe, self._read_output)
        self._reader, self._writer = await asyncio.open_unix_connection(sock=self._socket, limit=MB)

    async def close(self) -> int:
        """Ends the worker, removes its folder and returns its exit code."""
        loop = asyncio.get_running_loop()
        self.signal(signal.SIGKILL)
        if self._pipe >= 0:
            loop.remove_reader(self._pipe)
        if self._writer is not None:
            self._writer.transport.abort()
        # The one thread runs this after `_spawn`, even if `open` was cancelled half-way.
        return await asyncio.shield(loop.run_in_executor(self._thread, self._release))

    @property
    def lost(self) -> bool:
        return self._reader.at_eof() or self._reader.exception() is not None

    def signal(self, number: int) -> None:
        if (server := self._server) is not None and server.alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def send(self, message: wire.Message, payload: bytes = b"") -> None:
        if self._writer is not None and not self._writer.is_closing():
            self._writer.write(wire.frame(message, len(payload)))
            self._writer.write(payload)

    async def drain(self) -> None:
        """Waits for what was sent to be taken. A worker's death is for `receive` to report."""
        assert self._writer is not None
        with suppress(ConnectionError):
            await self._writer.drain()

    async def receive(self) -> tuple[wire.Message, bytes]:
        """Returns the next message and its payload, or raises `Dropped` once the worker is gone."""
        try:
            text_size, payload_size = wire.HEADER.unpack(await self._reader.readexactly(wire.HEADER.size))
            if text_size > self._config.max_message_mb * MB or payload_size > pixels.MAX_STRIP_BYTES:
                raise wire.ProtocolError("a frame is too large")
            message = wire.parse(await self._reader.readexactly(text_size))
            return message, await self._reader.readexactly(payload_size)
        except (ConnectionError, asyncio.IncompleteReadError) as error:
            raise Dropped from error

    def collect_output(self) -> None:
        """Takes what is left in the pipe, without following a writer that keeps filling it."""
        for _ in range(16):
            if not self._read_output():
                return

    def _read_output(self) -> bool:
        try:
            data = os.read(self._pipe, PIPE_BYTES)
        except BlockingIOError:
            return False
        if not data:
            asyncio.get_running_loop().remove_reader(self._pipe)
        self.output.feed(data)
        return bool(data)

    def _spawn(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._pipe, output = os.pipe()
            try:
                os.set_blocking(self._pipe, False)
                server, self.pid = self._launcher.spawn(theirs.fileno(), output)
            finally:
                os.close(output)
        self.scratch = server.root / str(self.pid)
        self._server = server

    def _release(self) -> int:
        server, self._server = self._server, None
        if self._pipe >= 0:
            os.close(self._pipe)
            self._pipe = -1
        if self._socket is not None and self._writer is None:
            self._socket.close()
        return 0 if server is None else server.reap(self.pid)


KEPT_CHARACTERS = 500_000


class Output:
    def __init__(self, limit: int) -> None:
        self.size = 0
        self._limit = limit
        self._head = self._tail = ""
        self._length = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes) -> None:
        self.size += len(data)
        self._add(self._decoder.decode(data))

    def add_lines(self, text: str) -> None:
        self._add(self._decoder.decode(b"", final=True))
        if text and self._tail and not self._tail.endswith("\n"):
            self._add("\n")
        self._add(text)

    def text(self) -> str:
        """Returns the output within the limit, unless that is too small to say that it was clipped."""
        if self._length <= self._limit:
            return self._head
        half = self._half
        return self._head[:half] + self._marker + self._tail[len(self._tail) - half :]

    def clipped(self) -> str:
        """Returns what `text` leaves out, as far as it was kept."""
        return self._head[self._half : self._length - self._half] if self._length > self._limit else ""

    @property
    def _marker(self) -> str:
        return f"\n[... clipped: the output was {self._length:,} characters long ...]\n"

    @property
    def _half(self) -> int:
        return max(0, self._limit - len(self._marker)) // 2

    def _add(self, text: str) -> None:
        self._length += len(text)
        self._head += text[: max(self._limit, KEPT_CHARACTERS) - len(self._head)]
        self._tail = (self._tail + text)[-max(1, self._limit) :]
